"""Finds a few short rules that label rows nearly as the clusters do, with scikit-learn's decision tree."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from whichk._arrays import Bools, Floats, Ints

GOOD_FIDELITY = 0.85
_DEPTHS = (3, 4, 5, 6)  # a deeper tree is tried only while the last falls short
_LEAST_GAIN = 0.005  # of all rows, that a further rule must put right
_SMALL_CLUSTER = 4  # one that has no rule costs as much as so many rules
_SINGLE_LEVELS = 12  # the commonest of a category's levels are tried one by one
_ROUNDING_ROWS = 0.01  # of a split's rows may change sides, each way, for the sake of a round threshold


class Condition(NamedTuple):
    """On one column: from `low` to under `high` or, if they are given, being among some categories."""

    low: float = -math.inf
    high: float = math.inf
    among: frozenset[int] | None = None
    gaps: bool = True  # whether a gap meets it

    def __and__(self, other: "Condition") -> "Condition":
        sets = [own for own in (self.among, other.among) if own is not None]
        among = frozenset.intersection(*sets) if sets else None
        return Condition(
            max(self.low, other.low), min(self.high, other.high), among, self.gaps and other.gaps
        )

    def holds(self, values: Floats) -> Bools:
        is_in = (
            (values >= self.low) & (values < self.high)
            if self.among is None
            else np.isin(values, [*self.among])
        )
        return is_in | (np.isnan(values) & self.gaps)


class Rule(NamedTuple):
    label: int
    conditions: dict[int, Condition]  # by column
    rows: int  # that it was found on,
    right: int  # and those that have its label


def applied(rules: list[Rule], values: Floats) -> Ints:
    """Each row meets exactly one rule."""
    labels = np.empty(len(values), np.int64)
    for rule in rules:
        met = [condition.holds(values[:, column]) for column, condition in rule.conditions.items()]
        labels[np.all(met, axis=0) if met else slice(None)] = rule.label
    return labels


def find_rules(
    values: Floats, n_levels: list[int], labels: Ints, held_out: Bools
) -> tuple[list[Rule], float]:
    """With their fidelity on the held-out rows. A column with levels holds their codes; NaN is a gap."""
    from sklearn.tree import DecisionTreeClassifier

    search, best = _Search(values[~held_out], n_levels, labels[~held_out]), (list[Rule](), -1.0)
    for depth in _DEPTHS:
        trees = (
            DecisionTreeClassifier(criterion=criterion, max_depth=depth, class_weight=weight, random_state=0)
            for criterion, weight in product(("gini", "entropy"), (None, "balanced"))
        )
        rules = max(
            (search.rules(tree.fit(search.inputs, search.labels).tree_) for tree in trees), key=search.worth
        )
        fidelity = float(np.mean(applied(rules, values[held_out]) == labels[held_out]))
        if fidelity > best[1] + len(rules) * _LEAST_GAIN / 2 or fidelity >= GOOD_FIDELITY:
            best = rules, fidelity
        if fidelity >= GOOD_FIDELITY:
            break
    return best


class _Search:
    """The tree sees ranks, which its single precision cannot spoil, and a yes or no for each set of categories."""

    def __init__(self, values: Floats, n_levels: list[int], labels: Ints) -> None:
        self.values, self.n_levels, self.labels = values, n_levels, labels
        self.questions = [(j, among) for j, count in enumerate(n_levels) for among in self._sets(j, count)]
        inputs = [
            np.unique(values[:, j], return_inverse=True)[1]
            if among is None
            else np.isin(values[:, j], [*among])
            for j, among in self.questions
        ]
        is_gap = np.isnan(values[:, [j for j, _ in self.questions]])
        self.inputs = np.where(is_gap, np.nan, np.column_stack(inputs))

    def _sets(self, column: int, n_levels: int) -> Iterator[frozenset[int] | None]:
        """Each category by itself, and those in which a cluster is over-represented."""
        if not n_levels:
            yield None
            return
        counts, known = np.zeros((self.labels.max() + 2, n_levels)), ~np.isnan(self.values[:, column])
        np.add.at(counts, (self.labels[known], self.values[known, column].astype(int)), 1)
        leans = counts * counts.sum() > np.outer(counts.sum(axis=1), counts.sum(axis=0))
        commonest = np.argsort(-counts.sum(axis=0), kind="stable")[:_SINGLE_LEVELS, None]
        yield from dict.fromkeys(frozenset(own.tolist()) for own in (*commonest, *map(np.flatnonzero, leans)))

    def worth(self, rules: list[Rule]) -> float:
        clusters = len({rule.label for rule in rules if rule.label >= 0})
        right = sum(rule.right for rule in rules) / len(self.labels)
        return right + _LEAST_GAIN * (_SMALL_CLUSTER * clusters - len(rules))

    def rules(
        self, tree: Any, node: int = 0, rows: Ints | None = None, path: dict[int, Condition] | None = None
    ) -> list[Rule]:
        """Those below a node, with round thresholds, and without the splits that gain too little."""
        rows, path = np.arange(len(self.labels)) if rows is None else rows, path or {}
        counts = np.bincount(self.labels[rows] + 1)
        leaf = [Rule(int(counts.argmax()) - 1, path, len(rows), int(counts.max()))]
        if tree.children_left[node] < 0:
            return leaf
        (column, among), gaps_left = self.questions[tree.feature[node]], bool(tree.missing_go_to_left[node])
        own = self.values[rows, column]
        if among is not None and tree.threshold[node] < 1:
            others = frozenset(range(self.n_levels[column])) - among
            left, right = Condition(among=others, gaps=gaps_left), Condition(among=among, gaps=not gaps_left)
        else:
            cut = _round_cut(
                np.sort(own[~np.isnan(own)]),
                np.sum(self.inputs[rows, tree.feature[node]] <= tree.threshold[node]),
            )
            left, right = Condition(high=cut, gaps=gaps_left), Condition(low=cut, gaps=not gaps_left)
        goes_left, found = left.holds(own), []
        if goes_left.all() or not goes_left.any():
            return leaf
        for child, side, condition in (
            (tree.children_left, goes_left, left),
            (tree.children_right, ~goes_left, right),
        ):
            found += self.rules(
                tree, child[node], rows[side], path | {column: path.get(column, Condition()) & condition}
            )
        # A cluster counts only where these rows are most of it.
        sizes = np.bincount(self.labels + 1)
        gained = {r.label for r in found if r.label >= 0 and 2 * r.right > sizes[r.label + 1]} - {
            leaf[0].label
        }
        gain = (sum(rule.right for rule in found) - leaf[0].right) / len(self.labels)
        return found if gain > _LEAST_GAIN * (len(found) - 1 - _SMALL_CLUSTER * len(gained)) else leaf


def _round_cut(ordered: Floats, n_below: int) -> float:
    """The roundest number that has about so many of these values below it."""
    if n_below in (0, len(ordered)):  # the split is between gaps and values
        return math.inf if n_below else -math.inf
    slack = min(int(_ROUNDING_ROWS * len(ordered)), n_below // 4, (len(ordered) - n_below) // 4)
    low, high = float(ordered[n_below - 1 - slack]), float(ordered[n_below + slack])
    middle, top = ordered[n_below - 1 : n_below + 1].mean(), math.ceil(math.log10(max(abs(low), abs(high))))
    for power, step in product(range(top, top - 17, -1), (5, 1)):
        unit = float(f"{step}e{power}")
        for multiple in sorted(
            range(math.floor(middle / unit), math.floor(middle / unit) + 2),
            key=lambda m: abs(m * unit - middle),
        ):
            cut = float(f"{multiple * step}e{power}")
            if low < cut <= high and abs(np.searchsorted(ordered, cut) - n_below) <= slack:
                return cut
    return float(ordered[n_below])
