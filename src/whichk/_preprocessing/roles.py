"""Tells measurements from IDs, names, classes, categories and dates."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whichk._preprocessing import vocabulary as says
from whichk._preprocessing.profile import ColumnProfile
from whichk._preprocessing.table import Kind, Role

NEARLY_CONSTANT = 0.99  # standardised, the other 1% would lie 10 σ out and pass for a cluster
NEARLY_UNIQUE = 0.95  # real lists of IDs have a few duplicates
MAX_CODES = 6  # Likert scales and counts have as few values, so `_is_code` asks for more than this
MAX_NAMED_CODES = 60  # states, weeks, shops
MAX_CLASSES = 200
FAMILY = 10  # so many numbered columns are one kind of measurement: pixels, questions, a spectrum
UNNAMED_FAMILY = 30  # without a header all columns are numbered, so it takes more
RUNNING_SHARE = 0.9  # of the steps from row to row, so runs of ten or more
FREE_TEXT_LENGTH = 45
# Independent whole numbers would have tied this often; the chance of no tie is e^-8.
MISSING_TIES = 8
_INDEX_HEADING = re.compile(r"column_1|Unnamed: 0(\.[0-9])?|__index_level_0__")  # as R and pandas save one


@dataclass(frozen=True, eq=False)
class Judgement:
    """The usual ones are constants, and are compared by identity."""

    kind: Kind
    role: Role
    reason: str = ""
    mixed: bool = False  # as in `Column`


MEASUREMENT = Judgement("number", "used")
CLASS = Judgement("category", "class", "a class label")
CATEGORY = Judgement("category", "category", "a category")
CODE = Judgement("category", "category", "a coded category")
FLAG = Judgement("category", "category", "a flag")
IDENTIFIER = Judgement("text", "id", "an ID")
INDEX = Judgement("text", "name", "the index")
ROW_NUMBER = Judgement("text", "id", "a row number")


class Company(NamedTuple):
    """What the other columns say about any one."""

    named: bool
    edges: tuple[ColumnProfile, ...]  # the first and last columns that hold anything
    numbers: list[ColumnProfile]  # those that might be measurements
    categories: list[ColumnProfile]  # those of text
    has_x: bool  # then y is an axis, and no class


def judge_columns(
    profiles: list[ColumnProfile], declared: frozenset[str], items: set[int], *, headed: bool
) -> list[Judgement]:
    """`items` are the positions of the questions that share a scale."""
    judged = [_judge(p, p.name in declared, first=p is profiles[0], headed=headed) for p in profiles]
    judged = [
        MEASUREMENT if j in items and verdict in (CATEGORY, CODE) else verdict
        for j, verdict in enumerate(judged)
    ]
    filled = [p for p in profiles if p.filled]
    numbers = [p for p, verdict in zip(profiles, judged, strict=True) if verdict is MEASUREMENT]
    edges = (filled[0], filled[-1]) if len(filled) > 1 else ()
    categories = [p for p, verdict in zip(profiles, judged, strict=True) if verdict is CATEGORY]
    stems = Counter(says.stem_of(p.name) for p in profiles)
    # V1, V2, V3 say no more than no header does; but among pixels or counts, any column may have few values.
    numbered = len(stems) == 1 and None not in stems and 2 * sum(p.whole for p in numbers) < len(numbers)
    named = headed and not numbered
    company = Company(named, edges, numbers, categories, any(p.name.lower() == "x" for p in numbers))
    graded = Counter(says.stem_of(p.name) for p in numbers if p.distinct > 2)
    fewest = FAMILY if headed else UNNAMED_FAMILY
    families = {stem for stem, size in graded.items() if size >= fewest and 2 * size > stems[stem]} - {None}

    for position, (p, verdict) in enumerate(zip(profiles, judged, strict=True)):
        is_rated = position in items and p.name.lower() in says.WHOLE_CLASS - says.CATEGORY  # as "quality" is
        if verdict in (MEASUREMENT, CATEGORY) and not is_rated and _is_class(p, company):
            judged[position] = CLASS
        elif verdict is MEASUREMENT and position == 0 and not headed and _dwarfs(p, numbers[1:]):
            judged[position] = IDENTIFIER
        elif (
            verdict is MEASUREMENT
            and position not in items
            and p.repeats
            and says.stem_of(p.name) not in families
        ):
            if p.distinct == 2:
                judged[position] = FLAG
            elif _is_code(p) or (named and _numbers_groups(p)):
                judged[position] = _reference(p)
    return judged


def _judge(p: ColumnProfile, declared: bool, *, first: bool, headed: bool) -> Judgement:
    """From the column alone."""
    kind: Kind = "number" if p.form == "number" else "date" if p.form == "date" else "category"
    if not p.filled:
        return Judgement(kind, "empty", "empty")
    if 2 * p.filled < p.n_rows:
        return Judgement(kind, "empty", "mostly empty")
    if p.distinct == 1:
        return Judgement(kind, "constant", "constant")
    if p.commonest >= NEARLY_CONSTANT * p.filled:
        return Judgement(kind, "constant", "nearly constant")
    if p.form == "date":
        return Judgement("date", "date", "a date")
    if p.form == "text":
        return _judge_text(p, declared)
    if declared:
        return CATEGORY
    if _is_year(p):
        return Judgement("date", "date", "a year")
    if _is_date_number(p):
        return Judgement("date", "date", "a date")
    if not p.whole:  # but in 15.351 the point may part the thousands
        is_dotted = (
            p.low >= 1
            and p.distinct >= NEARLY_UNIQUE * p.filled
            and np.allclose(p.values, p.values.round(3), 0, 1e-9)
        )
        return IDENTIFIER if is_dotted and _is_named_reference(p) else MEASUREMENT
    measured = bool(says.MEASURE.intersection(p.words))  # ages may count up, and prices may all differ
    if not measured and _counts_rows(p, first and headed):
        return ROW_NUMBER
    if headed and not measured and _restarts(p):
        return _reference(p)
    if headed and _INDEX_HEADING.fullmatch(p.name) and p.distinct == p.filled:
        return IDENTIFIER
    if p.low >= 0 and _is_named_reference(p):
        return _reference(p)
    if p.low >= 0 and (_is_named_numbering(p, first) or (not measured and _was_issued(p, first))):
        return IDENTIFIER
    return MEASUREMENT


def _reference(p: ColumnProfile) -> Judgement:
    return CODE if p.distinct <= MAX_NAMED_CODES and p.repeats else IDENTIFIER


def _counts_rows(p: ColumnProfile, may_repeat: bool) -> bool:
    """1, 2, 3. In a first column, a few rows may share a number: ties in a ranking, or forms of one item."""
    steps = np.diff(p.values)
    if (steps == 1).all():
        return p.filled >= (5 if p.low <= 1 else 20)
    if not may_repeat or p.filled < 20 or p.low != 1 or p.name.lower() in says.AXES:
        return False
    return bool(steps.min() >= 0 and p.high <= p.filled < 2 * p.distinct)


def _restarts(p: ColumnProfile) -> bool:
    """1, 2, 3, 1, 2, 3: a running number within each group of rows. Tallies and scores seldom rise so."""
    if p.filled < 30 or p.low != 1 or p.name.lower() in says.AXES:
        return False
    return bool(np.mean(np.diff(p.values) == 1) >= RUNNING_SHARE)


def _judge_text(p: ColumnProfile, declared: bool) -> Judgement:
    if p.mean_length > FREE_TEXT_LENGTH and p.distinct > MAX_CODES:
        return Judgement("text", "text", "free text")
    if not p.detected.code and p.detected.number_share >= 0.5 and p.distinct > MAX_NAMED_CODES / 3:
        return Judgement(
            "text", "text", f"only {p.detected.number_share:.0%} of its cells are numbers", mixed=True
        )
    if 2 * p.distinct <= p.filled or (declared and p.distinct < p.filled):
        return CATEGORY
    if p.detected.code or p.coded or says.ID.intersection(p.words):
        return IDENTIFIER
    return Judgement("text", "name", "names")


def _is_named_reference(p: ColumnProfile) -> bool:
    """user_id or ZIP code: no quantity, whether it repeats or not."""
    words = set(p.words)
    if not words or words & says.CLASS:
        return False
    address = bool(words & says.ADDRESS) and words <= says.ADDRESS | says.NUMBERING and p.high >= 1000
    is_reference = says.names_a_reference(p.words, is_long=p.low >= 100)
    return address or is_reference or p.words[0] in says.ID or p.words[-1] in says.ID


def _is_named_numbering(p: ColumnProfile, first: bool) -> bool:
    """Order no., Index and customerid number the rows; number of orders and price index do not."""
    if not p.words or p.filled < 5 or p.distinct < NEARLY_UNIQUE * p.filled:
        return False
    last = p.words[-1]
    glued = first and last.endswith("id") and not last.endswith(says.NOT_ID)
    return glued or last in says.NUMBERING or (len(p.words) == 1 and last in says.WHOLE_NUMBERING)


def _was_issued(p: ColumnProfile, first: bool) -> bool:
    """Whether distinct whole numbers look handed out rather than measured. Being distinct is not enough."""
    if p.distinct < p.filled:
        return False
    span, steps = p.high - p.low + 1, np.diff(p.values)
    if p.filled * (p.filled - 1) / (2 * span) >= MISSING_TIES or (span == p.filled >= 8 and p.low <= 1):
        return True
    if p.filled < 20 or says.QUANTITY.intersection(p.words):
        return False
    counts_up = first and steps.min() > 0 and steps.max() <= 30 * np.median(steps) and span <= 20 * p.filled
    same_length = len(f"{p.low:.0f}") == len(f"{p.high:.0f}")  # as account numbers have
    return bool(counts_up or (same_length and p.low >= (1e8 if first else 1e11)))


def _dwarfs(p: ColumnProfile, others: list[ColumnProfile]) -> bool:
    """Long, mostly distinct whole numbers, with nothing of their size beside them: case numbers."""
    if not p.whole or p.distinct < 0.9 * p.filled or len(others) < 3:
        return False
    return bool(np.median(p.values) >= max(1e5, 100 * max(other.high for other in others)))


def _is_year(p: ColumnProfile) -> bool:
    if not p.whole or p.detected.format.unit or p.name.lower() in says.AXES:
        return False
    if not says.YEAR.intersection(p.words):
        return p.low >= 1900 and 1960 <= p.high <= 2035 and p.filled >= 12
    two_digits = p.low >= 50 and p.high < 100 and p.words[-1] in says.YEAR and "per" not in p.words
    return two_digits or (p.low >= 1500 and p.high <= 2200)


def _is_date_number(p: ColumnProfile) -> bool:
    """20240131, a spreadsheet's serial day, or Unix time in any unit."""
    if p.low >= 1900_01_01 and p.high <= 2100_12_31 and p.whole:
        return bool((p.values % 100 <= 31).all() and (p.values % 10_000 <= 1231).all())
    words = set(p.words)
    if not words & says.DATE or words & says.QUANTITY:
        return False
    earliest = 10_000 if words & {"date", "dob", "born"} else 30_000  # 1927 and 1982
    unix = any(p.low >= 6e8 * unit and p.high <= 2.5e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return unix or (p.low >= earliest and p.high <= 55_000)


def _is_class(p: ColumnProfile, company: Company) -> bool:
    if p.distinct > MAX_CLASSES or 2 * p.distinct > p.filled or (p.form == "number" and not p.whole):
        return False
    words, at_edge = set(p.words), p in company.edges
    tail = [word for word in p.words if word not in says.ID | says.NAME | says.NUMBERING | {"type"}][-1:]
    if says.CLASS.intersection(tail) and not words & says.QUANTITY:
        return True
    if p.name.lower() == "y":
        return not company.has_x and (p.form == "text" or p.distinct == 2 or _is_numbered(p))
    if at_edge and p.name.lower() in says.WHOLE_CLASS:
        return True
    if not at_edge or not p.repeats or words & (says.QUANTITY | says.CATEGORY) or p.name.lower() == "x":
        return False
    return _is_class_by_place(p, company)


def _is_class_by_place(p: ColumnProfile, company: Company) -> bool:
    """A first or last column with nothing in its name. Under a header, only numbered blocks give it away."""
    others = [other for other in company.numbers if other is not p]
    is_number = p.form == "number"
    if is_number and (len(others) < 2 or p.filled < 5 * p.distinct):
        return False
    if is_number and p.in_blocks:
        return _is_numbered(p) or (p.distinct == 2 and not company.named)
    last = company.edges[-1]
    if company.named or (p is not last and _is_class(last, company)):
        return False
    if not is_number:  # beside measurements, or spelt out beside categories that are mere letters
        lengths = [other.mean_length for other in company.categories if other is not p]
        return len(others) >= 2 or (len(lengths) >= 2 and p.mean_length >= 2 * max(lengths))
    unlike = sum(
        other.distinct > 1.5 * p.distinct or other.distinct == 2 < p.distinct / 2 for other in others
    )
    few = p.distinct <= (30 if p is last else 12)
    return (_is_numbered(p) or p.distinct == 2) and few and 2 * unlike > len(others)


def _is_numbered(p: ColumnProfile) -> bool:
    return p.low in (-1, 0, 1) and p.high - p.low <= p.distinct


def _is_code(p: ColumnProfile) -> bool:
    """Whether a few small numbers stand for categories, rather than count or rate something."""
    words = set(p.words)
    if words & says.QUANTITY or p.detected.format.unit:
        return False
    last = p.words[-1] if p.words else ""
    if p.whole and (says.names_a_category(p.words) or (p.name.lower() in says.WHOLE_CATEGORY and p.low <= 1)):
        # A state or a zone may also be measured, in which case its values are far apart.
        dense = p.high - p.low < 3 * p.distinct and (p.low <= 1 or len(p.words) == 1)
        return (dense and last not in says.CATEGORY_OR_MEASURE) or p.distinct <= MAX_CODES or last == "code"
    if p.distinct > MAX_CODES or p.low not in (0, 1) or p.high > MAX_CODES or (2 * p.values % 1).any():
        return False
    # Codes come in any order, so their frequencies seldom form one hump, or fall all the way from 0.
    falls = np.diff(np.unique(p.values, return_counts=True)[1]) < 0
    is_graded = p.distinct >= 5 and (p.low == 0 or (falls == np.sort(falls)).all())
    is_count = p.distinct == 4 and p.low == 0 and falls.all()
    return not (is_graded or is_count)


def _numbers_groups(p: ColumnProfile) -> bool:
    """1, 1, 2, 2, 3, 3: the plot, animal or wave that each row comes from."""
    if says.QUANTITY.intersection(p.words) or p.name.lower() in says.AXES:
        return False
    return p.whole and p.low == 1 and p.high == p.distinct and p.in_blocks
