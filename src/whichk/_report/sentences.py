"""What is said about the answer, in the same words on a terminal and on a page."""

from typing import NamedTuple

from whichk._errors import listed
from whichk._report.evidence import Cluster, CrossTable, Evidence, Leaning, Neighbour, OddRow, Trait
from whichk._report.wording import amount, counted, name, percent, printable

LISTED, FEW_PAIRS = 8, 3
LIKELIEST, LEAST_STATED, MOST_STATED = 4, 0.01, 0.99
NO_DIFFERENCE = "no large difference in any one column"
# By adjusted Rand index. With two equal classes, these floors mean about 97%, 90%, 77% and 66% of rows.
AGREEMENT = [(0.9, "match"), (0.65, "largely match"), (0.3, "partly match"), (0.1, "barely match")]
TELLING_PURITY = 0.3  # below this index, a high purity only shows that one value is common
CLASS_LIKE = 0.5  # from this index on, a plain category is reported as a class would be
TRAIT_WORDS = {"high": "high", "low": "low", "middle": "mid-range", "spread": "widely spread"}


def option(evidence: Evidence, shell: str, python: str) -> str:
    """An override, spelt for whichever front door was used."""
    return shell if evidence.from_shell else python


def ask_for(evidence: Evidence, k: int | str) -> str:
    return option(evidence, f"-k {k}", f"k={k}")


def noun(evidence: Evidence) -> str:
    return "segment" if evidence.segments else "cluster"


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
    others = evidence.alternatives[:3]
    if evidence.verdict == "close":
        fit = "fits" if len(others) == 1 else "fit"
        return f"close call: {listed(others)} also {fit}" if others else "close call"
    return f"{evidence.verdict}; runner-up {others[0]}" if others else evidence.verdict


def headline(evidence: Evidence) -> str:
    sentence = f"{answer(evidence)} ({confidence(evidence)})"
    return f"{name(evidence.name, 60)}: {sentence}" if evidence.name else sentence[0].upper() + sentence[1:]


def meaning(evidence: Evidence) -> str:
    """The verdict and the runner-up as a sentence."""
    if evidence.asked:
        return f"The rows were cut into {answer(evidence)} on request; this k was not tested."
    others = evidence.alternatives
    first = {
        "clear": f"The evidence for k = {evidence.k} is clear",
        "likely": f"The evidence favours k = {evidence.k}",
        "close": f"The best answer is k = {evidence.k}, but it is a close call",
    }[evidence.verdict]
    return f"{first}; the runner-up is {others[0]}." if others else f"{first}."


def odds(evidence: Evidence) -> list[str]:
    """The probability of each k worth a mention, and the levels."""
    said = []
    if likeliest := list(evidence.probabilities.items())[:LIKELIEST]:
        each = (f"k = {k}: {percent(min(p, MOST_STATED))}" for k, p in likeliest if p >= LEAST_STATED)
        said.append(f"Probability of {', '.join(each)}.")
    if evidence.levels:
        coarse, fine = evidence.levels
        other = coarse + fine - evidence.k
        said.append(
            f"There are {coarse} groups, which split into {fine}; {ask_for(evidence, other)} gives the {other}."
        )
    return said


def facts(evidence: Evidence) -> list[str]:
    used = sum(column.used for column in evidence.columns)
    said = [counted(evidence.rows, "row")]
    said += [f"{used:,} of {counted(len(evidence.columns), 'column')} used"] * (used > 0)
    said += [counted(evidence.outliers.total, "outlier")] * (evidence.outliers.total > 0)
    if evidence.sampling:
        said.append(f"k chosen on {evidence.sampling.rows:,} rows")
    return [*said, f"method: {name(evidence.method)}"]


def method(evidence: Evidence) -> str:
    view = f"View: {printable(evidence.view)}."
    if evidence.method != "auto" or lead_curve(evidence):
        return view
    return (
        "Many ways to cut the rows were ranked, mostly by how much the rows thin out between their clusters. "
        f"{'The weakest borders come first. ' * (len(evidence.borders) > 1)}{view}"
    )


def rank_of(k: int, evidence: Evidence) -> str:
    rank = "runner-up" if k in evidence.alternatives[:1] else ""
    if k == evidence.described.k:
        rank = "best cut" if evidence.segments else "answer"
    chance = evidence.probabilities.get(k, 0)
    return ", ".join(
        filter(None, [rank, percent(min(chance, MOST_STATED)) if chance >= LEAST_STATED else ""])
    )


def one_group(evidence: Evidence) -> list[str]:
    """What k = 1 means, and what can be done all the same."""
    said = []
    if _abstained(evidence):
        said.append("The method chose no k, so the rows stay in one group (k = 1); another may find some.")
    elif evidence.k == 1 and not evidence.asked:
        said.append("The rows form one group (k = 1): nothing clearly divides them.")
    if segments := evidence.segments:
        said.append(
            f"If you must split them, the best cut is into the {segments.k} segments below. "
            f"Ask for {ask_for(evidence, segments.k)} to label the rows with them."
        )
    return said


class Difference(NamedTuple):
    """As in "high income: 87 (54)"."""

    word: str
    subject: str
    own: str
    others: str = ""
    trait: Trait | None = None

    def __str__(self) -> str:
        return f"{self.word} {self.subject}: {self.own}" + (f" ({self.others})" if self.others else "")


def _of_trait(trait: Trait) -> Difference:
    column, (low, high) = trait.column, trait.quartiles
    if trait.kind in ("high", "low"):
        gap = abs(trait.median - trait.others)
        own, others = amount(trait.median, column, gap), amount(trait.others, column, gap)
    else:
        own, others = " to ".join(dict.fromkeys(amount(end, column, high - low) for end in (low, high))), ""
    return Difference(TRAIT_WORDS[trait.kind], name(column.name), own, others, trait)


def _of_leaning(leaning: Leaning) -> Difference:
    word = "always" if leaning.share == 1 else "mostly" if leaning.share > 0.5 else "often"
    subject = f"{name(leaning.column.name)} = {name(leaning.level)}"
    return Difference(word, subject, percent(leaning.share), percent(leaning.others))


def differences(cluster: Cluster, limit: int) -> list[Difference]:
    """What sets a cluster apart. A long list keeps a place for a category."""
    traits = cluster.traits[: limit - min(len(cluster.leanings), limit // 3)]
    return [*map(_of_trait, traits), *map(_of_leaning, cluster.leanings)][:limit]


def odd_values(row: OddRow, limit: int | None = None) -> str:
    return "; ".join(f"{name(column.name)}: {amount(value, column)}" for column, value in row.values[:limit])


def classes(cluster: Cluster) -> list[str]:
    return [
        f"{name(one.column.name)} = {name(one.level)}: {percent(one.share)}" for one in cluster.classes[:2]
    ]


def separation(evidence: Evidence) -> list[str]:
    """Which clusters stand apart, which overlap, and whether k-means would find them."""
    said, apart, overlaps = [], evidence.apart, evidence.overlaps
    if apart is not None and evidence.k > 1:
        if not overlaps:
            said.append("The two clusters stand apart." if evidence.k == 2 else "Every cluster stands apart.")
        elif len(apart) == 1:
            said.append(f"Cluster {apart[0]} stands apart.")
        elif apart:
            said.append(f"Clusters {listed(apart, LISTED)} stand apart.")
        if len(overlaps) == 1:
            said.append(f"Clusters {listed(overlaps[0])} overlap.")
        elif 1 < len(overlaps) <= FEW_PAIRS:
            said.append(
                f"Clusters {listed(overlaps[0])} overlap, as do {'; '.join(map(listed, overlaps[1:]))}."
            )
        elif overlaps:
            said.append(_overlapping(overlaps))
    if evidence.round is not None and evidence.k > 1:
        said.append(
            f"k-means with k = {evidence.k} would find the same clusters."
            if evidence.round
            else f"k-means with k = {evidence.k} would not find these clusters, so use whichk's own labels."
        )
    return said


def _overlapping(pairs: list[tuple[int, int]]) -> str:
    partners: dict[int, list[int]] = {}
    for first, second in pairs[:LISTED]:
        partners.setdefault(first, []).append(second)
    said = "; ".join(f"{first} overlaps {listed(others)}" for first, others in partners.items())
    more = len(pairs) - LISTED
    return f"Cluster {said}" + (f"; and so on for {counted(more, 'more pair')}." if more > 0 else ".")


def standing(cluster: int, evidence: Evidence) -> str:
    others = [a + b - cluster for a, b in evidence.overlaps if cluster in (a, b)]
    return f"Overlaps cluster{'s' * (len(others) > 1)} {listed(others, LISTED)}" if others else "Stands apart"


def rand_index(table: CrossTable) -> str:
    return f"{table.adjusted_rand:z.2f}"


def agreement(table: CrossTable, evidence: Evidence) -> str:
    verb = next((words for floor, words in AGREEMENT if table.adjusted_rand >= floor), "do not match")
    column, kind = name(table.column.name), noun(evidence)
    said = f"The {kind}s {verb} the column {column}, which was not used"
    if table.adjusted_rand >= TELLING_PURITY:
        said += f": {percent(table.purity)} of rows have their {kind}'s commonest value"
    return f"{said} (adjusted Rand index {rand_index(table)})."


def agreements(evidence: Evidence) -> list[str]:
    """With the class columns, and with the category that matches best, which may be a class by another name."""
    grouping = evidence.described
    aside = [table for table in grouping.cross_tables if not table.column.used and grouping.k > 1]
    known = [table for table in aside if table.column.role == "class"]
    best = max(aside, key=lambda table: table.adjusted_rand, default=None)
    if best is not None and best.column.role != "class" and best.adjusted_rand >= CLASS_LIKE:
        known.append(best)
    return [agreement(table, evidence) for table in known[:3]]


def lead_curve(evidence: Evidence) -> str | None:
    """The criterion that gave the answer, if one did."""
    if evidence.method in evidence.criteria and evidence.criteria[evidence.method].scores:
        return evidence.method
    return None


def choice(criterion: str, evidence: Evidence) -> str:
    k = evidence.criteria[criterion].k
    return f"{name(criterion)} {'abstains' if k is None else f'chooses {k}'}"


def how_it_chose(criterion: str, evidence: Evidence) -> str:
    rule = f"Rule: {evidence.sources[criterion].rule}. " if criterion in evidence.sources else ""
    return printable(rule + evidence.criteria[criterion].note).strip()


def other_methods(evidence: Evidence) -> list[str]:
    return [criterion for criterion in evidence.criteria if criterion != evidence.method]


def vote(evidence: Evidence) -> str:
    others = other_methods(evidence)
    agreeing = sum(evidence.criteria[criterion].k == evidence.k for criterion in others)
    said = f"Other criteria that also choose {evidence.k}: {agreeing} of {len(others)}."
    return said + (" Most cannot answer 1, whatever the data." if evidence.k == 1 else "")


def origin(neighbour: Neighbour, cluster: int, kind: str) -> str:
    """What a cluster at another k is, in terms of the answer's."""
    sources, whole = neighbour.origins[cluster], neighbour.whole[cluster]
    if not sources:
        return "rows that were outliers"
    if len(sources) == 1:
        return f"{kind} {sources[0]}, as before" if whole else f"part of {kind} {sources[0]}"
    named = f"{kind}s {listed(sources, 5)}"
    return f"{named}, merged" if whole else f"drawn from {named}"
