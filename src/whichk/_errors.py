"""The one error that users are meant to see, and phrases for it and for other messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DataError(ValueError):
    """The data or an option cannot be used. The message gives the cause, the place and the fix."""

    __module__ = "whichk"


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """For the imports of an optional extra. `purpose` starts the sentence, as in "Running on Dask"."""
    try:
        yield
    except ImportError as error:
        raise DataError(
            f"{purpose} needs the package {error.name!r}, which comes with whichk[{extra}]. "
            f'In your clone of whichk, run: pip install ".[{extra}]"'
        ) from None


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the closest known word; empty if none is close."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(typed.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def listed(items: Iterable[object], limit: int | None = None, *, total: int = 0, last: str = "and") -> str:
    """As in "a, b and c" or "a, b and 7 more". `total` counts items that were not even given."""
    words = [str(item) for item in items]
    total = max(total, len(words))
    if limit is not None and total > limit + 1:
        words = words[:limit]
    if total > len(words):
        words.append(f"{total - len(words):,} more")
    if any(", " in word or f" {last} " in word for word in words):
        return "; ".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
