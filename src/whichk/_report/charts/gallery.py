"""The charts that an answer has, by name."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whichk._decision import DensityMap
from whichk._errors import DataError, did_you_mean, listed
from whichk._report import sentences
from whichk._report.charts import rows, support
from whichk._report.charts.colours import MUTED, cluster_colours, inherited_colours
from whichk._report.charts.marks import Chart, Key
from whichk._report.describe.pictures import PictureData
from whichk._report.evidence import Evidence

KINDS = ("clusters", "valley", "silhouettes", "heatmap", "splits", "cores", "decision_graph", "criterion")
MAX_VALLEYS, MAX_NAMED = 3, 12


@dataclass(frozen=True, eq=False)
class Gallery:
    evidence: Evidence
    pictures: PictureData

    @cached_property
    def colours(self) -> list[str]:
        return cluster_colours(self.pictures.scatter, self.evidence.described.k)

    @cached_property
    def colours_at(self) -> dict[int, list[str]]:
        return {k: inherited_colours(other, self.colours) for k, other in self.pictures.neighbours.items()}

    def names(self, numbers: Iterable[int] | None = None) -> list[Key]:
        """Of these clusters, or of all if they are few."""
        clusters = self.evidence.described.clusters
        every = range(len(clusters) if 1 < len(clusters) <= MAX_NAMED else 0)
        return [Key(self.colours[c], f"{c}  {clusters[c].name}") for c in numbers or every]

    def named(self, kind: str, pair: tuple[int, int] | None = None) -> Chart:
        """Any kind but the heat map, which is a table and no chart."""
        evidence = self.evidence
        curves = [name for name, curve in evidence.criteria.items() if curve.scores]
        if kind in curves and kind not in KINDS:
            return support.curve_chart(evidence, kind)
        match kind:
            case "clusters":
                return self.clusters()
            case "valley":
                return self.valley(pair)
            case "silhouettes":
                return self.silhouettes()
            case "splits":
                return self.splits()
            case "cores":
                return rows.cores_chart(evidence, self.pictures.scatter, self._density())
            case "decision_graph":
                return rows.decision_graph(evidence, self._density())
            case "criterion" if curves:
                return support.curve_chart(evidence, sentences.lead_curve(evidence) or curves[0])
            case "criterion":
                raise DataError("No criterion was run, so there is no curve. Name one, as in method='elbow'.")
        known = [*KINDS, *curves]
        raise DataError(
            f"There is no plot {kind!r}.{did_you_mean(str(kind), known)} Choose {listed(known, last='or')}."
        )

    def clusters(self) -> Chart:
        scatter = self.pictures.scatter
        return replace(
            rows.clusters_chart(self.evidence, scatter, scatter.labels, self.colours), names=self.names()
        )

    def clusters_at(self, k: int) -> Chart:
        labels = self.pictures.neighbours[k].labels
        return rows.clusters_chart(self.evidence, self.pictures.scatter, labels, self.colours_at[k])

    def valley(self, pair: tuple[int, int] | None = None) -> Chart:
        borders = self.evidence.borders
        if self.evidence.k == 1 and pair is None:
            scatter = self.pictures.scatter
            together = np.minimum(scatter.labels, 0)
            chart = rows.histogram("All rows along one axis", self.evidence, scatter, together, [MUTED])
            return replace(chart, caption="Clusters would show as humps with a deep valley between them.")
        for border in borders:
            if pair is None or {border.first, border.second} == set(pair):
                return replace(
                    support.valley_chart(border, self.colours),
                    names=self.names(sorted((border.first, border.second))),
                )
        if not borders:
            raise DataError(
                "No valley was measured: only the default method does so, and only along numeric columns."
            )
        pairs = listed(sorted(f"({b.first},{b.second})" for b in borders), 12, last="or")
        raise DataError(f"Clusters {pair} are not neighbours, so no valley was measured. Choose {pairs}.")

    def silhouettes(self) -> Chart:
        if self.evidence.described.k == 1:
            raise DataError("Silhouettes need two clusters or more. Ask for some, as with k=2.")
        chart = support.silhouettes_chart(
            self.pictures.silhouettes, self.colours, sentences.noun(self.evidence)
        )
        return replace(chart, names=self.names())

    def splits(self) -> Chart:
        if not self.pictures.splits.flows:
            raise DataError(
                "These rows cannot be cut into another number of clusters, so there are no splits."
            )
        chart = support.splits_chart(self.pictures.splits, self.colours_at, self.evidence.described.k)
        return replace(chart, names=self.names())

    def main_evidence(self) -> list[Chart]:
        """What the method that answered went by, the most telling first."""
        evidence = self.evidence
        charts = [self.named(lead)] if (lead := sentences.lead_curve(evidence)) else []
        if evidence.k > 1:
            charts += [
                self.valley((border.first, border.second)) for border in evidence.borders[:MAX_VALLEYS]
            ]
        elif self.pictures.scatter.y is not None:
            charts.append(self.valley())
        if self.pictures.density is not None:
            charts += [self.named("decision_graph"), self.named("cores")]
        return charts

    def _density(self) -> DensityMap:
        if self.pictures.density is None:
            raise DataError("Only SAFCM has cores and a decision graph. Run it first, with method='safcm'.")
        return self.pictures.density
