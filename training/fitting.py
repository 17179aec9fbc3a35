"""Fits the networks by AdamW, in plain NumPy."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from whichk._arrays import Bools, Floats, Ints, Singles
from whichk._methods.auto.graph import BORDER_FEATURES, CONTEXT
from whichk._methods.auto.network import Network

# Standardised inputs, and the loss's derivative by the outputs, given those.
Batch = tuple[Singles, Callable[[Singles], Singles]]

_CLIPPED_SHARE = 2e-4
_BORDER_UNITS, _BORDER_BATCH, _BORDER_EPOCHS = (96, 48), 512, 8
_RANKER_UNITS, _RANKER_BATCH, _RANKER_EPOCHS, _RANKERS = (96, 48), 16, 10, 5
_DROPOUT, _TABLE_BLUR = 0.2, 0.5
_TEMPERATURES = (1.0, 0.7, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5)
# Even noise of these widths, in deviations. Facts about a whole view would otherwise tell which real set it is.
_BLUR, _CONTEXT_BLUR = 0.1, 2.0
# A candidate counts as good by exp(-shortfall / this), where its worth is its agreement plus a bonus for its k.
_TOLERANCE, _RIGHT_K_BONUS, _K_ERROR_PRICE = 0.07, 0.35, 0.08
# The share of the target that goes to all good candidates, and not to those that the ranker already prefers.
_EVEN_SHARE = 0.3


class Borders(NamedTuple):
    features: Singles
    are_real: Bools  # the two groups belong to different clusters
    weights: Singles  # for each of the network's outputs


class Ranking(NamedTuple):
    """One table's candidates."""

    features: Singles
    ks: Ints
    agreements: Floats  # with the truth
    accepted: tuple[int, ...]

    @property
    def goodness(self) -> Singles:
        errors = abs(np.log(self.ks[:, None] / np.array(self.accepted))).min(axis=1)
        worth = self.agreements + _RIGHT_K_BONUS * (errors == 0) - _K_ERROR_PRICE * np.minimum(errors, 2)
        return np.exp((worth - worth.max()) / _TOLERANCE).astype(np.float32)

    @property
    def weight(self) -> float:
        """A table whose classes no candidate finds has little to teach."""
        return float(
            np.clip(2.5 * self.agreements[np.isin(self.ks, self.accepted)].max(initial=0) - 0.75, 0.05, 1)
        )


class _Inputs(NamedTuple):
    lows: Singles
    highs: Singles
    means: Singles
    spreads: Singles

    @classmethod
    def of(cls, features: Singles) -> "_Inputs":
        some = features[:: 1 + len(features) // 200_000].astype(np.float32)
        lows, highs = np.quantile(some, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=0).astype(np.float32)
        some = np.clip(some, lows, highs)
        return cls(lows, highs, some.mean(axis=0), some.std(axis=0) + np.float32(1e-3))

    def __call__(self, features: Singles) -> Singles:
        return (np.clip(features, self.lows, self.highs) - self.means) / self.spreads

    def network(self, members: Sequence[list[Singles]]) -> Network:
        """With the standardising folded into the first layer."""
        first, first_biases, *others = (np.array(layer) for layer in zip(*members, strict=True))
        first = first / self.spreads[:, None]
        return Network(self.lows, self.highs, first, first_biases - self.means[None] @ first, *others)


def fit_border(borders: Borders, rng: Generator) -> Network:
    inputs = _Inputs.of(borders.features)
    features, truths = inputs(borders.features), borders.are_real.astype(np.float32)[:, None]
    weights = borders.weights / borders.weights.mean() / _BORDER_BATCH
    blur = np.where(np.isin(BORDER_FEATURES, CONTEXT), _CONTEXT_BLUR, _BLUR).astype(np.float32)

    def batch(rows: Ints) -> Batch:
        noisy = features[rows] + blur * (rng.random((len(rows), len(blur)), np.float32) - 0.5)
        return noisy, lambda odds: weights[rows] * (0.5 + np.tanh(odds / 2) / 2 - truths[rows])

    batches = _batches(len(features), _BORDER_BATCH, _BORDER_EPOCHS, rng)
    return inputs.network([_descend((features.shape[1], *_BORDER_UNITS, 2), batches, batch, 4e-3, 0.2, rng)])


def fit_ranker(
    rankings: Sequence[Ranking], names: Sequence[str], rng: Generator, members: int = _RANKERS
) -> Network:
    """Listwise: it learns to give the good candidates of a table its probability, whichever of them it likes."""
    inputs = _Inputs.of(np.concatenate([each.features for each in rankings]))
    features, goodness = [inputs(each.features) for each in rankings], [each.goodness for each in rankings]
    weights = np.array([each.weight / _RANKER_BATCH for each in rankings], np.float32)

    blur = np.float32(_TABLE_BLUR) * np.array([name.startswith(("view_", "columns_")) for name in names])

    def batch(tables: Ints) -> Batch:
        counts = np.array([len(features[table]) for table in tables])
        firsts, good = counts.cumsum() - counts, np.concatenate([goodness[table] for table in tables])
        kept = (rng.random((len(tables), features[0].shape[1]), np.float32) > _DROPOUT) / np.float32(
            1 - _DROPOUT
        )

        shifts = blur * rng.standard_normal(kept.shape, np.float32)

        def shares(values: Singles) -> Singles:
            return values / np.add.reduceat(values, firsts).repeat(counts)

        def slopes(outputs: Singles) -> Singles:
            scores = outputs[:, 0]
            chances = shares(
                np.exp(np.maximum(scores - np.maximum.reduceat(scores, firsts).repeat(counts), -30))
            )
            targets = (1 - _EVEN_SHARE) * shares(chances * good) + _EVEN_SHARE * shares(good)
            return ((chances - targets) * weights[tables].repeat(counts))[:, None]

        return np.concatenate([(features[t] + shifts[i]) * kept[i] for i, t in enumerate(tables)]), slopes

    units = (features[0].shape[1], *_RANKER_UNITS, 1)
    return inputs.network(
        [
            _descend(
                units, _batches(len(features), _RANKER_BATCH, _RANKER_EPOCHS, rng), batch, 3e-3, 0.3, rng
            )
            for _ in range(members)
        ]
    )


def best_temperature(unseen: Sequence[tuple[Network, Ranking]]) -> float:
    """What to divide the scores by, so that the likeliest k's probability is as often right as it says."""
    scored = [(ranker(each.features)[:, 0], each) for ranker, each in unseen]

    def brier_score(temperature: float) -> float:
        errors = []
        for scores, each in scored:
            chances = np.bincount(each.ks, np.exp((scores - scores.max()) / temperature))
            errors.append(
                each.weight * (chances.max() / chances.sum() - (chances.argmax() in each.accepted)) ** 2
            )
        return sum(errors)

    return min(_TEMPERATURES, key=brier_score)


def _batches(count: int, size: int, epochs: int, rng: Generator) -> Ints:
    order = np.concatenate([rng.permutation(count) for _ in range(epochs)])
    return order[: len(order) // size * size].reshape(-1, size)


def _descend(
    units: tuple[int, ...],
    batches: Ints,
    batch: Callable[[Ints], Batch],
    rate: float,
    decay: float,
    rng: Generator,
) -> list[Singles]:
    layers: list[Singles] = []
    for fan_in, fan_out in pairwise(units):
        layers += [rng.normal(0, 0.8 / np.sqrt(fan_in), (fan_in, fan_out)), np.zeros((1, fan_out))]
    layers = [layer.astype(np.float32) for layer in layers]
    momenta, squares = [0 * layer for layer in layers], [0 * layer for layer in layers]
    for step, chosen in enumerate(batches, start=1):
        pace = np.float32(rate * min(step / 100, 1) * (1 + np.cos(np.pi * step / len(batches))) / 2)
        gradients = reversed(list(_gradients(layers, *batch(chosen))))
        for layer, momentum, square, gradient in zip(layers, momenta, squares, gradients, strict=True):
            momentum += 0.1 * (gradient - momentum)
            square += 0.01 * (gradient * gradient + 1e-16 - square)
            layer -= pace * (momentum / np.sqrt(square) + decay * layer)
    return layers


def _gradients(
    layers: list[Singles], inputs: Singles, slopes: Callable[[Singles], Singles]
) -> Iterator[Singles]:
    """Of the layers, from the last back."""
    levels = [inputs]
    for matrix, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        levels.append(np.maximum(levels[-1] @ matrix + biases, 0))
    errors = slopes(levels[-1] @ layers[-2] + layers[-1])
    errors[abs(errors) < 1e-12] = 0  # subnormal numbers are slow
    for level, matrix in zip(reversed(levels), layers[-2::-2], strict=True):
        yield errors.sum(axis=0, keepdims=True)
        yield level.T @ errors
        if level is not inputs:
            errors = errors @ matrix.T * (level > 0)
