"""What is known about an answer, as plain data: `describe` computes it and the presenters show it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from whichk._arrays import Floats, Ints
from whichk._decision import Border, Curve, DensityMap, Transform, Verdict


class Row(NamedTuple):
    """An input row, as its owner would look for it."""

    position: int
    line: int | None
    name: str  # "" where the rows have no names


class ColumnUse(NamedTuple):
    name: str
    role: str
    reason: str  # why it is set aside
    unit: str
    transform: Transform

    @property
    def used(self) -> bool:
        return self.role == "used"


class Trait(NamedTuple):
    """A column of numbers in which a cluster differs much from the other rows."""

    column: ColumnUse
    kind: Literal["high", "low", "middle", "spread"]
    median: float
    quartiles: tuple[float, float]
    others: float  # the median of the other rows
    usual: tuple[float, float]  # the 5th and 95th percentiles of all rows


class Leaning(NamedTuple):
    """The value of a category that most of a cluster's rows have."""

    column: ColumnUse
    level: str
    share: float
    others: float  # its share among the other rows


@dataclass(frozen=True)
class Cluster:
    number: int
    rows: int
    share: float
    traits: tuple[Trait, ...]  # the strongest first, as are the leanings
    leanings: tuple[Leaning, ...]
    classes: tuple[Leaning, ...]  # its commonest value in each class column, however rare
    typical: tuple[Row, ...] = ()


@dataclass(frozen=True, eq=False)
class Profile:
    """Clusters × columns of numbers, in the user's units. NaN where a cluster has no value."""

    columns: tuple[ColumnUse, ...]
    means: Floats
    spreads: Floats
    quartiles: Floats  # clusters × columns × 3
    ranks: Floats  # the chance that a row of the cluster is above one of the others; ties count half
    overall: Floats  # columns × 5: the 5th, 25th, 50th, 75th and 95th percentiles of all rows
    telling: Ints  # the used columns, those that differ most between clusters first
    from_rows: int | None  # how many rows gave the quartiles and ranks; None if all did

    @property
    def medians(self) -> Floats:
        return self.quartiles[:, :, 1]


@dataclass(frozen=True, eq=False)
class CrossTable:
    column: ColumnUse
    levels: tuple[str, ...]
    counts: Ints  # clusters × levels
    purity: float  # the share of rows that have their cluster's commonest value
    adjusted_rand: float


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows cut into some number of clusters or segments, the largest first."""

    clusters: tuple[Cluster, ...]
    profile: Profile
    cross_tables: tuple[CrossTable, ...]

    @property
    def k(self) -> int:
        return len(self.clusters)


class SomeRows(NamedTuple):
    total: int
    first: tuple[Row, ...]


class Sampling(NamedTuple):
    rows: int  # how many chose k
    smallest_cluster: int  # in input rows


class Source(NamedTuple):
    """What the catalog says of a criterion."""

    rule: str
    citation: str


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
    segments: Grouping | None  # where k is 1; of the sampled rows
    borders: tuple[Border, ...]  # the weakest first
    criteria: dict[str, Curve]
    sources: dict[str, Source]
    columns: tuple[ColumnUse, ...]
    row_names: ColumnUse | None
    notes: tuple[str, ...]
    command: str
    from_shell: bool  # and not from Python

    @property
    def labelled(self) -> int:
        return self.rows - self.outliers.total - self.unmeasured.total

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
    view: Literal["columns", "widest", "separating", "unfolded"]


@dataclass(frozen=True, eq=False)
class Neighbour:
    """The sampled rows at another k."""

    listed: tuple[Cluster, ...]  # all of a few clusters; of many, the largest that differ from the answer's
    labels: Ints  # of the scatter's rows
    shared: Ints  # its clusters × those of `Evidence.described`: rows in both
    origins: tuple[tuple[int, ...], ...]  # for each cluster, those of the answer that it mainly draws on
    whole: tuple[bool, ...]  # whether it takes nearly all the rows of those


@dataclass(frozen=True, eq=False)
class Splits:
    ks: tuple[int, ...]
    flows: tuple[Floats, ...]  # for each k but the last: shares of all rows, its clusters × the next k's
    partial: bool  # clusters that never change are left out


class OddRow(NamedTuple):
    row: Row
    label: int
    firmness: float
    values: tuple[tuple[ColumnUse, float], ...]  # a few, the most remarkable first


class PictureData(Protocol):
    """What only pictures and the report need. Each part is computed when it is first asked for."""

    @property
    def scatter(self) -> Scatter: ...

    @property
    def silhouettes(self) -> list[Floats]:
        """Of the scatter's rows: each cluster's, in falling order."""

    @property
    def neighbours(self) -> dict[int, Neighbour]:
        """The values of k around the answer, and the answer itself."""

    @property
    def splits(self) -> Splits: ...

    @property
    def density(self) -> DensityMap | None:
        """Of the scatter's rows."""

    @property
    def outliers(self) -> list[OddRow]: ...

    @property
    def borderline(self) -> list[OddRow]: ...
