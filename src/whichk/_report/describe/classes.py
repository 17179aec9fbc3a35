"""The answers by latent class, under the input's own names and the clusters' final numbers."""

import numpy as np

from whichk._arrays import Ints
from whichk._decision import AnswerRates
from whichk._preprocessing.table import Table
from whichk._report.describe.rows import described_columns
from whichk._report.evidence import Question


def questions(table: Table, found: AnswerRates | None, order: Ints) -> tuple[Question, ...]:
    """`order` has each cluster's first number. One that the sample had missed is no class, and has no rates."""
    if found is None:
        return ()
    recipe, sources = table.recipe, np.array(table.recipe.sources)[found.columns]
    rates = np.pad(found.rates, ((0, len(order)), (0, 0)), constant_values=np.nan)[order]
    asked = []
    for name, column in described_columns(table, (c for c in table.columns if c.name in sources)).items():
        own = np.flatnonzero(sources == name)
        answers = (
            recipe.columns[j].removeprefix(f"{name}=")
            if recipe.indicators[j]
            else dict(enumerate(column.answers, 1)).get(value, f"{value:.15g}")
            for j, value in zip(found.columns[own], found.values[own], strict=True)
        )
        asked.append(Question(column, tuple(answers), rates[:, own]))
    return tuple(asked)
