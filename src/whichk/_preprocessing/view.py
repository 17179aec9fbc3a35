"""A scaling of the columns, followed by a projection."""

from dataclasses import dataclass
from typing import Literal

from whichk._arrays import Floats
from whichk._preprocessing.scaling import Preparation

Emphasis = Literal["plain", "weighted", "whitened", "numbers"]
_EMPHASES: dict[Emphasis, str] = {
    "plain": "",
    "weighted": ", weighted by how little near neighbours differ in each",
    "numbers": ", without the categories",
    "whitened": ", whitened by the differences between near neighbours",
}


@dataclass(frozen=True, eq=False)
class View:
    """From rows in the user's units to a few principal components."""

    kind: Emphasis
    scaling: Preparation
    centre: Floats
    matrix: Floats  # columns × components; 0 for a column that is left out

    def __call__(self, measured: Floats) -> Floats:
        return self.project(self.scaling(measured))

    def project(self, scaled: Floats) -> Floats:
        return (scaled - self.centre) @ self.matrix

    @property
    def words(self) -> str:
        return self.scaling.words + _EMPHASES[self.kind]
