"""What is said about the answer, in the same words on a terminal and on a page."""

import re
import shlex
from pathlib import PurePath

import numpy as np

from whichk._errors import listed
from whichk._preprocessing.vocabulary import words_of
from whichk._report import names
from whichk._report.estimates import estimate, figure, measure
from whichk._report.evidence import (
    PARTLY_MATCHED,
    Cluster,
    CrossTable,
    Evidence,
    Grouping,
    Member,
    Neighbour,
)
from whichk._report.wording import (
    amount,
    counted,
    name,
    percent,
    printable,
    quoted,
    row_list,
    whole,
)

LISTED = 8
QUOTED_LENGTH = 140
LIKELIEST, LEAST_STATED, MOST_STATED = 4, 0.01, 0.99
# By adjusted Rand index. With two equal classes, these floors mean about 97%, 90%, 77% and 66% of rows.
AGREEMENT = [(0.9, "match"), (0.65, "largely match"), (PARTLY_MATCHED, "partly match"), (0.1, "barely match")]
_MEMBERS = re.compile(
    r"(cust(?:omer)?|client|member|user|patient|student|respondent|employee|player|account|household|product|store"
    r"|shop|school|country|company|city)(?: ?(?:id|name|no|num|number|code))?"
)


def option(evidence: Evidence, shell: str, python: str) -> str:
    """An override, spelt for whichever front door was used."""
    return shell if evidence.commands.any_k else python


def ask_for(evidence: Evidence, k: int | str) -> str:
    return option(evidence, f"-k {k}", f"k={k}")


def noun(evidence: Evidence) -> str:
    return "segment" if evidence.segments else "cluster"


def members(evidence: Evidence) -> str:
    """What the rows are, if the column that names them says so: "customers", or else "rows"."""
    found = evidence.row_names and _MEMBERS.fullmatch(" ".join(words_of(evidence.row_names.name)))
    return re.sub("^cust$", "customer", re.sub("y$", "ie", found[1])) + "s" if found else "rows"


def labels_command(evidence: Evidence, k: int) -> str:
    """What writes the labels for this k, numbered as they are shown."""
    given, same_k, any_k = evidence.commands
    path = re.sub(r"[\W_]+", "-", f"labels {PurePath(evidence.name).stem} k{k}") + ".csv"
    if not any_k:
        return printable(f"{given}{f'.at({k})' * (k != evidence.k)}.to_labels({path!r})")
    return printable(f"{same_k if k == evidence.k else f'{any_k} -k {k}'} --labels {shlex.quote(path)}")


def _abstained(evidence: Evidence) -> bool:
    """Then k is 1 for want of an answer, which is no finding."""
    return evidence.method in evidence.criteria and evidence.criteria[evidence.method].k is None


def answer(evidence: Evidence) -> str:
    if _abstained(evidence):
        return "no clusters found"
    if evidence.k == 1 and not evidence.asked:
        return "no separate clusters"
    return counted(evidence.k, "cluster")


def confidence(evidence: Evidence) -> str:
    """The verdict and the runner-up."""
    if evidence.asked:
        return "as asked"
    if evidence.doubts:
        return "in doubt"
    others = evidence.alternatives[:3]
    if evidence.verdict == "close":
        fit = "fits" if len(others) == 1 else "fit"
        return f"close call: {listed(others)} also {fit}" if others else "close call"
    if not others or evidence.segments:  # their number has nothing to do with the runner-up
        return evidence.verdict
    return f"{evidence.verdict}; runner-up {others[0]}"


def headline(evidence: Evidence) -> str:
    sentence = f"{answer(evidence)} ({confidence(evidence)})"
    return f"{name(evidence.name, 60)}: {sentence}" if evidence.name else sentence[0].upper() + sentence[1:]


def _ranking(evidence: Evidence) -> list[int]:
    """The best k and the runner-up, whatever k was asked for; none where no other was tried."""
    if evidence.probabilities and next(iter(evidence.probabilities)) != evidence.k:
        return list(evidence.probabilities)[:2]
    return [evidence.k, *evidence.alternatives[:1]] if evidence.probabilities or not evidence.asked else []


def _chance(k: int, evidence: Evidence) -> str:
    if not evidence.chances:
        return ""
    chance = evidence.probabilities.get(k, 0)
    if not 0.05 < chance < 0.95:
        return " (a better than 19 in 20 chance)" if chance > 0.5 else " (less than a 1 in 20 chance)"
    tenths = round(10 * chance)
    return f" (about {'an' if tenths == 8 else 'a'} {tenths} in 10 chance)"


def meaning(evidence: Evidence) -> str:
    """The verdict, and how probable it and the runner-up are, in plain words."""
    k, rows = evidence.k, members(evidence)
    ranked = [("one group" if n == 1 else f"{n} clusters") + _chance(n, evidence) for n in _ranking(evidence)]
    if _abstained(evidence):
        return f"The method chose no number, so the {rows} stay in one group; another may find some."
    if evidence.doubts and not evidence.asked:
        return f"As they stand, the {rows} give {ranked[0]}, but they may not be the things to cluster."
    if evidence.asked or _ranking(evidence)[0] != k:
        best = f" Left to themselves, they form {ranked[0]}." if ranked else " No other number was tried."
        return f"The {rows} were cut into {counted(k, 'cluster')} on request.{best}"
    verb = {"clear": "clearly form", "likely": "probably form", "close": "are best seen as"}[evidence.verdict]
    is_close = evidence.verdict == "close"
    said = f"The {rows} {verb} {ranked[0]}{', but it is a close call' * is_close}."
    return (
        f"{said} The runner-up is {ranked[1]}."
        if ranked[1:] and (is_close or not evidence.segments)
        else said
    )


def cautions(evidence: Evidence) -> list[str]:
    """What a reader must know before trusting the answer."""
    said = [*map(printable, evidence.doubts)]
    if column := evidence.lone_column:
        ignore = option(evidence, f"--ignore {shlex.quote(column.name)}", f"ignore=[{column.name!r}]")
        said.append(
            f"One column alone makes these clusters: {whole(column.name)}. They hardly differ in the others. "
            f"To see whether those have clusters of their own, add {printable(ignore)}"
        )
    return said


def unreadable(evidence: Evidence) -> list[str]:
    grouping = evidence.described
    if grouping.k == 1 or not grouping.is_anonymous or any(c.traits or c.keywords for c in grouping.clusters):
        return []
    if grouping.keywords or grouping.markers:
        return [f"No {'word' if grouping.keywords else 'column'} sets any {noun(evidence)} apart."]
    return [
        f"The {noun(evidence)}s lie in anonymous dimensions, which cannot say what they are. To have them "
        "described, give a table with a column of text, or with named columns, beside those."
    ]


def sections(grouping: Grouping, limit: int) -> list[tuple[str, list[Cluster]]]:
    """The largest clusters, under a heading for each theme; or all under none."""
    headed = [
        (
            f"{theme.name or f'Group {n}'} ({counted(len(theme.clusters), 'cluster')}, {percent(theme.share)})",
            [grouping.clusters[c] for c in theme.clusters if c < limit],
        )
        for n, theme in enumerate(grouping.themes, 1)
    ]
    return headed or [("", list(grouping.clusters[:limit]))]


def details(cluster: Cluster, evidence: Evidence, roomy: bool) -> list[str]:
    """What follows a cluster's traits: its keywords, its classes and its typical rows."""
    said = [f"keywords: {', '.join(map(name, cluster.keywords[: LISTED if roomy else 6]))}"] * bool(
        cluster.keywords
    )
    said += classes(cluster, evidence)
    if cluster.typical and evidence.row_names and cluster.typical[0].name != cluster.typical[0].text:
        said.append(f"typical: {row_list(cluster.typical[: None if roomy else 1], evidence)}")
    return said


def quotes(cluster: Cluster, roomy: bool) -> list[str]:
    texts = [*dict.fromkeys(row.text for row in cluster.typical if row.text)]
    return [quoted(text, QUOTED_LENGTH) for text in texts[: 2 if roomy else 1]]


def options(evidence: Evidence) -> list[str]:
    """What can be done where there are no clusters, or two levels of them."""
    said = []
    if segments := evidence.segments:
        said.append(f"If you must split them, the best cut is into the {segments.k} segments below.")
        if not evidence.asked:
            said.append("No clear gaps part these, so their number is a convenience, not a finding.")
    if evidence.levels:
        coarse, fine = evidence.levels
        other = coarse + fine - evidence.k
        said.append(
            f"There are {coarse} groups, which split into {fine}; {ask_for(evidence, other)} gives the {other}."
        )
    return said


def odds(evidence: Evidence) -> list[str]:
    likeliest = list(evidence.chances.items())[:LIKELIEST]
    each = [f"k = {k}: {percent(min(p, MOST_STATED))}" for k, p in likeliest if p >= LEAST_STATED]
    return [f"Probability of {', '.join(each)}."] if each else []


def facts(evidence: Evidence) -> list[str]:
    widths = [(1 if c.embedder else c.dimensions or 1, c.used) for c in evidence.columns]
    used, total = sum(width for width, is_used in widths if is_used), sum(width for width, _ in widths)
    said = [f"{evidence.rows:,} {members(evidence)}"]
    said += [f"{used:,} of {counted(total, 'column')} used"] * (used > 0 and not evidence.is_matrix)
    said += [counted(evidence.outliers.total, "outlier")] * (evidence.outliers.total > 0)
    return said


def method(evidence: Evidence) -> str:
    view = f"Method: {name(evidence.method)}. View: {printable(evidence.view)}."
    if evidence.method != "auto" or lead_curve(evidence):
        return view
    return (
        "Many ways to cut the rows were ranked, mostly by how much the rows thin out between their clusters. "
        f"{'The weakest borders come first. ' * (len(evidence.borders) > 1)}{view}"
    )


def rank_of(k: int, evidence: Evidence) -> str:
    words = "likeliest" if evidence.probabilities else "answer", "runner-up"
    rank = dict(zip(_ranking(evidence), words, strict=False)).get(k, "as asked" * (k == evidence.k))
    chance = evidence.chances.get(k, 0)
    said = [rank, percent(min(chance, MOST_STATED)) if chance >= LEAST_STATED else ""]
    return "best cut" if evidence.segments and k == evidence.segments.k else ", ".join(filter(None, said))


def slide_sentence(cluster: Cluster, evidence: Evidence) -> str:
    share = percent(cluster.share) + " by weight" * evidence.weighted
    if cluster.share == 1:
        return f"These are all the {members(evidence)} that fit a cluster."
    who = f"These {cluster.rows:,} {members(evidence)} ({share})"
    if evidence.described.is_anonymous and not (cluster.traits or cluster.keywords):
        return f"{who} are alike in the dimensions that were clustered."
    return names.sentence(cluster, who)


def odd_values(row: Member, limit: int | None = None) -> str:
    values = "; ".join(f"{column.label}: {amount(value, column)}" for column, value in row.values[:limit])
    return values or (row.row.text and quoted(row.row.text, QUOTED_LENGTH))


def classes(cluster: Cluster, evidence: Evidence) -> list[str]:
    labels = [table.column for table in evidence.described.classes if table.yes is None]
    return [
        f"{one.column.label} = {name(one.level)}: {percent(one.share.own)}"
        for one in cluster.classes
        if one.share and one.column in labels
    ][:2]


def findings(evidence: Evidence) -> list[str]:
    """A sentence for each outcome that a reader wants first."""
    grouping, said = evidence.described, []
    for outcome in grouping.responses if grouping.k > 1 else ():
        overall = figure(outcome, outcome.overall[0])
        if not outcome.effect:
            subject = measure(outcome) if outcome.is_single else f"mix of {outcome.column.label}"
            said.append(f"The {subject} shows no clear difference between the {noun(evidence)}s.")
            continue
        top, bottom = int(np.nanargmax(outcome.means[:, 0])), int(np.nanargmin(outcome.means[:, 0]))
        said.append(
            f"The {measure(outcome)} is highest in “{grouping.clusters[top].name}” "
            f"({estimate(outcome, top).value}, against {overall} overall) and lowest in "
            f"“{grouping.clusters[bottom].name}” ({estimate(outcome, bottom).value})."
        )
    return said


def distinctness(evidence: Evidence) -> list[str]:
    """What `separation` says, without the clusters' numbers."""
    if (apart := evidence.apart) is None or evidence.k == 1:
        return []
    if not evidence.overlaps:
        return ["The two clusters stand apart." if evidence.k == 2 else "Every cluster stands apart."]
    near = f"{members(evidence)} near a border could go either way."
    if not apart:
        return [f"The clusters overlap, so {near}"]
    if len(apart) > 1:
        return [f"{len(apart)} clusters stand apart; the other {evidence.k - len(apart)} overlap, so {near}"]
    return [f"“{evidence.grouping.clusters[apart[0]].name}” stands apart; the others overlap, so {near}"]


def separation(evidence: Evidence) -> list[str]:
    """Which clusters overlap, and whether k-means would find them."""
    said, partners = [], dict[int, list[int]]()
    for first, second in evidence.overlaps[:LISTED]:
        partners.setdefault(first, []).append(second)
    if partners:
        pairs = "; ".join(f"{first} overlaps {listed(others)}" for first, others in partners.items())
        more = len(evidence.overlaps) - LISTED
        said.append(
            f"Cluster {pairs}" + (f"; and so on for {counted(more, 'more pair')}." if more > 0 else ".")
        )
    if evidence.round is not None and evidence.k > 1:
        said.append(
            f"k-means with k = {evidence.k} would find the same clusters."
            if evidence.round
            else f"k-means with k = {evidence.k} would not find these clusters, so use whichk's own labels."
        )
    return said


def standing(cluster: int, evidence: Evidence) -> str:
    others = [a + b - cluster for a, b in evidence.overlaps if cluster in (a, b)]
    return f"Overlaps cluster{'s' * (len(others) > 1)} {listed(others, LISTED)}" if others else "Stands apart"


def agreements(evidence: Evidence) -> list[str]:
    said, kind = [], noun(evidence)
    for table in _class_labels(evidence):
        verb = next((words for floor, words in AGREEMENT if table.adjusted_rand >= floor), "do not match")
        # Below this index, a high purity only shows that one value is common.
        purity = f": {percent(table.purity)} of {members(evidence)} have their {kind}'s commonest value"
        said.append(
            f"The {kind}s {verb} {whole(table.column.name)}, a column that was not used"
            f"{purity * (table.adjusted_rand >= PARTLY_MATCHED)}."
        )
    return said


def statistics(evidence: Evidence) -> list[str]:
    indices = [
        f"The adjusted Rand index with {table.column.label} is {table.adjusted_rand:z.2f}."
        for table in _class_labels(evidence)
    ]
    return odds(evidence) + separation(evidence) + indices


def _class_labels(evidence: Evidence) -> list[CrossTable]:
    return evidence.described.classes[:LISTED] if evidence.described.k > 1 else []


def lead_curve(evidence: Evidence) -> str | None:
    """The criterion that gave the answer, if one did."""
    if evidence.method in evidence.criteria and evidence.criteria[evidence.method].scores:
        return evidence.method
    return None


def choice(criterion: str, evidence: Evidence) -> str:
    k = evidence.criteria[criterion].k
    return f"{name(criterion)} {'abstains' if k is None else f'chooses {k}'}"


def source_of(criterion: str) -> tuple[str, str]:
    """Its rule and citation, if the catalog has it. The default method has no need to load that."""
    if criterion != "auto":
        from whichk._criteria.catalog import CATALOG

        if criterion in CATALOG:
            return CATALOG[criterion].rule, CATALOG[criterion].source
    return "", ""


def how_it_chose(criterion: str, evidence: Evidence) -> str:
    rule, _ = source_of(criterion)
    return printable(f"Rule: {rule}. " * bool(rule) + evidence.criteria[criterion].note).strip()


def other_methods(evidence: Evidence) -> list[str]:
    return [criterion for criterion in evidence.criteria if criterion != evidence.method]


def vote(evidence: Evidence) -> str:
    others = other_methods(evidence)
    agreeing = sum(evidence.criteria[criterion].k == evidence.k for criterion in others)
    said = f"Other criteria that also choose {evidence.k}: {agreeing} of {len(others)}."
    return said + (" Most cannot answer 1, whatever the data." if evidence.k == 1 else "")


def origin(neighbour: Neighbour, cluster: int, evidence: Evidence) -> str:
    """What a cluster at another k is, in terms of the answer's."""
    sources = [f"“{evidence.described.clusters[old].name}”" for old in neighbour.origins[cluster]]
    if not sources:
        return f"Drawn from many {noun(evidence)}s, or from the outliers"
    if neighbour.whole[cluster]:
        return f"{listed(sources, 3)}{', merged' if sources[1:] else ', as before'}"
    return f"{'Drawn from' if sources[1:] else 'Part of'} {listed(sources, 3)}"
