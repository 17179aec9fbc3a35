"""What is known about an answer, as plain data: `describe` computes it and the presenters show it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from whichk._arrays import Floats, Ints
from whichk._decision import Border, Curve, Transform, Verdict

PARTLY_MATCHED = 0.3  # an adjusted Rand index: with two equal classes, about 77% of rows
BORDERLINE, FIRM = 0.25, 0.5  # of firmness: a quarter of the way in from a border, and half
WITHIN = 0.9  # of a cluster's places lie inside its radius


class Row(NamedTuple):
    """An input row, as its owner would look for it."""

    position: int
    line: int | None
    name: str  # "" where the rows have no names
    text: str = ""  # of a row that is quoted


class ColumnUse(NamedTuple):
    name: str
    role: str
    reason: str  # why it is set aside
    unit: str
    transform: Transform
    question: str = ""  # its full wording, where the file gives one
    answers: tuple[str, ...] = ()  # the words that the values 1 to n of a scale stand for
    label: str = ""  # its name, short but unlike the others'
    topic: str = ""  # the same in plain words, without the unit
    cycle: tuple[float, ...] = ()  # of hours and longitudes: their start, and their period
    compass: str = ""  # of a place: "NS" or "EW"
    dimensions: int = 0  # how many anonymous ones it stands for
    members: tuple["ColumnUse", ...] = ()  # those, where they are the input's own columns
    embedder: str = ""  # the model that made those of its texts

    @property
    def used(self) -> bool:
        return self.role == "used"


TraitKind = Literal["high", "low", "middle", "spread", "around"]


class Medians(NamedTuple):
    own: float
    others: float
    quartiles: tuple[float, float]  # the cluster's
    usual: tuple[float, float]  # the 5th and 95th percentiles of all rows


class Share(NamedTuple):
    """Of the rows that have a trait's level or, for numbers, are above the cut (if high) or not (if low)."""

    own: float
    others: float
    cut: float | None = None


class Site(NamedTuple):
    east: ColumnUse  # the trait's own column is the latitude
    latitude: float
    longitude: float
    radius: float  # km


class Trait(NamedTuple):
    """A way in which a cluster differs from the other clusters' rows. It is told as a share if it has one."""

    column: ColumnUse
    kind: TraitKind  # a level is high, unless it is the no of a yes/no column
    level: str = ""
    is_flag: bool = False  # a row has it or lacks it: a yes/no column, or one that is 0 or more
    is_slight: bool = False
    medians: Medians | None = None
    share: Share | None = None
    alike: tuple["Trait", ...] = ()  # other columns that say the same thing, without their figures
    site: Site | None = None


@dataclass(frozen=True)
class Cluster:
    number: int
    rows: int
    share: float
    traits: tuple[
        Trait, ...
    ]  # one for each idea in the used columns: what it most does, and then by strength
    large: tuple[Trait, ...]  # column by column, whether used or not, the strongest first
    classes: tuple[Trait, ...]  # its commonest value in each class column, however rare
    name: str = ""
    typical: tuple[Row, ...] = ()
    keywords: tuple[str, ...] = ()


class Terms(NamedTuple):
    """Keywords, or markers."""

    best: list[list[str]]  # by cluster
    shares: dict[str, tuple[Floats, Floats]]  # by cluster: of its rows that have the term, and of the others


class Question(NamedTuple):
    column: ColumnUse
    answers: tuple[str, ...]
    rates: Floats  # latent classes × answers


class Theme(NamedTuple):
    """Similar clusters, of many."""

    name: str
    share: float
    clusters: list[int]


@dataclass(frozen=True, eq=False)
class Profile:
    """Clusters × columns of numbers, in the user's units. NaN where a cluster has no value."""

    columns: tuple[ColumnUse, ...]
    means: Floats
    spreads: Floats
    quartiles: Floats  # clusters × columns × 3
    ranks: Floats  # the chance that a row of the cluster is above one of the others; ties count half
    overall: Floats  # columns × 5: the 5th, 25th, 50th, 75th and 95th percentiles of all the clusters' rows
    nonzero: Floats  # the share above 0, with a last row for all clusters; NaN where a value is negative
    telling: Ints  # the used columns, those that differ most between clusters first
    from_rows: int | None = None  # how many rows gave the quartiles and ranks; None if all did

    @property
    def medians(self) -> Floats:
        return self.quartiles[:, :, 1]


@dataclass(frozen=True, eq=False)
class CrossTable:
    column: ColumnUse
    levels: tuple[str, ...]
    counts: Ints  # clusters × levels, as are the next two
    weights: Floats
    squared_weights: Floats
    yes: int | None  # among the levels of a yes/no column
    purity: float  # the share of rows that have their cluster's commonest value
    adjusted_rand: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """A column that had no say in the clusters: its mean in each, or the rate of each of its values."""

    column: ColumnUse
    levels: tuple[str, ...]  # those that differ most first; [""] for a mean
    means: Floats  # clusters × levels, as are the next three. NaN where undefined.
    lows: Floats  # of the 95% interval
    highs: Floats
    lifts: Floats
    overall: Floats  # by level
    effect: float  # the share of its variance that lies between clusters; 0 unless they really differ
    is_plain: bool  # the first level is a mean or a yes, so needs no naming

    @property
    def is_single(self) -> bool:
        """The first level says it all. Of two values that are no yes and no, it is the rarer."""
        return len(self.levels) <= 2

    @property
    def is_rate(self) -> bool:
        return bool(self.levels[0])


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows cut into some number of clusters or segments, the largest first."""

    clusters: tuple[Cluster, ...]
    profile: Profile
    cross_tables: tuple[CrossTable, ...]
    outcomes: tuple[Outcome, ...]  # those asked for, then classes, then the others by their effect
    differing: tuple[ColumnUse, ...]  # the used columns in which some cluster differs more than a little
    is_anonymous: bool  # what was clustered is text, or dimensions that mean nothing to a reader
    keywords: Terms | None
    markers: Terms | None
    centres: Callable[[], Profile]  # with the anonymous columns too, which only a program wants
    themes: tuple[Theme, ...] = ()
    questions: tuple[Question, ...] = ()  # of latent classes

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def classes(self) -> list[CrossTable]:
        """The class labels. One of two values that the clusters do not reproduce is a response, and no label."""
        return [
            table
            for table in self.cross_tables
            if table.column.role == "class"
            and (len(table.levels) > 2 or table.adjusted_rand >= PARTLY_MATCHED)
        ]

    @property
    def responses(self) -> list[Outcome]:
        """What a reader wants first: the outcomes that were asked for, and columns that look like one."""
        labels = [table.column for table in self.classes if table.yes is None]
        return [o for o in self.outcomes if o.column.role in ("outcome", "class") and o.column not in labels]


class Commands(NamedTuple):
    """The command or call that was made; then, from a shell, the same without its outputs, and without k too."""

    given: str
    same_k: str = ""
    any_k: str = ""


class SomeRows(NamedTuple):
    total: int
    first: tuple[Row, ...]


class Sampling(NamedTuple):
    rows: int  # how many chose k
    smallest_cluster: int  # in input rows


@dataclass(frozen=True, eq=False)
class Evidence:
    name: str  # the file's, or ""
    method: str
    k: int
    verdict: Verdict
    alternatives: tuple[int, ...]
    probabilities: dict[int, float]
    levels: tuple[int, ...]
    asked: bool  # the user gave k
    view: str
    round: bool | None
    rows: int
    weighted: bool
    outliers: SomeRows
    unmeasured: SomeRows
    sampling: Sampling | None
    grouping: Grouping
    segments: Grouping | None  # where k is 1
    borders: tuple[Border, ...]  # the weakest first
    criteria: dict[str, Curve]
    columns: tuple[ColumnUse, ...]
    row_names: ColumnUse | None
    notes: tuple[str, ...]
    doubts: tuple[str, ...]  # why the rows may not be the things to cluster; they are among the notes too
    is_matrix: bool  # it is used whole, so no hint about its columns could be followed
    commands: Commands

    @property
    def labelled(self) -> int:
        return self.rows - self.outliers.total - self.unmeasured.total

    @property
    def chances(self) -> dict[int, float]:
        """The probabilities that are told. They suppose that the table is the right way round."""
        return {} if self.doubts else self.probabilities

    @property
    def lone_column(self) -> ColumnUse | None:
        """The one of several used columns that makes the clusters, unless it is part of a place."""
        found, used = self.grouping.differing, sum(column.used for column in self.columns)
        is_lone = len(found) == 1 < used and not (self.grouping.is_anonymous or self.is_matrix)
        return found[0] if is_lone and not found[0].compass else None

    @property
    def described(self) -> Grouping:
        """What there is to tell apart: the clusters or, failing those, the segments."""
        return self.segments or self.grouping

    @property
    def overlaps(self) -> list[tuple[int, int]]:
        return sorted({(min(b.first, b.second), max(b.first, b.second)) for b in self.borders if not b.apart})

    @property
    def apart(self) -> list[int] | None:
        """The clusters that overlap no other; None where the method does not examine borders."""
        if not self.borders:
            return None
        return sorted(set(range(self.k)).difference(*self.overlaps))


class Coordinate(NamedTuple):
    """An axis of the scatter: a column, or a direction that follows some columns."""

    values: Floats
    column: ColumnUse | None = None
    logged: bool = False
    follows: tuple[tuple[str, float], ...] = ()  # columns and their correlations with the direction


@dataclass(frozen=True, eq=False)
class Scatter:
    """A bounded number of the rows that chose k, on one or two axes."""

    x: Coordinate
    y: Coordinate | None
    labels: Ints  # in `Evidence.described`
    view: Literal["columns", "widest", "separating", "unfolded", "neighbours", "places"]


@dataclass(frozen=True, eq=False)
class Neighbour:
    """The sampled rows at another k."""

    listed: tuple[Cluster, ...]  # all of a few clusters; of many, the largest that differ from the answer's
    responses: list[Outcome]  # of those, in their order
    labels: Ints  # of the scatter's rows
    shared: Ints  # its clusters × those of `Evidence.described`: rows in both
    origins: tuple[tuple[int, ...], ...]  # for each cluster, those of the answer that it mainly draws on
    whole: tuple[bool, ...]  # whether it takes nearly all the rows of those


@dataclass(frozen=True, eq=False)
class Splits:
    ks: tuple[int, ...]
    flows: tuple[Floats, ...]  # for each k but the last: shares of all rows, its clusters × the next k's
    partial: bool  # clusters that never change are left out


class Member(NamedTuple):
    row: Row
    label: int
    firmness: float
    second: int  # the cluster that comes next; -1 if there is none
    values: tuple[tuple[ColumnUse, float], ...] = ()  # a few, the most remarkable first

    @property
    def standing(self) -> str:
        return "borderline" if self.firmness < BORDERLINE else "fair" if self.firmness < FIRM else "firm"


class Borderline(NamedTuple):
    total: int
    among: int  # the rows in clusters whose firmness is at hand
    least_firm: list[Member]
