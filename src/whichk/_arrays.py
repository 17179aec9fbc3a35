"""The forms of array that cross module borders. Kernels compile again for any other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def kernel_form(values: object) -> Floats:
    """Float64, C-ordered and writable, copied only where it is not so already."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.carray:
        return values  # `require` takes longer than a small kernel to find this out
    return np.require(np.asarray(values), np.float64, ["C", "W", "A"])


def no_rows() -> Ints:
    return np.empty(0, np.int64)
