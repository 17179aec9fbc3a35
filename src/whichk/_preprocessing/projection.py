"""The frozen steps from a wide matrix to the few columns that are clustered."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whichk._arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Projection:
    """Takes a block of a sparse matrix to a few dense columns."""

    columns: Ints  # the matrix's columns that count
    basis: Floats  # those columns × dense columns

    def __call__(self, block: Any) -> Any:
        return (block if block.shape[1] == len(self.columns) else block[:, self.columns]) @ self.basis

    @classmethod
    def exact(cls, n_columns: int) -> "Projection":
        return cls(np.arange(n_columns), np.eye(n_columns))
