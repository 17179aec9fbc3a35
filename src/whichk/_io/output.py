"""Output files appear whole or not at all, and never in place of an input."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from whichk._errors import DataError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a place that cannot be written or that holds an input."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    try:
        if any(_is_input(target, source) for source in inputs):
            raise DataError(f"{path} is the input, which is never overwritten. Choose another name.")
        if target.is_dir():
            raise DataError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if not target.parent.is_dir():
            raise DataError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
        if target.exists() and not target.is_file():
            raise DataError(f"Cannot write {path}: it is not an ordinary file. Give the name of a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise DataError(f"Cannot write {path}: it is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise _unwritable(path, error) from None


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name; what is written there replaces `path` on success."""
    check_output(path)
    target = Path(os.path.realpath(Path(path).expanduser()))  # write through a link, and keep the link
    try:
        # A folder, so that the file gets the usual permissions and writers may keep scratch files beside it.
        with tempfile.TemporaryDirectory(prefix=".whichk-", dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from None


def _is_input(target: Path, source: PathLike) -> bool:
    if not target.exists():
        return False
    if source == "-":  # standard input may be redirected from this very file
        return os.path.samestat(target.stat(), os.fstat(0))
    given = Path(source).expanduser()
    return given.exists() and target.samefile(given)


def _unwritable(path: PathLike, error: OSError) -> DataError:
    # polars passes the system's message on without its number.
    if error.errno in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in str(error):
        return DataError(f"Cannot write {path}: the disk is full. Free some space, or choose another place.")
    return DataError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")
