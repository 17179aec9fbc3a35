"""The components of a Gaussian mixture, and their estimates from weighted moments.

The likelihood of a mixture has no upper bound: a component can shrink onto a few rows, a repeated row or one
level of a column. Three guards prevent that, and leave a sound fit at its plain maximum.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, kernel_form
from whichk._cluster.partition import assign_by_memberships
from whichk._decision import Assignment
from whichk._kernels import mixture as kernels

Shape = Literal["spherical", "diagonal", "shared", "full"]

# So few distinct rows are the clusters themselves, not readings on a grid.
_FEWEST_ON_A_GRID = 5
# A column that the others explain but for this share is their combination. Float32 data leave about 1e-14.
_COLLINEAR = 1e-10
# A variance under this share of the pooled one has collapsed (a thousandth of the spread).
_COLLAPSED = 1e-6
# A grid whose floor is above this share of the pooled variance is coarse enough to stop a collapse itself.
_COARSE = 1e-2
# Distinct rows that a component needs for a variance of its own, and twice the columns more for correlations.
_FEWEST_ROWS = 4
_NO_MIXERS = np.empty((0, 0, 0))
_TINY = 1e-300


def variance_floors(distinct: Floats) -> Floats:
    """The least variance of each column; infinite for one that is constant or a combination of others.

    At h²/2π, for values h apart, a component's peak density is that of putting all its weight on one value.
    """
    n, d = distinct.shape
    ranked = np.sort(distinct.T, axis=1)
    gaps = np.diff(ranked, axis=1, append=ranked[:, -1:])
    gaps[gaps <= 8 * np.finfo(float).eps * np.abs(ranked)] = np.inf
    gaps.sort(axis=1)
    steps = gaps[np.arange(d), np.isfinite(gaps).sum(axis=1) // 4]
    floors: Floats = np.square(steps) / (2 * math.pi) * (1.0 if n >= _FEWEST_ON_A_GRID else _COLLAPSED)
    if n > d + 1:
        # Each row counts alike, or one far row would make all columns look collinear.
        offsets = distinct - distinct[np.abs(distinct - ranked[:, n // 2]).sum(axis=1).argmin()]
        offsets /= np.maximum(np.abs(offsets).sum(axis=1, keepdims=True), _TINY)
        products = offsets.T @ offsets
        least = np.maximum(_COLLINEAR * products.diagonal(), _TINY)
        floors[kernels.decorrelate(products[None], least)[1][0] < least] = np.inf
    return floors


class Moments(NamedTuple):
    """As `add_moments` fills them, about the means that it was given."""

    counts: Floats
    sizes: Floats
    sums: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, rows: Floats, weights: Floats, memberships: Floats, means: Floats, shape: Shape) -> "Moments":
        k, d = means.shape
        n_products = {"full": k, "shared": 1}.get(shape, 0)
        moments = cls(*map(np.zeros, [k, k, (k, d), (k, d), (n_products, d, d)]))
        kernels.add_moments(rows, weights, memberships, means, *moments)
        return moments


@dataclass(frozen=True, eq=False)
class Gaussians:
    shape: Shape
    means: Floats
    mixers: Floats  # one for each component if "full", one in all if "shared", else none
    precisions: Floats  # of the mixed columns; 0 for a column that is left out
    log_peaks: Floats  # of each component's share times its density
    # These two serve fitting alone, and stay so from step to step, or the collapse would start again.
    borrowed: Bools | bool = False  # which variances are the pooled ones
    scant: Bools | bool = False  # which components have had too few rows for any spread of their own

    @classmethod
    def estimate(
        cls, shape: Shape, moments: Moments, about: Floats, floors: Floats, before: "Gaussians | None" = None
    ) -> "Gaussians":
        used, sizes = np.isfinite(floors), np.maximum(moments.sizes, _TINY)
        shares, shifts = sizes / sizes.sum(), moments.sums / sizes[:, None]
        mixers, variances = _spreads(shape, moments, sizes, shifts, floors)
        own, pooled = variances[:-1], variances[-1]
        scant = moments.counts < _FEWEST_ROWS + (2 * used.sum() if shape == "full" else 0)
        borrowed = (own < np.maximum(floors, _COLLAPSED * pooled)) & (floors < _COARSE * pooled)
        if before is not None:
            scant, borrowed = scant | before.scant, borrowed | before.borrowed
        precisions = 1 / np.maximum(np.where(borrowed | scant[:, None], pooled, own), floors)
        if shape == "full":
            mixers, pooled_mixer = mixers[:-1], mixers[-1]
            mixers[scant] = pooled_mixer
        log_peaks = np.log(shares) + np.log(precisions[:, used] / (2 * math.pi)).sum(axis=1) / 2
        return cls(shape, about + shifts, mixers, precisions, log_peaks, borrowed, scant)

    @property
    def n_parameters(self) -> int:
        k, d = len(self.means), int(np.count_nonzero(self.precisions[0]))
        triangle = d * (d + 1) // 2
        spreads = {"spherical": k, "diagonal": k * d, "shared": triangle, "full": k * triangle}
        return k - 1 + k * d + spreads[self.shape]

    def expect(self, rows: Floats) -> tuple[Floats, Floats]:
        """The memberships, components × rows, and each row's log density."""
        means, mixers, memberships = self.means, self.mixers, np.empty((len(self.means), len(rows)))
        if self.shape == "shared":
            rows, means, mixers = (
                (rows - means[0]) @ mixers[0].T,
                (means - means[0]) @ mixers[0].T,
                _NO_MIXERS,
            )
        return memberships, kernels.expect(rows, means, mixers, self.precisions, self.log_peaks, memberships)

    def __call__(self, values: Floats) -> Assignment:
        return assign_by_memberships(self.expect(kernel_form(values))[0].T)


def _spreads(
    shape: Shape, moments: Moments, sizes: Floats, shifts: Floats, floors: Floats
) -> tuple[Floats, Floats]:
    """The mixers and variances of each component and, last, of all of them pooled."""
    if shape == "shared":
        pooled = (moments.products.sum(axis=0) - moments.sums.T @ shifts) / sizes.sum()
        mixers, variances = kernels.decorrelate(pooled[None], floors)
        return mixers, variances.repeat(len(sizes) + 1, axis=0)
    if shape == "full":
        scatter = moments.products - moments.sums[:, :, None] * shifts[:, None, :]
        return kernels.decorrelate(_with_pooled(scatter, sizes[:, None, None]), floors)
    variances = _with_pooled(moments.squares - moments.sums * shifts, sizes[:, None])
    if shape == "spherical":
        variances[:] = variances[:, np.isfinite(floors)].mean(axis=1, keepdims=True)
    return _NO_MIXERS, variances


def _with_pooled(scatter: Floats, sizes: Floats) -> Floats:
    return np.concatenate((scatter / sizes, scatter.sum(axis=0, keepdims=True) / sizes.sum()))
