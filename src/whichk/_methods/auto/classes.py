"""Where categories are a table's substance: latent classes as a proposer, and what they say of any candidate."""

import math
from itertools import islice

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.latent_classes import Effort, Fit, Items, LatentClasses, Patterns
from whichk._methods.auto.graph import renumbered

_EFFORT = Effort(3, 2, 1, 12, 0.3, 0.5, 0.12, np.float32)
# The search ends after so many classes in a row that earn less than this share of their price in BIC.
_MOST_CLASSES, _PATIENCE, _PRICE_SHARE = 24, 2, 0.5
_LEAST_CLASS_ROWS = 3
_REACH = 12.0  # deviations; Chebyshev's bound leaves under 1% of any rows beyond
_LEADING = 2  # one column, or one and its near copy, make no clusters

FEATURES = (
    *(
        "gain",
        "bic",
        "bic_behind",
        "gain_share",
        "shortfall",
        "bend",
        "next_gain",
        "last_gain",
        "doubt",
        "kept",
    ),
    *("unexplained", "residual", "continuum", "collinearity"),
    *("weakest_distance", "weakest_rest", "mean_rest", "weakest_columns"),
    *("view_share", "view_items", "view_dependence", "view_second_axis", "view_axes", "view_repeats"),
)


class Classes:
    def __init__(self, items: Items, measured: Floats, rng: np.random.Generator) -> None:
        self.patterns = patterns = Patterns(items, items(measured), np.ones(len(measured)), _EFFORT)
        self.price = items.n_parameters / 2 * math.log(len(measured))
        self.fits: list[Fit] = []
        for fit in islice(patterns.fits(rng), _MOST_CLASSES):
            self.fits.append(fit)
            gains = np.diff([each.log_likelihood for each in self.fits])[-_PATIENCE:]
            if len(self.fits) > _PATIENCE + 1 and gains.max() < _PRICE_SHARE * self.price:
                break
        labellings = (fit.chances.argmax(axis=0)[patterns.pattern_of] for fit in self.fits)
        self.labellings = {
            k: labels
            for k, labels in enumerate(labellings, 1)
            if k == 1 or np.bincount(labels, minlength=k).min() >= _LEAST_CLASS_ROWS
        }

    @property
    def beat_one(self) -> bool:
        """By BIC; then the columns depend on one another."""
        whole = self.fits[0].log_likelihood
        return any(fit.log_likelihood - whole > more * self.price for more, fit in enumerate(self.fits))

    def labeller(self, labels: Ints) -> LatentClasses | None:
        """The model that gave this partition, if one did."""
        k = int(labels.max()) + 1
        if k not in self.labellings or len(np.unique(self.labellings[k] * k + labels)) > k:
            return None
        return LatentClasses(self.patterns.items, self.fits[k - 1].coefficients, False, _REACH)

    def measure(self, labellings: Ints) -> dict[str, Floats]:
        patterns, items, n = self.patterns, self.patterns.items, labellings.shape[1]
        ladder = np.maximum.accumulate([fit.log_likelihood for fit in self.fits])
        best_bic = patterns.bic(ladder, np.arange(1, len(ladder) + 1)).max()
        steps = np.r_[0, 0, np.diff(ladder), 0] + self.price / 10
        # Levels and numbers, scaled so that each free direction has a variance near 1.
        _, level_places, _, z_places, _ = items.parts(np.arange(len(patterns.means)))
        places = np.r_[level_places, z_places]
        roots = np.sqrt(np.r_[patterns.means[level_places] + 2 / n, np.ones(len(z_places))])
        owners = np.r_[
            np.arange(len(items.firsts)).repeat(items.sizes), len(items.firsts) + np.arange(len(z_places))
        ]
        firsts, across = np.flatnonzero(np.diff(owners, prepend=-1)), owners != owners[:, None]
        centred = ((patterns.statistics - patterns.means)[:, places] / roots).astype(np.float32)
        covariances = (centred.T * (patterns.weights / n).astype(np.float32)) @ centred
        free = np.add.reduceat(covariances.diagonal(), firsts)
        links, chance = covariances * across, (free.sum() ** 2 - free @ free) / n + 1e-9
        dependence, axes = np.vdot(links, links) + 1e-9, np.linalg.eigvalsh(links)[::-1]
        edge = 2 * math.sqrt(free.sum() / n) + free.sum() / n
        about = (
            len(items.firsts) / len(firsts),
            math.log(len(firsts)),
            math.log1p(max(axes[0], 0) / edge),
            max(axes[1:2].sum(), 0) / (axes[0] + 1e-9),
            math.log1p(np.count_nonzero(axes > edge)),
            math.log(n / len(patterns.weights)),
        )

        def of(labels: Ints) -> tuple[float, ...]:
            k, width = labels.max() + 1, len(patterns.weights)
            members = np.bincount(labels * width + patterns.pattern_of, minlength=k * width).reshape(k, width)
            if (own := self.labeller(labels)) is None:
                chances, _ = patterns.expected(patterns.totals(members / patterns.weights))
                chances, likelihood = patterns.expected(patterns.totals(chances))
            else:
                likelihood, _, chances = self.fits[k - 1]
            totals, rung = patterns.totals(chances), min(k, len(ladder))
            gain, sizes = likelihood - ladder[0], totals[:, 0] + 1e-3
            offsets = ((totals / sizes[:, None] - patterns.means)[:, places] / roots).astype(np.float32)
            spread = offsets * np.sqrt(sizes / n, dtype=np.float32)[:, None]
            between = spread.T @ spread * across
            left, strengths = links - between, np.linalg.eigvalsh(spread @ spread.T)
            # Bhattacharyya's distance between each two classes in each column, less what chance gives.
            halves = np.sqrt(
                (totals[:, level_places] + 0.1 * patterns.means[level_places]) / (sizes[:, None] + 0.1)
            )
            one, other = np.triu_indices(k, 1)
            scaled = np.c_[halves / math.sqrt(2), offsets[:, len(level_places) :] / math.sqrt(8 * 0.7)]
            distances = np.add.reduceat(np.square(scaled[one] - scaled[other]), firsts, axis=1)
            distances = np.sort(distances - np.outer(1 / sizes[one] + 1 / sizes[other], free) / 8, axis=1)
            whole, rest = distances.sum(axis=1), np.full((k, k), np.inf)
            rest[one, other] = rest[other, one] = distances[:, :-_LEADING].sum(axis=1)
            weakest = np.maximum(distances[whole.argmin()], 0) + 1e-6 if k > 1 else np.ones(1)
            return (
                math.asinh(5 * gain / n),
                math.asinh((gain - (k - 1) * self.price) / 4),
                math.asinh((patterns.bic(likelihood, k) - best_bic) / self.price),
                gain / (ladder[-1] - ladder[0] + self.price),
                math.asinh(3 * (ladder[rung - 1] - likelihood) / steps[rung]),
                math.log(steps[rung] / steps[rung + 1]) * (1 < k < len(ladder)),
                math.log(steps[rung + 1] / self.price),
                math.log(steps[rung] / self.price),
                math.asinh(30 * (1 - np.square(chances).sum(axis=0) @ patterns.weights / n)),
                1.0 if own else np.vdot(members, chances) / n,
                np.vdot(left, left) / dependence,
                math.log(np.vdot(left, left) / chance + 0.1),
                math.asinh(10 * np.vdot(left, between) / (np.vdot(between, between) + 1e-9)),
                strengths[-1] / (strengths.sum() + 1e-9) * (k > 2),
                *(
                    np.arcsinh([5 * whole.min(), 5 * rest.min(), 5 * rest.min(axis=1).mean()])
                    if k > 1
                    else (0, 0, 0)
                ),
                math.log(weakest.sum() ** 2 / (weakest @ weakest)),
                *about,
            )

        return dict(zip(FEATURES, np.array([of(renumbered(labels)) for labels in labellings]).T, strict=True))
