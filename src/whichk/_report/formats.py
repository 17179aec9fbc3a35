"""Which kinds of picture file can be written. It loads nothing heavy, so can be asked before any work."""

import os
from pathlib import Path

from whichk._errors import DataError

PLOT_FORMATS = ("png", "svg", "pdf")


def plot_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in PLOT_FORMATS:
        raise DataError(f"Cannot draw {path}: its name must end in .png, .svg or .pdf.")
    return suffix
