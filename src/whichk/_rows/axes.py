"""The directions in which centred rows vary most."""

import numpy as np

from whichk._arrays import Floats

# An axis with less than this share of the first axis's variance is the rounding error of a constant or
# collinear column. Float32 data leave about 1e-14.
EMPTY_AXIS = 1e-12
# As usual in a randomised range finder (Halko, Martinsson and Tropp 2011).
_POWER_STEPS = 3


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """The leading variances, and their axes as columns."""
    n, d = centred.shape
    if d <= max(n, most):
        sums, axes = np.linalg.eigh(centred.T @ centred)
        sums, axes = sums[::-1][:most], axes[:, ::-1][:, :most]
    else:
        sums, scores = np.linalg.eigh(centred @ centred.T)
        kept = np.flatnonzero(sums >= EMPTY_AXIS * sums[-1])[::-1][:most]
        sums, axes = sums[kept], centred.T @ (scores[:, kept] / np.sqrt(sums[kept] + 1e-300))
    return np.maximum(sums, 0) / n, np.ascontiguousarray(axes)


def leading_space(centred: Floats, width: int) -> Floats:
    """Orthonormal columns that nearly span the first `width` axes, at a cost that is linear in the columns."""
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], width)).astype(centred.dtype)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return basis
