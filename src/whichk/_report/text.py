"""The answer on a terminal. Everything is printed as `Text`, so users' words are never read as markup."""

import io
import math
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from whichk._decision import Curve
from whichk._errors import listed
from whichk._report import estimates, names, sentences
from whichk._report.charts.heat_map import answer_table
from whichk._report.decisions import decisions
from whichk._report.evidence import Cluster, Evidence, Grouping, Outcome
from whichk._report.wording import counted, name, number, percent, printable, whole

MAX_WIDTH = 100
ROOMY_CLUSTERS = 10  # up to here each difference has a line of its own
MAX_CLUSTERS = 120
MAX_NAMES = 20
ANSWER_ROWS, ANSWER_CLASSES = 30, 8
OTHER_COLUMNS, MAX_LEVELS = 2, 4  # beside the outcomes, and of each
CURVE_ROWS, BAR_WIDTH = 16, 30

Line = tuple[str, Text | str]  # a head, and a body that wraps beside it


def print_answer(evidence: Evidence, console: Console) -> None:
    width = min(console.width, MAX_WIDTH)
    blocks: list[list[Line]] = [
        [("", Text(sentences.headline(evidence), "bold")), ("", sentences.meaning(evidence))],
        [("", Text(caution, "bold")) for caution in sentences.cautions(evidence)],
        _paragraph(sentences.options(evidence) + sentences.unreadable(evidence)),
        list(_clusters(evidence.described, evidence)) if evidence.described.k > 1 else [],
        list(_answers(evidence)),
        _paragraph(sentences.distinctness(evidence) + sentences.agreements(evidence)),
        *_outcomes(evidence),
        _paragraph(sentences.statistics(evidence)),
        list(_curve(evidence, "#" if console.options.ascii_only else "█")),
        list(_choices(evidence)),
        list(_decisions(evidence)),
    ]
    page = Text("\n\n").join(_hanging(block, console, width) for block in blocks if block)
    # Redirected output on Windows is in a code page, which lacks most characters.
    page.plain = page.plain.encode(console.encoding, "replace").decode(console.encoding)
    console.print(page, soft_wrap=True)


def as_text(evidence: Evidence) -> str:
    console = Console(file=io.StringIO(), width=80, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        print_answer(evidence, console)
    return captured.get().rstrip("\n")


def _hanging(block: Sequence[Line], console: Console, width: int) -> Text:
    lines = []
    for head, body in block:
        indent = Text(head).cell_len
        text = Text(body) if isinstance(body, str) else body
        for position, piece in enumerate(text.wrap(console, max(width - indent, 20))):
            line = Text.assemble(" " * indent if position else head, piece)
            line.rstrip()
            lines.append(line)
    return Text("\n").join(lines)


def _paragraph(said: list[str]) -> list[Line]:
    return [("", " ".join(said))] if said else []


def _clusters(grouping: Grouping, evidence: Evidence) -> Iterator[Line]:
    shown, roomy = grouping.clusters[:MAX_CLUSTERS], grouping.k <= ROOMY_CLUSTERS
    digits = len(str(len(shown) - 1))
    rows = max(len("rows"), *(len(f"{cluster.rows:,}") for cluster in shown))

    def head(label: object, count: str, share: str) -> str:
        return f"  {label:>{digits}}  {count:>{rows}}  {share:>5}  "

    has_figures = any(not trait.site for cluster in shown for trait in cluster.traits)
    legend = "name" + ", then median or share (that of the other rows)" * has_figures
    yield head("#", "rows", "share"), Text(legend, "dim")
    for heading, clusters in sentences.sections(grouping, MAX_CLUSTERS):
        if heading:
            yield "", ""
            yield "", Text(heading, "bold underline")
        for cluster in clusters:
            body = list(_description(cluster, evidence, roomy))
            if roomy and body and cluster.number:
                yield "", ""
            first = head(cluster.number, f"{cluster.rows:,}", percent(cluster.share))
            yield first, Text(cluster.name, "bold")
            yield from ((" " * len(first) + indent, line) for indent, line in body)
    if left_out := grouping.clusters[MAX_CLUSTERS:]:
        where = sentences.option(evidence, "--json", "to_dict()")
        yield "  ", f"and {len(left_out):,} more, of up to {left_out[0].rows:,} rows; {where} has them all."


def _description(cluster: Cluster, evidence: Evidence, roomy: bool) -> Iterator[Line]:
    lines, extras = names.lines(cluster, 4 if roomy else 2), sentences.details(cluster, evidence, roomy)
    quotes = sentences.quotes(cluster, roomy)
    # The name may have given the place already.
    said = [line.own if line.trait.site and line.said[1:] in cluster.name else str(line) for line in lines]
    if not roomy:
        yield from (("", line) for line in ["; ".join(said + extras), *quotes] if line)
        return
    for line, told in zip(lines, said, strict=True):
        yield "", told
        yield from (
            ("  ", Text(more, "dim")) for more in (whole(line.trait.column.question), line.also) if more
        )
    is_anonymous = evidence.described.is_anonymous
    extras = [names.NO_DIFFERENCE] * (not lines and not is_anonymous) + extras + quotes
    yield from (("", Text(extra, "" if is_anonymous else "dim")) for extra in extras)


def _answers(evidence: Evidence) -> Iterator[Line]:
    if table := answer_table(evidence, ANSWER_ROWS, ANSWER_CLASSES):
        yield "", Text.assemble((f"{table.title}. ", "bold"), table.caption)
        yield "".join(f"{c:>6}" for c in [*range(table.n_clusters), "all"]), ""
        for title, cells in zip(table.columns, table.cells, strict=True):
            yield "".join(f"{cell.text:>6}" for cell in cells) + "  ", title


def _outcomes(evidence: Evidence) -> Iterator[list[Line]]:
    """A table for each outcome, and for the set-aside columns that differ most."""
    grouping = evidence.described
    others = [one for one in grouping.outcomes if one.effect and one.column.role not in ("outcome", "class")]
    for outcome in grouping.responses + others[:OTHER_COLUMNS]:
        shown = MAX_LEVELS if outcome.column.role == "outcome" and not outcome.is_single else 1
        yield from (list(_estimates(outcome, j, grouping)) for j in range(len(outcome.levels))[:shown])
    if more := [one.column.label for one in others[OTHER_COLUMNS:]]:
        yield [("", f"The {sentences.noun(evidence)}s also differ in {listed(more, MAX_NAMES)}.")]


def _estimates(outcome: Outcome, level: int, grouping: Grouping) -> Iterator[Line]:
    remarks = [f"{estimates.figure(outcome, outcome.overall[level])} overall"]
    remarks += [f"one of {len(outcome.levels):,} values"] * (not outcome.is_single)
    remarks += ["no clear difference"] * (not outcome.effect and grouping.k > 1)
    yield "", Text.assemble((f"The {estimates.measure(outcome, level)}", "bold"), f" ({'; '.join(remarks)})")
    clusters = estimates.ranked(outcome, level)[:ROOMY_CLUSTERS]
    rows: list[tuple[str, ...]] = [("#", "rate" if outcome.is_rate else "mean", "95% interval", "lift")]
    rows += [(str(c), *estimates.estimate(outcome, c, level)) for c in clusters]
    rows = [row[: None if any(each[-1] for each in rows[1:]) else -1] for row in rows]  # years have no lift
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for cells, title in zip(rows, ["", *(grouping.clusters[c].name for c in clusters)], strict=True):
        yield "  " + "".join(f"{cell:>{width}}  " for cell, width in zip(cells, widths, strict=True)), title
    if grouping.k > len(clusters):
        yield "  ", f"and {counted(grouping.k - len(clusters), 'other')}, none higher"


def _curve(evidence: Evidence, block: str) -> Iterator[Line]:
    if (criterion := sentences.lead_curve(evidence)) is None:
        return
    curve = evidence.criteria[criterion]
    yield "", f"{sentences.choice(criterion, evidence)}. {sentences.how_it_chose(criterion, evidence)}"
    ks = _worth_showing(curve)
    if criterion == "thumb" or len(ks) < 2:  # its curve says nothing of the data
        return
    low, high = min(curve.scores[k] for k in ks), max(curve.scores[k] for k in ks)
    cells = {k: number(curve.scores[k], min((high - low) / 5, abs(curve.scores[k])), zeros=True) for k in ks}
    errors = {
        k: f" +/- {number(error, 10 * error)}" for k, error in curve.errors.items() if k in ks and error > 0
    }
    values, margins = max(map(len, cells.values())), max(map(len, errors.values()), default=0)
    beside = dict.fromkeys((0, *ks), "")  # under 0 stand the headings
    for quantity, by_k in curve.details.items():
        column = [
            quantity.replace("_", "-"),
            *(number(by_k[k], 1.0 if abs(by_k[k]) > 1 else 0.5, zeros=True) for k in ks),
        ]
        beside = {
            k: beside[k] + f"{cell:>{max(map(len, column))}}  "
            for k, cell in zip(beside, column, strict=True)
        }
    yield f"  {'k':>4}  {beside[0]}", Text(printable(curve.quantity or criterion), "dim")
    for k in ks:
        bar = block * (
            1 + round((BAR_WIDTH - 1 - len(beside[0]) // 3) * (curve.scores[k] - low) / (high - low or 1))
        )
        mark = " <- chosen" if k == curve.k else " <- runner-up" if k == curve.runner_up else ""
        yield (
            f"  {k:>4}  {beside[k]}{cells[k]:>{values}}{errors.get(k, ''):<{margins}}  ",
            Text(bar + mark, "bold" if k == curve.k else ""),
        )


def _worth_showing(curve: Curve) -> list[int]:
    """All of a short curve; of a long one, the part around the choice and a thinned remainder."""
    ks = [k for k, score in sorted(curve.scores.items()) if math.isfinite(score)]
    if len(ks) <= CURVE_ROWS:
        return ks
    near = sorted(ks, key=lambda k: abs(k - (curve.k or ks[0])))[: CURVE_ROWS // 2]
    thinned = ks[:: math.ceil(len(ks) / (CURVE_ROWS // 2))]
    return [k for k in ks if k in (*near, *thinned, ks[-1], curve.runner_up)]


def _choices(evidence: Evidence) -> Iterator[Line]:
    if not (others := sentences.other_methods(evidence)):
        return
    yield "", sentences.vote(evidence)
    by_choice: dict[int | None, list[str]] = {}
    for criterion in others:
        remark = " (does not look at the data)" if criterion == "thumb" else ""
        by_choice.setdefault(evidence.criteria[criterion].k, []).append(name(criterion) + remark)
    by_choice.setdefault(evidence.k, []).insert(0, f"{name(evidence.method)} (the answer)")
    for k in sorted(by_choice, key=lambda k: (k is None, k)):
        label = "abstain" if k is None else f"k = {k}"
        yield f"  {label:<9}", Text(listed(by_choice[k]), "bold" if k == evidence.k else "")


def _decisions(evidence: Evidence) -> Iterator[Line]:
    for topic, lines in decisions(evidence, MAX_NAMES):
        for position, line in enumerate(lines):
            yield f"{'' if position else topic:<11}", line
