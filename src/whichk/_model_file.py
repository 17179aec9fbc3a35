"""The model's file, as docs/scoring.md describes it: a zip of `model.json` and `numbers.bin`.

The schema below is the format. Its names are fixed for good; one that differs from the attribute behind it is
written "name:attribute", so that the code can change and the file need not. A file is untrusted, and the kernels
check no bounds, so the schema also gives every shape and the range of every index.
"""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whichk import __version__
from whichk._arrays import Floats
from whichk._cluster.ellipsoids import Ellipsoids
from whichk._cluster.fuzzy import FuzzyCentres
from whichk._cluster.gaussians import Gaussians
from whichk._cluster.kmeans import Centres
from whichk._cluster.latent_classes import Items, LatentClasses
from whichk._cluster.partition import ByDistances, NearestRow
from whichk._cluster.regrouping import Regrouping
from whichk._errors import DataError
from whichk._io.chunk import CellFormat, ReadOptions
from whichk._io.limits import unpacked_limit
from whichk._io.output import PathLike, atomic_output
from whichk._labelling.drift import Summary
from whichk._labelling.labellers import Fenced, InView, Radii, Renumbering, Stage, Stages
from whichk._labelling.missed_clusters import Takeover
from whichk._labelling.outliers import Balls
from whichk._preprocessing.donors import Donors
from whichk._preprocessing.projection import Projection
from whichk._preprocessing.recipe import Feature, Place, Recipe
from whichk._preprocessing.scaling import Preparation

FORMAT, VERSION = "whichk model", 1
_DOCUMENT, _NUMBERS = "model.json", "numbers.bin"
# A million column names fit in the first, and a million terms on 50 directions in the second.
_MOST_BYTES = {_DOCUMENT: 2**24, _NUMBERS: 2**29}
_MOST_CLUSTERS, _MOST_COLUMNS = 2_000, 200_000  # beyond any k with its missed clusters, and any table's width
_MOST_STAGES = 16  # a labeller has five at most
_BOUNDS = "levels 2"  # the one kind of array that may be infinite
_DATE_FORMAT = r"(?:%[dmyYBHMS]|[-/.:, ]){0,9}"
_MAY_BE_EMPTY = {"axes", "mixers", "mixed", "parts", "levels", "numbers"}  # any other size is at least 1


class Record(NamedTuple):
    """An object. A field's kind is a type, a set of choices, a list of one kind, a `Record`, `OneOf`, or a string:

    "k d" is an array of floats of that shape, and "m < k" a list of m whole numbers from 0 to under k ("-1 <= "
    before it allows -1 too). A size is a number or a name, which means the same throughout a stage. A name of a
    field that ends in "?" may be null or absent, which leaves the attribute's default.
    """

    make: Callable[..., Any]
    fields: dict[str, Any]
    holds: Callable[[Any, dict[str, int]], Any] = lambda *_: True  # what shapes and ranges cannot say


class OneOf(NamedTuple):
    """An object with a "kind", which tells its class and its other fields."""

    kinds: dict[str, Record]


_SCALING = Record(
    Preparation,
    {"log_units?": "d", "log_origins?": "d", "centre?": "d", "spread?": "d", "unit_length": bool},
    lambda it, _: it.spread is None or (it.spread > 0).all(),
)
_BALLS = Record(Balls, {"centres": "balls d", "radii": "balls"})
_ELLIPSOIDS = Record(
    Ellipsoids,
    {
        "whitening": "v v",
        "centres": "m v",
        "precisions": "m",
        "first_axes:firsts": "ends < any",
        "axes": "axes v",
        "gains": "axes",
        "odds": "m",
        "clusters:owners": "m < k",
        "freedom": float,
    },
    lambda it, size: size["ends"] == size["m"] + 1 and it.firsts.max() <= size["axes"],
)
_ITEMS = Record(
    partial(Items, level_values=np.empty(0), firsts=np.empty(0, np.int64)),  # which serve fitting alone
    {
        "level_columns": "levels < d",
        "level_bounds:bounds": _BOUNDS,
        "number_columns": "numbers < d",
        "scaling": _SCALING,
        "centres": "numbers",
        "spreads": "numbers",
    },
)
_RULE = OneOf(
    {
        "nearest centre": Record(Centres, {"centres": "k d"}),
        "fuzzy centres": Record(
            FuzzyCentres, {"centres": "k d", "fuzzifier:m": float}, lambda it, _: it.m > 1
        ),
        "nearest mean": Record(
            NearestRow, {"means:known": "m d", "clusters:labels": "-1 <= m < k", "centres": "k d"}
        ),
        "gaussians": Record(
            Gaussians,
            {
                "covariance:shape": {"spherical", "diagonal", "shared", "full"},
                "means": "k d",
                "decorrelations:mixers": "mixers mixed mixed",
                "precisions": "k d",
                "log_peaks": "k",
            },
            lambda it, size: (
                it.mixers.shape
                == {"shared": (1, size["d"], size["d"]), "full": (size["k"], size["d"], size["d"])}.get(
                    it.shape, (0, 0, 0)
                )
            ),
        ),
        "ellipsoids": Record(
            InView,
            {
                "origin:centre": "d",
                "directions:matrix": "d v",
                "ellipsoids:model": _ELLIPSOIDS,
                "reaches": "k",
            },
        ),
        "latent classes": Record(
            LatentClasses,
            {
                "items": _ITEMS,
                "coefficients": "k terms",
                "memberships:has_memberships": bool,
                "reach?": float,
            },
            lambda _, size: size["terms"] == 1 + size["levels"] + 3 * size["numbers"],
        ),
        "distances": Record(
            ByDistances,
            {"columns": "m < d", "clusters:labels": "-1 <= m < k", "weights": "m", "count:k": int},
            lambda it, size: it.k == size["k"],
        ),
    }
)
_AMENDMENT = OneOf(
    {
        "renumber": Record(Renumbering, {"order": "k < j"}),
        "radii": Record(Radii, {"centres": "k d", "radii": "k"}, lambda _, size: size["j"] == size["k"]),
        "fence": Record(Fenced, {"balls:fence": _BALLS}, lambda _, size: size["j"] == size["k"]),
        "regroup": Record(
            Regrouping,
            {"firsts": "j < k", "origin?:centre": "d", "directions?:matrix": "d v", "parts": ["parts v"]},
            lambda it, size: (
                len(it.parts) in (0, size["j"])
                and (
                    (it.matrix is not None and it.centre is not None) or size.get("v", size["d"]) == size["d"]
                )
                and all(
                    first + len(own) <= size["k"] for first, own in zip(it.firsts, it.parts, strict=False)
                )
            ),
        ),
        "far clusters": Record(
            Takeover,
            {
                "cover": _BALLS,
                "groups": Record(Balls, {"centres": "m d", "radii": "m"}),
                "clusters:numbers": "m < k",
                "count:k": int,
            },
            lambda it, size: size["j"] <= it.k == size["k"],
        ),
    }
)
_NOTATION = Record(
    CellFormat,
    {
        "form": {"number", "date", "text"},
        "decimal": {".", ","},
        "unit": str,
        "date_format": str,
        "gap_codes": [float],
        "gap_words": [str],
        "answers": [str],
        "ticked?": bool,
        "compass": bool,
        "cycle": [float],
        "dash_is_zero": bool,
        "footnotes": bool,
        "rating_range": [float],
    },
    lambda it, _: (
        {len(it.cycle), len(it.rating_range)} <= {0, 2}
        and min(it.cycle[1:], default=1) > 0
        and re.fullmatch(_DATE_FORMAT, it.date_format)
    ),
)
_COLUMN = Record(
    Feature,
    {
        "name": str,
        "position": int,
        "notation?:format": _NOTATION,
        "categories?:levels": [str],
        "axes": int,
        "embedder": str,
    },
    lambda it, _: it.width > 0 and not (it.embedder and it.levels),
)
_INPUT = Record(
    dict,
    {
        "columns:features": [_COLUMN],
        "width:n_input_columns": int,
        "by_name": bool,
        "metric": {"euclidean", "cosine", "precomputed"},
        "reading:read_options": Record(
            ReadOptions,
            {
                "sheet?": (str, int),
                "separator?:sep": str,
                "encoding?": str,
                "header?": bool,
                "transpose": bool,
            },
        ),
        "projection?": Record(
            Projection,
            {
                "columns": "kept < any",
                "basis?": "kept f",
                "depth": float,
                "names": [str],
                "place": str,
                "whole": bool,
            },
        ),
        "places": [
            Record(partial(Place, parallel=None), {"latitude": int, "longitude": int, "parallel?": float})
        ],
    },
)
_DONORS = Record(Donors, {"means": "m d", "scaling": _SCALING})
_SUMMARY = Record(
    Summary,
    {
        "rows:n_rows": int,
        "cuts": "f cuts",
        "usual_sizes:usual": "f 2",
        "gaps": "f",
        "below": "f cuts",
        "nonzero": "f",
        "unusual": "f",
        "categories:levels": ["levels"],
    },
    lambda it, _: all(
        ((own >= 0) & (own <= it.n_rows)).all()
        for own in (it.gaps, it.below, it.nonzero, it.unusual, *it.levels)
    ),
)


class Contents(NamedTuple):
    recipe: Recipe
    labeller: Stages
    sizes: Floats
    summary: Summary | None
    names: tuple[str, ...]


def write(path: PathLike, contents: Contents) -> None:
    (recipe, labeller, sizes, summary, names), numbers = contents, bytearray()

    def stage(own: Stage, kinds: OneOf) -> dict[str, Any]:
        action = _plain(kinds, own.action, numbers)
        return {"k": own.k, "scaling": _plain(_SCALING, own.scaling, numbers), **action}

    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "names": names,
        "sizes": _plain("k", sizes, numbers),
        "input": _plain(_INPUT, recipe, numbers),
        "donors": _plain(_DONORS, recipe.donors, numbers),
        "stages": [stage(labeller.rule, _RULE), *(stage(own, _AMENDMENT) for own in labeller.amendments)],
        "summary": _plain(_SUMMARY, summary, numbers),
    }
    members = {_DOCUMENT: json.dumps(document, allow_nan=False).encode(), _NUMBERS: bytes(numbers)}
    with atomic_output(path) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for member, content in members.items():  # with no date, so that a run repeats to the byte
                archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
        read(draft, path)  # a model that could not be opened must not be handed over


def read(path: PathLike, shown: PathLike | None = None) -> Contents:
    file, shown = Path(path).expanduser(), shown or path
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = partial(_unpacked, archive, file.stat().st_size, shown)
            document = json.loads(unpacked(_DOCUMENT))
            _need(
                document["format"] == FORMAT and type(document["version"]) is int and document["version"] > 0,
                "the version",
            )
            if document["version"] > VERSION:
                raise DataError(
                    f"{shown} is a model of format {document['version']}, and whichk {__version__} reads up to "
                    f"{VERSION}. Upgrade whichk."
                )
            return _contents(document, _Numbers(unpacked(_NUMBERS)))
    except DataError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise DataError(f"Cannot read the model {shown}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
    ) as error:
        raise DataError(
            f"{shown} is not a whichk model, or is damaged ({str(error)[:100]}). Save it again (--save)."
        ) from None


def _unpacked(archive: zipfile.ZipFile, file_bytes: int, shown: PathLike, member: str) -> bytes:
    """No more is unpacked than the archive declares, which only these two methods allow."""
    info, limit = archive.getinfo(member), min(_MOST_BYTES[member], unpacked_limit(file_bytes))
    if info.file_size > limit:
        raise DataError(
            f"{shown} is too large for a model: {member} unpacks to more than {limit >> 20:,} MB."
        )
    _need(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "the compression")
    with archive.open(info) as packed:
        return packed.read(info.file_size)


class _Numbers:
    """Gives out copies, of no more numbers in all than the file has."""

    def __init__(self, content: bytes) -> None:
        self._all = np.frombuffer(content, "<f8")
        self._left = len(self._all)

    def take(self, start: int, shape: tuple[int, ...]) -> Floats:
        self._left -= (count := math.prod(shape))
        _need(self._left >= 0, "the count of numbers")
        return self._all[start : start + count].reshape(shape).astype(np.float64)


def _contents(document: Any, numbers: _Numbers) -> Contents:
    def restored(kind: Any, saved: Any, **sizes: int) -> Any:
        return _restored(kind, saved, numbers, sizes)

    given = restored(_INPUT, document["input"], f=len(document["input"]["columns"]))
    features, width, projection = given["features"], given["n_input_columns"], given.get("projection")
    d, f, is_distances = sum(item.width for item in features), len(features), given["metric"] == "precomputed"
    _need(
        0 < d <= _MOST_COLUMNS and max(item.position for item in features) < (f if projection else width),
        "a column",
    )
    _need(
        all(max(at.latitude, at.longitude + (at.parallel is None)) < d for at in given["places"]), "a place"
    )
    if projection:
        is_whole = len(projection.names) in (0, width) and (
            projection.basis is not None or len(projection.columns) == f
        )
        _need(is_whole and projection.columns.max() < width, "the projection")
    donors = None if is_distances else restored(_DONORS, document["donors"], d=d)
    stages: list[Stage] = []
    _need(len(document["stages"]) <= _MOST_STAGES, "the count of stages")
    for saved in document["stages"]:
        _need(0 < (k := restored(int, saved["k"])) <= _MOST_CLUSTERS, "k")
        action = (
            restored(_AMENDMENT, saved, d=d, k=k, j=stages[-1].k)
            if stages
            else restored(_RULE, saved, d=d, k=k)
        )
        stages.append(Stage(action, k, restored(_SCALING, saved["scaling"], d=d)))
    labeller, names = Stages(stages[0], tuple(stages[1:])), restored([str], document["names"])
    sizes = restored("k", document["sizes"], k=labeller.k + 1)
    _need(len(names) == labeller.k and (sizes >= 0).all(), "a name or a size")
    recipe = Recipe(**given, fills=donors)
    summary = None if is_distances else restored(_SUMMARY, document["summary"], f=len(recipe.watched))
    _need(
        summary is None or [*map(len, summary.levels)] == [len(item.levels or ()) for item in recipe.watched],
        "the summary",
    )
    return Contents(recipe, labeller, sizes, summary, names)


def _fields(record: Record) -> Iterator[tuple[str, str, bool, Any]]:
    """Each one's name in the file, its attribute, whether it may be null, and its kind."""
    for key, kind in record.fields.items():
        name, _, attribute = key.replace("?", "").partition(":")
        yield name, attribute or name, "?" in key, kind


def _plain(kind: Any, value: Any, numbers: bytearray) -> Any:
    if value is None or (kind is float and value == math.inf):
        return None
    if isinstance(kind, OneOf):
        for name, record in kind.kinds.items():
            if type(value) is record.make:
                return {"kind": name, **_plain(record, value, numbers)}
        raise DataError(
            "These clusters cannot be saved: new rows are placed by your own clusterer or pipeline, which is code "
            "and not data. Use a built-in clusterer (kmeans, fuzzy, gmm or ward), or pickle the result."
        )
    if isinstance(kind, Record):
        return {name: _plain(own, getattr(value, field), numbers) for name, field, _, own in _fields(kind)}
    if isinstance(kind, list):
        return [_plain(kind[0], each, numbers) for each in value]
    if isinstance(kind, str) and "<" not in kind:
        start = len(numbers) // 8
        numbers += value.astype("<f8").tobytes()
        return {"shape": value.shape, "start": start}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _restored(kind: Any, saved: Any, numbers: _Numbers, sizes: dict[str, int]) -> Any:
    """`sizes` are those that are known by name. It learns the others as it meets them."""
    if isinstance(kind, OneOf):
        kind = kind.kinds[saved["kind"]]
    if isinstance(kind, Record):
        made = kind.make(
            **{
                field: _restored(own, saved[name], numbers, sizes)
                for name, field, is_optional, own in _fields(kind)
                if not is_optional or dict.get(saved, name) is not None
            }
        )
        _need(kind.holds(made, sizes), "a value")
        return made
    if isinstance(kind, list):
        _need(isinstance(saved, list), "a list")
        # The first size of each array in a list is its own.
        own = kind[0].split()[0] if isinstance(kind[0], str) else ""
        items = []
        for each in saved:
            items.append(_restored(kind[0], each, numbers, sizes))
            sizes.pop(own, None)
        return tuple(items)
    if isinstance(kind, str):
        return _array(kind, saved, numbers, sizes)
    if isinstance(kind, set):
        _need(saved in kind, "a choice")
    elif kind is float:
        _need(type(saved) in (int, float) and math.isfinite(saved := float(saved)), "a number")
    else:
        _need(type(saved) in (kind if isinstance(kind, tuple) else (kind,)), "a type")
        _need(not isinstance(saved, int) or 0 <= saved < 2**53, "a count")
        str(saved).encode()  # which refuses half a surrogate pair
    return saved


def _array(kind: str, saved: Any, numbers: _Numbers, sizes: dict[str, int]) -> Any:
    dimensions, _, bound = kind.removeprefix("-1 <= ").partition(" < ")
    if bound:
        least = -1 if kind.startswith("-1") else 0
        _need(
            all(type(each) is int and least <= each < sizes.get(bound, 2**31) for each in saved), "an index"
        )
        array: Any = np.array(saved, np.int64)
    else:
        start, *shape = _restored([int], [saved["start"], *saved["shape"]], numbers, sizes)
        array = numbers.take(start, tuple(shape))
        _need((~np.isnan(array) if kind == _BOUNDS else np.isfinite(array)).all(), "a number")
    for name, size in zip(dimensions.split(), array.shape, strict=True):
        expected = int(name) if name.isdecimal() else sizes.setdefault(name, size)
        _need(size == expected and (size > 0 or name in _MAY_BE_EMPTY), "a shape")
    return array


def _need(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")
