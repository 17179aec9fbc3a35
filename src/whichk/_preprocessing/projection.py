"""The frozen steps from a wide matrix to the few columns that are clustered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._io.chunk import piece_rows, spans
from whichk._threads import parallel_map


@dataclass(frozen=True, eq=False)
class Projection:
    columns: Ints  # the matrix's columns that count
    basis: Floats | None = None  # those columns × directions; None leaves them as they are
    depth: float = 0.0  # rows of counts are scaled to this total, and logged; 0 for any other values
    # What new rows must match:
    names: tuple[str, ...] = ()  # of all the matrix's columns
    place: str = ""  # in AnnData, such as "X" or "obsm/X_pca"
    whole: bool = False  # whether it held only whole numbers

    def __call__(self, rows: Any) -> Floats:
        return np.concatenate(in_blocks(self._of_block, rows))

    def selected(self, block: Any) -> Any:
        """The columns that count, normalised; sparse if the block is."""
        is_all = block.shape[1] == len(self.columns)
        return normalised(block if is_all else block[:, self.columns], self.depth, block)

    def _of_block(self, block: Any) -> Floats:
        values = self.selected(block)
        values = values if self.basis is None else values @ self.basis
        dense: Floats = values.toarray() if hasattr(values, "nnz") else values
        if self.depth:
            dense[row_totals(block) == 0] = np.nan  # nothing was measured
        return dense


def normalised(part: Any, depth: float, whole: Any) -> Any:
    """A copy of some columns of the `whole` rows. Counts are scaled to one depth, and logged."""
    part = part.astype(np.float64)
    if depth:
        totals, is_sparse = row_totals(whole), hasattr(part, "nnz")
        factors, cells = depth / np.where(totals > 0, totals, 1), part.data if is_sparse else part
        cells *= np.repeat(factors, np.diff(part.indptr)) if is_sparse else factors[:, None]
        np.log1p(np.maximum(cells, 0, out=cells), out=cells)
    return part


def row_totals(block: Any) -> Floats:
    known = {} if hasattr(block, "nnz") else {"where": ~np.isnan(block), "dtype": np.float64}
    return np.asarray(block.sum(axis=1, **known), np.float64)


def in_blocks(task: Callable[[Any], Any], matrix: Any) -> list[Any]:
    """`task` of runs of rows that hold about the same number of values, dense or sparse."""
    n_rows = matrix.shape[0]
    runs = spans(n_rows, piece_rows(matrix.size // max(n_rows, 1)))
    return parallel_map(lambda run: task(matrix[run.start : run.stop]), runs)
