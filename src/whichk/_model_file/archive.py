"""Writes and reads a model: a zip of `model.json` and `numbers.bin`."""

import json
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from whichk import __version__
from whichk._arrays import Floats
from whichk._errors import DataError
from whichk._io.limits import unpacked_limit
from whichk._io.output import PathLike, atomic_output
from whichk._labelling.drift import Summary
from whichk._labelling.labellers import Stage, Stages
from whichk._model_file.records import Numbers, OneOf, from_plain, need, to_plain
from whichk._model_file.schema import AMENDMENT, DONORS, INPUT, RULE, SCALING, SUMMARY
from whichk._preprocessing.recipe import Recipe

FORMAT, VERSION = "whichk model", 1
_DOCUMENT, _NUMBERS = "model.json", "numbers.bin"
# A million column names fit in the first, and a million terms on 50 directions in the second.
_MOST_BYTES = {_DOCUMENT: 2**24, _NUMBERS: 2**29}
_MOST_CLUSTERS, _MOST_COLUMNS = 2_000, 200_000  # beyond any k with its missed clusters, and any table's width
_MOST_STAGES = 16  # a labeller has five at most


class Contents(NamedTuple):
    recipe: Recipe
    labeller: Stages
    sizes: Floats
    summary: Summary | None
    names: tuple[str, ...]


def write(path: PathLike, contents: Contents) -> None:
    (recipe, labeller, sizes, summary, names), numbers = contents, bytearray()

    def stage(own: Stage, kinds: OneOf) -> dict[str, Any]:
        action = to_plain(kinds, own.action, numbers)
        return {"k": own.k, "scaling": to_plain(SCALING, own.scaling, numbers), **action}

    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "names": names,
        "sizes": to_plain("k", sizes, numbers),
        "input": to_plain(INPUT, recipe, numbers),
        "donors": to_plain(DONORS, recipe.donors, numbers),
        "stages": [stage(labeller.rule, RULE), *(stage(own, AMENDMENT) for own in labeller.amendments)],
        "summary": to_plain(SUMMARY, summary, numbers),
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
            need(
                document["format"] == FORMAT and type(document["version"]) is int and document["version"] > 0,
                "the version",
            )
            if document["version"] > VERSION:
                raise DataError(
                    f"{shown} is a model of format {document['version']}, and whichk {__version__} reads up to "
                    f"{VERSION}. Upgrade whichk."
                )
            return _contents(document, Numbers(unpacked(_NUMBERS)))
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
    need(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "the compression")
    with archive.open(info) as packed:
        return packed.read(info.file_size)


def _contents(document: Any, numbers: Numbers) -> Contents:
    def restored(kind: Any, saved: Any, **sizes: int) -> Any:
        return from_plain(kind, saved, numbers, sizes)

    given = restored(INPUT, document["input"], f=len(document["input"]["columns"]))
    features, width, projection = given["features"], given["n_input_columns"], given.get("projection")
    d, f, is_distances = sum(item.width for item in features), len(features), given["metric"] == "precomputed"
    need(
        0 < d <= _MOST_COLUMNS and max(item.position for item in features) < (f if projection else width),
        "a column",
    )
    need(all(max(at.latitude, at.longitude + (at.parallel is None)) < d for at in given["places"]), "a place")
    if projection:
        is_whole = len(projection.names) in (0, width) and (
            projection.basis is not None or len(projection.columns) == f
        )
        need(is_whole and projection.columns.max() < width, "the projection")
    donors = None if is_distances else restored(DONORS, document["donors"], d=d)
    stages: list[Stage] = []
    need(len(document["stages"]) <= _MOST_STAGES, "the count of stages")
    for saved in document["stages"]:
        need(0 < (k := restored(int, saved["k"])) <= _MOST_CLUSTERS, "k")
        action = (
            restored(AMENDMENT, saved, d=d, k=k, j=stages[-1].k)
            if stages
            else restored(RULE, saved, d=d, k=k)
        )
        stages.append(Stage(action, k, restored(SCALING, saved["scaling"], d=d)))
    labeller, names = Stages(stages[0], tuple(stages[1:])), restored([str], document["names"])
    sizes = restored("k", document["sizes"], k=labeller.k + 1)
    need(len(names) == labeller.k and (sizes >= 0).all(), "a name or a size")
    recipe = Recipe(**given, fills=donors)
    summary = None if is_distances else restored(SUMMARY, document["summary"], f=len(recipe.watched))
    need(
        summary is None or [*map(len, summary.levels)] == [len(item.levels or ()) for item in recipe.watched],
        "the summary",
    )
    return Contents(recipe, labeller, sizes, summary, names)
