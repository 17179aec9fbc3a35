"""The gap statistic: how far log W(k) lies below that of uniform rows in a box on the principal axes."""

import math
from collections.abc import Sequence
from itertools import pairwise

from whichk._criteria.criterion import Choice, Criterion, Scores, defined, first_that
from whichk._criteria.resampling import mean_and_error, refit, repeated
from whichk._criteria.sweep import Sweep, distinct_rows, hardened, principal_scores, within
from whichk._rows.points import Points

# The standard error is then known to within a sixth.
REFERENCES = 20


def _curve(sweep: Sweep, ks: Sequence[int]) -> Scores:
    observed = {k: _log(w) for k, w in within(sweep, [*ks, ks[-1] + 1]).items()}
    scores, weights = principal_scores(sweep), distinct_rows(sweep).weights
    low, high = scores.min(axis=0), scores.max(axis=0)

    def run(repeat: int) -> dict[int, float]:
        reference = Points(sweep.seeds.stream("gap", repeat).uniform(low, high, scores.shape), weights)
        fits = refit(sweep, reference, list(observed), "gap", repeat)
        return {k: _log(hardened(reference, fit).inertia) for k, fit in fits.items()}

    expected, errors = mean_and_error(repeated(sweep, "Gap statistic", run, REFERENCES), list(observed))
    gaps = defined({k: expected[k] - observed[k] for k in observed})
    # The spread of one reference, and the doubt about their mean.
    spreads = {k: error * math.sqrt(REFERENCES + 1) for k, error in errors.items()}
    margins = {k: gaps[k] - gaps[after] + spreads[after] for k, after in pairwise(gaps)}
    return Scores({k: gaps.get(k, math.nan) for k in ks}, {k: spreads[k] for k in ks}, merit=margins)


def _log(sum_of_squares: float) -> float:
    return math.log(sum_of_squares) if sum_of_squares > 0 else math.nan


def _choose(scores: Scores) -> Choice:
    return first_that({k: margin >= 0 for k, margin in scores.merit.items()}, "The gap keeps growing")


GAP = Criterion(
    "gap",
    _curve,
    _choose,
    source="Tibshirani, Walther and Hastie (2001), JRSS B 63(2)",
    rule="the first k within one standard error of the next",
    quantity="Gap statistic",
    min_k=1,
    can_say_one=True,
    needs="refits",
)
