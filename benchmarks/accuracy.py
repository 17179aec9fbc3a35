"""How often a method finds the right k, on any folder in the format of `benchmarks.battery`."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import numpy as np

from benchmarks.battery import MANIFEST, REAL, Case, fold_of, group_of, load
from benchmarks.peers import CHOOSERS
from benchmarks.scoring import CHANGES, Run, Score, score, whichk_method
from benchmarks.timing import print_table
from whichk._methods.auto import decision
from whichk._methods.auto.network import Networks

PROBABILITY_BINS = (0.3, 0.5, 0.7, 0.85, 0.95)


def print_sets(scores: Iterable[Score]) -> None:
    rows = (
        [
            each.name,
            " × ".join(map(str, each.shape)),
            " or ".join(map(str, each.accepted)),
            ", ".join(map(_answered, each.runs))
            + "".join(f"; {name} {run.k}" for name, run in each.changed.items()),
            f"{each.agreement:.2f}",
            each.seconds,
        ]
        for each in scores
    )
    print_table(["set", "size", "accepted", "answered", "adjusted Rand", "seconds"], rows)


def print_families(scores: Sequence[Score]) -> None:
    """Right answers and agreement, as means over the seeds."""
    groups = defaultdict(list)
    for each in sorted(scores, key=lambda each: each.family):
        groups[each.family].append(each)
    for group in sorted({group_of(each.family) for each in scores}):
        own = [each for each in scores if group_of(each.family) == group]
        if len({each.family for each in own}) > 1:
            groups[f"all {group}"] = own
    groups["all"] = list(scores)
    rows = (
        [
            family,
            len(group),
            f"{sum(each.right for each in group):.1f}",
            f"{fmean(each.right for each in group):.1%}",
            ", ".join(str(sum(run.right for run in runs)) for runs in _by_seed(group)),
            f"{fmean([each.agreement for each in group if each.has_labels] or [np.nan]):.3f}",
        ]
        for family, group in groups.items()
    )
    print_table(["family", "sets", "right", "share", "by seed", "adjusted Rand"], rows)


def print_verdicts(scores: Sequence[Score]) -> None:
    runs = [run for each in scores for run in each.runs]
    by_verdict = {
        verdict: [run.right for run in runs if run.verdict == verdict]
        for verdict in sorted({run.verdict for run in runs})
    }
    print_table(
        ["verdict", "share of runs", "right"],
        ([verdict, f"{len(marks) / len(runs):.1%}", _share(marks)] for verdict, marks in by_verdict.items()),
    )


def print_calibration(scores: Sequence[Score]) -> None:
    runs = [
        (run.probability, run.right) for each in scores for run in each.runs if run.probability is not None
    ]
    if runs:
        stated, right = np.array(runs).T
        bins = np.digitize(stated, PROBABILITY_BINS)
        rows = [
            (int((bins == b).sum()), stated[bins == b].mean(), right[bins == b].mean())
            for b in np.unique(bins)
        ]
        print_table(["runs", "mean stated probability", "right"], rows)
        print(
            f"Stated and right differ by {sum(n * abs(p - r) for n, p, r in rows) / len(runs):.3f} on average\n"
        )


def print_steadiness(scores: Sequence[Score]) -> None:
    rows = []
    for group in sorted({group_of(each.family) for each in scores}):
        own = [each for each in scores if group_of(each.family) == group]
        reseeded = [run.k == each.runs[0].k for each in own for run in each.runs[1:]]
        changed = ([each.changed[name].k == each.runs[0].k for each in own] for name in scores[0].changed)
        rows.append([group, *map(_share, (reseeded, *changed))])
    print_table(["the same k after a change of", "seed", *scores[0].changed], rows)
    unsteady = [
        each.name for each in scores if not each.steady and any(run.verdict == "clear" for run in each.runs)
    ]
    print(f"Called clear, yet k changes with the seed: {', '.join(unsteady) or 'none'}")


def print_times(scores: Sequence[Score]) -> None:
    slowest = max(scores, key=lambda each: each.seconds)
    print(
        f"Seconds a set: median {median(each.seconds for each in scores):.3g} "
        f"(CPU {median(each.cpu_seconds for each in scores):.3g}), "
        f"worst {slowest.seconds:.3g} (CPU {slowest.cpu_seconds:.3g}) on {slowest.name}\n"
    )


def print_peers(path: Path, scores: Sequence[Score]) -> None:
    """Recorded runs on the same sets. A peer is named PEER_SCALING, and each figure is its better one."""
    names = {each.name for each in scores}
    runs: dict[str, dict[str, list[dict[str, str]]]] = defaultdict(lambda: defaultdict(list))
    with path.open(newline="") as table:
        for run in csv.DictReader(table):
            if run["name"] in names:
                peer, _, scaling = run["method"].rpartition("_")
                runs[peer][scaling].append(run)
    figures = []
    for peer, scalings in runs.items():
        hits = max(([run["hit"] == "1" for run in group] for group in scalings.values()), key=fmean)
        on_real = [
            [float(run["ari"]) for run in group if run["family"] == REAL] for group in scalings.values()
        ]
        figures.append((peer, hits, f"{max(map(fmean, on_real)):.3f}" if all(on_real) else "-"))
    figures.sort(key=lambda figure: -fmean(figure[1]))
    print_table(
        ["peer", "right", f"adjusted Rand on {REAL}"],
        ([peer, _share(hits), index] for peer, hits, index in figures),
    )


def report(scores: Sequence[Score]) -> None:
    if misses := [each for each in scores if each.right < 1]:
        print("Missed on at least one seed:\n")
        print_sets(misses)
    print_families(scores)
    print_verdicts(scores)
    print_calibration(scores)
    print_steadiness(scores)
    print_times(scores)


def _by_seed(scores: Sequence[Score]) -> Iterator[tuple[Run, ...]]:
    return zip(*(each.runs for each in scores), strict=True)


def _answered(run: Run) -> str:
    return run.error or f"{run.k} {run.verdict}".strip()


def _share(marks: Sequence[bool]) -> str:
    return f"{sum(marks)} of {len(marks)} ({fmean(marks):.1%})" if marks else "-"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--method", default="auto", metavar="NAME", help=f"ours, or {', '.join(CHOOSERS)}")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="run seeds 0 to N - 1 (default 3)")
    parser.add_argument("--family", action="append", default=[], help="only this family; may be repeated")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for set names")
    parser.add_argument("--each", action="store_true", help="print every set as it is scored")
    parser.add_argument(
        "--change", action="append", default=[], choices=CHANGES, help="run once more after this"
    )
    parser.add_argument(
        "--folds", type=Path, metavar="FOLDER", help="use the weights that left each set's source out"
    )
    options = parser.parse_args(arguments)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    for folder in options.folders:
        if not (folder / MANIFEST).is_file():
            parser.error(f"{folder} has no {MANIFEST}")
    cases = [case for folder in options.folders for case in load(folder, options.family, options.only)]
    cases = [case for case in cases if group_of(case.family) != "unscored"]
    if not cases:
        parser.error("no set matches --family and --only")

    method = CHOOSERS.get(options.method) or whichk_method(options.method)

    def scored(case: Case) -> Score:
        if options.folds is None:
            return score(case, method, options.seeds, options.change)
        with (options.folds / f"{fold_of(case.name)}.npz").open("rb") as file:
            networks = Networks.read(file)
        with patch.object(decision, "trained", lambda: networks):
            return score(case, method, options.seeds, options.change)

    # Keeps imports out of the times, and lets a mistyped method stop the run at once.
    method(min(cases, key=lambda case: case.points.size).points, 0)
    live, kept = tee(map(scored, cases))
    if options.each:
        print_sets(live)
    scores = list(kept)
    report(scores)
    for peers in filter(Path.is_file, (folder / "peers.csv" for folder in options.folders)):
        print_peers(peers, scores)


if __name__ == "__main__":
    main()
