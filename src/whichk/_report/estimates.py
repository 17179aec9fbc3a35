"""An outcome's rates and means, as they are written on a terminal and on a page."""

from typing import NamedTuple

import numpy as np

from whichk._report.evidence import (
    Outcome,
)
from whichk._report.wording import (
    amount,
    percent,
    shortened,
)


class Estimate(NamedTuple):
    """One cluster's rate or mean."""

    value: str
    interval: str
    lift: str


def measure(outcome: Outcome, level: int = 0) -> str:
    """What is averaged, as in "rate of plan = plus"."""
    if not outcome.is_rate:
        return f"average {outcome.column.label}"
    return f"rate of {outcome.column.label}" + f" = {shortened(outcome.levels)[level]}" * (
        not outcome.is_plain
    )


def figure(outcome: Outcome, value: float) -> str:
    if not outcome.is_rate:
        if outcome.column.role == "date":
            return f"{value:.1f}" if np.isfinite(value) else "-"
        spread = np.nanmax(np.abs(outcome.means - outcome.overall), initial=0)
        return amount(value, outcome.column._replace(answers=()), min(10 * spread, abs(value)) or np.inf)
    return f"{100 * value:.2g}%" if 0 < value < 0.095 else percent(value) if value >= 0 else "-"


def estimate(outcome: Outcome, cluster: int, level: int = 0) -> Estimate:
    mean, low, high, lift = (
        each[cluster, level] for each in (outcome.means, outcome.lows, outcome.highs, outcome.lifts)
    )
    return Estimate(
        figure(outcome, mean),
        f"{figure(outcome, low)} to {figure(outcome, high)}" if np.isfinite(low) else "",
        f"{lift:.{2 if 0 < lift < 0.095 else 1}f}×" if np.isfinite(lift) else "",
    )


def ranked(outcome: Outcome, level: int = 0) -> list[int]:
    """The clusters from the highest rate or mean down; those that have none come last."""
    return [*np.argsort(-outcome.means[:, level], kind="stable").tolist()]
