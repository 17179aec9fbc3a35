"""The probability of each candidate and of each k, pooled over fresh draws while the answer is in doubt."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._cluster.partition import contingency
from whichk._methods.auto.candidates import Candidates, candidates_of
from whichk._methods.auto.measure import agreements
from whichk._methods.auto.network import Networks
from whichk._methods.auto.views import Scene, Viewed
from whichk._seeds import Seeds

# Draws are pooled until the likeliest k's leads add up to this (as in Wald's sequential test), up to so many, or
# so many rows in all.
_SAFE_LEAD, _MOST_DRAWS, _DRAWN_ROWS = 0.6, 16, 2800
# A candidate that agrees with the other likely ones is likelier: its log odds gain this times its mean agreement
# with so many, or with as many as have so many clusters in all.
_AGREEMENT_WEIGHT, _RIVALS, _RIVAL_CLUSTERS = 4.0, 24, 500
# The log odds by which k = 1 is favoured beyond its share of the training tables: clusters in noise mislead most.
# Of tables of categories that depend on one another, the simulator makes a quarter one group, and this a tenth.
_ONE_GROUP_ODDS, _ONE_CLASS_ODDS = 0.5, -1.0
# However sure the ranker is, there is as much doubt as two more rows might raise (Laplace's rule of succession).
UNSEEN_ROWS = 2
_SAME = 0.998  # two partitions that share this much of the rows are one
# Two levels differ in k by this factor, and nest in this share of the rows.
_LEVEL_STEP, _NESTED = 1.5, 0.95
# The other one is this likely; or the coarser one's borders are so many times as wide, and the finer one's weakest
# has these log odds.
_LEVEL_PROBABILITY, _WIDER, _SURE_ODDS = 0.15, 1.5, 3.0


@dataclass(frozen=True, eq=False)
class Ranking:
    candidates: Candidates
    probabilities: Floats
    mean_agreements: Floats  # with the likeliest; 0 for the unlikely

    @classmethod
    def of(cls, candidates: Candidates, probabilities: Floats) -> "Ranking":
        ks, mean_agreements = candidates.ks, np.zeros(len(probabilities))
        likeliest = np.argsort(-probabilities, kind="stable")
        rivals = likeliest[ks[likeliest] > 1][:_RIVALS]
        rivals = rivals[: max(2, np.count_nonzero(ks[rivals].cumsum() <= _RIVAL_CLUSTERS))]
        if len(rivals):
            weights = np.sqrt(probabilities[rivals]) + 1e-100
            mean_agreements[rivals] = agreements(candidates.labellings[rivals]) @ weights / weights.sum()
            # Whether there are clusters at all is left as it was.
            raised = probabilities[rivals] * np.exp(_AGREEMENT_WEIGHT * mean_agreements[rivals]) + 1e-300
            probabilities = probabilities.copy()
            probabilities[rivals] = raised * probabilities[rivals].sum() / raised.sum()
        return cls(candidates, probabilities, mean_agreements)

    @cached_property
    def of_k(self) -> dict[int, float]:
        """The likeliest k first."""
        ks, n = self.candidates.ks, self.candidates.labellings.shape[1]
        totals = np.bincount(ks, n * self.probabilities, 3)
        doubt = np.bincount(np.r_[1, 2, ks]) / np.maximum(np.arange(len(totals)), 1)
        doubt[totals.argmax()] = 0
        totals = (totals + UNSEEN_ROWS * doubt / doubt.sum()) / (n + UNSEEN_ROWS)
        return {int(k): float(totals[k]) for k in np.argsort(-totals, kind="stable") if totals[k]}

    def partition(self, k: int) -> tuple[Viewed, Ints]:
        best = self.best_at(k)
        return self.candidates.views[best], self.candidates.labellings[best].copy()

    def likeliest_at(self, k: int) -> int:
        return int(np.where(self.candidates.ks == k, self.mean_agreements + self.probabilities, -1).argmax())

    def best_at(self, k: int) -> int:
        """The likeliest, in the plainest of the views that show it."""
        labellings, views, _ = self.candidates
        best = self.likeliest_at(k)

        def merit(each: int) -> tuple[bool, ...]:
            one, other, view = labellings[best], labellings[each], views[each].view
            is_same = min(_nesting(one, other), _nesting(other, one)) >= _SAME
            # A log would stretch a cluster's lower tail, and make outliers of it.
            return is_same, view.scaling.log_units is None, view.kind == "plain", each == best

        return int(max(np.flatnonzero(self.candidates.ks == k).tolist(), key=merit))

    def levels(self) -> tuple[int, ...]:
        """The likeliest k and another whose clusters nest with its own, the lower first; or none."""
        (k, _), *others = self.of_k.items()
        labellings, _, features = self.candidates
        widenings: dict[tuple[int, ...], float] = {}
        for other, probability in others:
            low, high = sorted((k, other))
            if low == 1 or high < _LEVEL_STEP * low or not {low, high} <= set(self.candidates.ks.tolist()):
                continue
            coarse, fine = self.likeliest_at(low), self.likeliest_at(high)
            widening = features["weakest_separation"][coarse] - features["mean_separation"][fine]
            is_sure = widening > math.log(_WIDER) and (
                other < k or features["clean_weakest_odds"][fine] > _SURE_ODDS
            )
            is_likely = probability >= _LEVEL_PROBABILITY
            if (is_sure or is_likely) and _nesting(labellings[fine], labellings[coarse]) >= _NESTED:
                if is_likely:
                    return low, high
                widenings[low, high] = widening
        # Merging two of the groups leaves borders that are as wide, so the last level with such borders counts.
        least = max(widenings.values(), default=0) - math.log(_WIDER)
        return max((pair for pair, widening in widenings.items() if widening >= least), default=())


def _nesting(fine: Ints, coarse: Ints) -> float:
    """The share of the rows whose coarse cluster is the commonest in their fine one."""
    return float(contingency(fine, coarse).max(axis=1).sum() / len(fine))


def rank(scene: Scene, networks: Networks, seeds: Seeds) -> Ranking:
    draws: list[Candidates] = []
    chances: list[Floats] = []
    one_group_odds = _ONE_CLASS_ODDS if scene.classes and scene.classes.beat_one else _ONE_GROUP_ODDS
    while True:
        draws.append(candidates_of(scene, networks.border, seeds.child(len(draws))))
        scores = networks.ranker(draws[-1].table)[:, 0] + one_group_odds * (draws[-1].ks == 1)
        chances.append(np.exp(scores - np.logaddexp.reduce(scores)))
        ranking = Ranking.of(Candidates.joined(draws), np.concatenate(chances) / len(draws))
        first, second, *_ = *ranking.of_k.values(), 0.0
        is_last = len(draws) >= min(_MOST_DRAWS, _DRAWN_ROWS // len(scene.rows))
        if is_last or (first - second) * len(draws) >= _SAFE_LEAD:
            return ranking
