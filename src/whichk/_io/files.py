"""A local file's or standard input's bytes: unpacked, and as UTF-8 where they are text."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from whichk._errors import DataError, did_you_mean, listed
from whichk._io.limits import check_expansion, unpacked_limit

# Strictest first. With more to choose from, Western European text gets garbled.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK_BYTES = 2**18
MAPPED_BYTES = 2**22  # from here on, not copying the file is worth a system call
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    data: bytes | mmap.mmap
    path: Path | None = None  # a file that holds exactly `data`
    notes: tuple[str, ...] = ()

    @property
    def for_polars(self) -> Path | bytes:
        return self.path or self.data[:]


def open_source(given: str | os.PathLike[str]) -> Source:
    source = _read(given)
    if not len(source.data):
        raise DataError(f"{source.name} is empty. Export or download it again.")
    try:
        for magic, unpacker in _UNPACKERS.items():
            if re.match(magic, source.data[:8]):
                return _unpacked(source, unpacker(io.BytesIO(source.data)))
        return _unzipped(source) if source.data[:4] == b"PK\x03\x04" else source
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise damaged(source.name, error) from None


def damaged(name: str, error: BaseException) -> DataError:
    cause = str(error).strip().split("\n")[0][:120].rstrip(".")
    return DataError(f"{name} is damaged or cut short ({cause}). Export or download it again.")


def as_utf8(source: Source, encoding: str | None) -> Source:
    """The same text in UTF-8, with lines that end in a line feed."""
    if encoding is None:
        encoding = _encoding_of(source)
        if encoding != "utf_8":
            note = f"The text is read as {encoding.replace('_', '-')} (--encoding / encoding=)."
            source = replace(source, notes=(*source.notes, note))
    if encoding.lower().replace("-", "_") not in ("utf_8", "utf8"):
        try:
            source = Source(source.name, str(source.data, encoding).encode(), None, source.notes)
        except LookupError:
            raise DataError(
                f"There is no text encoding {encoding!r}. Try utf-8, cp1252, cp1251 or gbk."
            ) from None
        except UnicodeError as error:
            raise DataError(
                f"{source.name} is not {encoding} ({error}). Name another (--encoding / encoding=)."
            ) from None
    head = source.data[:BLOCK_BYTES]
    if 20 * len(head.translate(None, bytes(range(32, 256)) + b"\t\n\r\x1a\x1b")) > len(head):
        raise _not_text(source.name)
    if head.count(b"\r") > 2 * head.count(b"\n") or head.count(b"\r\r\n"):  # old Macs; csv.writer on Windows
        return Source(source.name, re.sub(rb"\r+\n|\r", b"\n", source.data[:]), None, source.notes)
    return source


def _encoding_of(source: Source) -> str:
    """Judged by the first block that is not ASCII, as ASCII says nothing."""
    codes = np.frombuffer(source.data, np.uint8)
    start = next(
        (i for i in range(0, len(codes), BLOCK_BYTES) if codes[i : i + BLOCK_BYTES].max() > 127), None
    )
    if start is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    end = source.data.find(b"\n", start + BLOCK_BYTES) % (len(codes) + 1)
    block = source.data[start : min(end + end % 2, start + 2**22)]  # whole characters, in UTF-16 too
    # Tables are full of signs and digits, which the default threshold takes for a wrong decoding.
    matches = from_bytes(block, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    if not matches:
        raise _not_text(source.name)
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _not_text(name: str) -> DataError:
    return DataError(
        f"{name} is binary, or text in an unusual encoding. Save it as CSV, xlsx or Parquet, "
        "or name the encoding (--encoding / encoding=)."
    )


def _read(given: str | os.PathLike[str]) -> Source:
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("Nothing is piped to standard input. Give a file's name instead of '-'.")
        return Source("standard input", sys.stdin.buffer.read())
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises for a name like ~$book.xlsx
    try:
        with path.open("rb") as file:
            if path.is_file() and path.stat().st_size >= MAPPED_BYTES:
                return Source(path.name, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.resolve())
            if path.is_char_device() and not file.isatty():
                raise DataError(f"{given} is a device. Give the name of a file.")
            return Source(path.name, file.read())
    except FileNotFoundError:
        if re.match(r"\w+://", str(given)):
            raise DataError(f"{given} is not a local file. Download it first.") from None
        beside = (other.name for other in path.parent.glob("*"))
        raise DataError(f"There is no file {given}.{did_you_mean(path.name, beside)}") from None
    except IsADirectoryError:
        raise DataError(f"{given} is a folder. Give the name of a file in it.") from None
    except OSError as error:
        raise DataError(f"Cannot read {str(given)[:200]}: {error.strerror}.") from None


def _unpacked(source: Source, stream: io.BufferedIOBase) -> Source:
    """Measured first and kept second, so that a bomb is refused in little memory."""
    size = 0
    while size <= unpacked_limit(len(source.data)) and (block := stream.read(BLOCK_BYTES)):
        size += len(block)
    check_expansion(len(source.data), size, source.name)
    stream.seek(0)
    return Source(source.name, stream.read())


def _unzipped(source: Source) -> Source:
    """A workbook stays as it is; any other archive must hold one file."""
    archive = zipfile.ZipFile(io.BytesIO(source.data))
    check_expansion(len(source.data), sum(member.file_size for member in archive.infolist()), source.name)
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if {"[Content_Types].xml", "content.xml"} & set(names):
        return source
    if len(names) != 1:
        raise DataError(
            f"{source.name} holds {len(names)} files ({listed(names, 5)}). Unpack it, and give one of them."
        )
    return Source(source.name, archive.read(names[0]))
