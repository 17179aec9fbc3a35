"""SAFCM as a method of `find_k`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from whichk._arrays import Bools, Ints
from whichk._cluster.partition import Partition
from whichk._criteria.criterion import Criterion, Scores
from whichk._criteria.fuzzy_indices import BENSAID, KWON, REN, XIE_BENI
from whichk._decision import Curve, Decision, DensityMap
from whichk._errors import DataError
from whichk._methods.far_rows import far_rows_notes, find_far_rows
from whichk._methods.fixed_k import GIVEN, clipped, few_kinds_note
from whichk._methods.placing import Placer, with_far_rows
from whichk._methods.safcm.search import (
    ROUGH_TOLERANCE,
    SAMPLE_ROWS,
    FuzzyCandidates,
    SafcmSettings,
    Selection,
    search,
)
from whichk._methods.sample import Sample
from whichk._rows.representatives import representatives
from whichk._seeds import Seeds

__all__ = ["SAMPLE_ROWS", "decide"]


def decide(sample: Sample, seeds: Seeds, ks: range | None) -> Decision:
    if sample.points.metric == "precomputed":
        raise DataError(
            "SAFCM moves centres between the rows, so it needs their columns and cannot use precomputed "
            "distances. Give the rows themselves, or use the method 'silhouette'."
        )
    far, fence = find_far_rows(sample.points)
    points = sample.points.take(np.flatnonzero(~far)) if far.any() else sample.points
    ks, notes = clipped(ks, len(representatives(points, len(points))))
    found = search(points, SafcmSettings(), seeds.child("safcm"), ks)
    candidates = found.candidates
    partition = found.partition_of(points)
    filled = np.unique(partition.labels)
    assert partition.assign is not None
    placer = Placer(sample.prepare, partition.assign, filled, partition.k, fence, None)
    curves = {criterion.name: _curve(criterion, candidates) for criterion in (REN, XIE_BENI, BENSAID, KWON)}
    answer = _answer(found, curves[REN.name], ks)
    notes += [*far_rows_notes(far), *_notes(candidates, partition, len(filled))]
    rivals = [answer.runner_up, found.bend and found.bend.k]
    return Decision(
        method="safcm",
        k=len(filled),
        verdict=answer.verdict,
        alternatives=[k for k in dict.fromkeys(rivals) if k and k != len(filled) and not found.is_exact],
        assignment=placer.of_sample(partition, sample.points.values, far),
        labeller=placer,
        labels_at=partial(_labels_at, candidates, far),
        space=sample.points.values,
        view=sample.preparation,
        criteria={"safcm": answer, **curves},
        segmentation=(curves[REN.name].k or 2) if found.c == 1 and not found.is_exact else None,
        density=_density_map(candidates, far),
        notes=tuple(filter(None, [answer.note, *notes])),
    )


def _curve(criterion: Criterion, candidates: FuzzyCandidates) -> Curve:
    scores = dict(sorted(candidates.scores[criterion.name].items()))
    k, runner_up, verdict, note, *_ = criterion.choose(Scores(scores))
    return Curve(k, scores, quantity=criterion.quantity, note=note, runner_up=runner_up, verdict=verdict)


def _answer(found: Selection, curve: Curve, ks: range | None) -> Curve:
    """The Ren index's curve, with SAFCM's own choice and the reasons to doubt it."""
    c, bend = found.c, found.bend
    if ks is not None and len(ks) == 1:
        return replace(curve, k=c, verdict="likely", note=GIVEN)
    if found.is_exact:
        return replace(curve, k=c, runner_up=None, verdict="clear", note=few_kinds_note(c))
    if c == 1 and found.c_max == 1:
        note = "The rows have no second density peak, and W(k) has no bend."
        return replace(curve, k=1, runner_up=curve.k, verdict="close", note=note)
    if curve.k is None:
        return replace(curve, k=c, note="Centres coincide at every k that was tried.")
    if bend is None:
        return replace(curve, verdict="close", note="W(k) has no bend: there may be no clusters at all.")
    if bend.k != c and bend.verdict != "close":
        return replace(curve, runner_up=bend.k, verdict="close", note=f"W(k) bends at k = {bend.k}.")
    return replace(curve, verdict="likely") if bend.k == c else curve


def _notes(candidates: FuzzyCandidates, partition: Partition, n_filled: int) -> Iterator[str]:
    yield f"Fuzzy c-means used the fuzzifier m = {candidates.m:g}."
    if partition.flaw:
        yield f"At k = {partition.k} {partition.flaw}: it is too many for fuzzy c-means."
    if n_filled < partition.k:
        yield f"Only {n_filled} of the {partition.k} centres are the nearest to any row."


def _density_map(candidates: FuzzyCandidates, far: Bools) -> DensityMap | None:
    """Far rows took no part: they show as border rows of density 0, at the greatest distance."""
    density = candidates.density
    if density is None or density.cutoff == 0:
        return None
    inside, to_denser = np.flatnonzero(~far), density.distance_to_denser
    whole = DensityMap(
        density.cutoff,
        np.zeros(len(far)),
        np.full(len(far), to_denser.max()),
        far.copy(),
        inside[density.cores("peaks")],
    )
    whole.density[inside], whole.distance_to_denser[inside] = density.density, to_denser
    whole.is_border[inside] = density.is_border
    return whole


def _labels_at(candidates: FuzzyCandidates, far: Bools, k: int) -> Ints:
    return with_far_rows(candidates.fit(min(k, len(candidates.points)), ROUGH_TOLERANCE).labels, far)
