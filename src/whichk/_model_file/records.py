"""Turns objects into plain data and back by a schema, and checks every shape and index on the way in."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Floats
from whichk._errors import DataError

BOUNDS = "levels 2"  # the one kind of array that may be infinite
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


class Numbers:
    """Gives out copies, of no more numbers in all than the file has."""

    def __init__(self, content: bytes) -> None:
        self._all = np.frombuffer(content, "<f8")
        self._left = len(self._all)

    def take(self, start: int, shape: tuple[int, ...]) -> Floats:
        self._left -= (count := math.prod(shape))
        need(self._left >= 0, "the count of numbers")
        return self._all[start : start + count].reshape(shape).astype(np.float64)


def _fields(record: Record) -> Iterator[tuple[str, str, bool, Any]]:
    """Each one's name in the file, its attribute, whether it may be null, and its kind."""
    for key, kind in record.fields.items():
        name, _, attribute = key.replace("?", "").partition(":")
        yield name, attribute or name, "?" in key, kind


def to_plain(kind: Any, value: Any, numbers: bytearray) -> Any:
    if value is None or (kind is float and value == math.inf):
        return None
    if isinstance(kind, OneOf):
        for name, record in kind.kinds.items():
            if type(value) is record.make:
                return {"kind": name, **to_plain(record, value, numbers)}
        raise DataError(
            "These clusters cannot be saved: new rows are placed by your own clusterer or pipeline, which is code "
            "and not data. Use a built-in clusterer (kmeans, fuzzy, gmm or ward), or pickle the result."
        )
    if isinstance(kind, Record):
        return {name: to_plain(own, getattr(value, field), numbers) for name, field, _, own in _fields(kind)}
    if isinstance(kind, list):
        return [to_plain(kind[0], each, numbers) for each in value]
    if isinstance(kind, str) and "<" not in kind:
        start = len(numbers) // 8
        numbers += value.astype("<f8").tobytes()
        return {"shape": value.shape, "start": start}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def from_plain(kind: Any, saved: Any, numbers: Numbers, sizes: dict[str, int]) -> Any:
    """`sizes` are those that are known by name. It learns the others as it meets them."""
    if isinstance(kind, OneOf):
        kind = kind.kinds[saved["kind"]]
    if isinstance(kind, Record):
        made = kind.make(
            **{
                field: from_plain(own, saved[name], numbers, sizes)
                for name, field, is_optional, own in _fields(kind)
                if not is_optional or dict.get(saved, name) is not None
            }
        )
        need(kind.holds(made, sizes), "a value")
        return made
    if isinstance(kind, list):
        need(isinstance(saved, list), "a list")
        # The first size of each array in a list is its own.
        own = kind[0].split()[0] if isinstance(kind[0], str) else ""
        items = []
        for each in saved:
            items.append(from_plain(kind[0], each, numbers, sizes))
            sizes.pop(own, None)
        return tuple(items)
    if isinstance(kind, str):
        return _array(kind, saved, numbers, sizes)
    if isinstance(kind, set):
        need(saved in kind, "a choice")
    elif kind is float:
        need(type(saved) in (int, float) and math.isfinite(saved := float(saved)), "a number")
    else:
        need(type(saved) in (kind if isinstance(kind, tuple) else (kind,)), "a type")
        need(not isinstance(saved, int) or 0 <= saved < 2**53, "a count")
        str(saved).encode()  # which refuses half a surrogate pair
    return saved


def _array(kind: str, saved: Any, numbers: Numbers, sizes: dict[str, int]) -> Any:
    dimensions, _, bound = kind.removeprefix("-1 <= ").partition(" < ")
    if bound:
        least = -1 if kind.startswith("-1") else 0
        need(all(type(each) is int and least <= each < sizes.get(bound, 2**31) for each in saved), "an index")
        array: Any = np.array(saved, np.int64)
    else:
        start, *shape = from_plain([int], [saved["start"], *saved["shape"]], numbers, sizes)
        array = numbers.take(start, tuple(shape))
        need((~np.isnan(array) if kind == BOUNDS else np.isfinite(array)).all(), "a number")
    for name, size in zip(dimensions.split(), array.shape, strict=True):
        expected = int(name) if name.isdecimal() else sizes.setdefault(name, size)
        need(size == expected and (size > 0 or name in _MAY_BE_EMPTY), "a shape")
    return array


def need(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")
