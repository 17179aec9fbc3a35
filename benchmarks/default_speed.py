"""The default method beside the usual loop, its growth with the rows, and how quickly it labels new rows."""

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import whichk
from benchmarks.battery import group_of, load
from benchmarks.inputs import Table, blobs
from benchmarks.peers import by_leiden, by_scanpy, by_umap
from benchmarks.timing import best_time, print_table

ROWS = 10_000


def usual_loop(table: Table) -> int:
    """k-means and the silhouette for k = 2 to 20, with scikit-learn's defaults."""
    return max(
        range(2, 21), key=lambda k: silhouette_score(table, KMeans(k, random_state=0).fit_predict(table))
    )


def tables() -> Iterator[tuple[str, Table, int]]:
    for columns, k in (2, 15), (16, 10), (384, 20):
        yield f"blobs, {columns} columns", blobs(ROWS, columns, k), k
    yield "uniform, 8 columns", np.random.default_rng(0).random((ROWS, 8)), 1


def beside_the_loop() -> Iterator[list[object]]:
    for name, table, k in tables():
        ours, result = best_time(partial(whichk.find_k, table), budget=2)
        theirs, their_k = best_time(partial(usual_loop, table))
        yield [name, k, result.k, ours, their_k, theirs, theirs / ours]


def beside_graph_methods(folder: Path) -> Iterator[list[object]]:
    peers = by_scanpy, by_leiden, by_umap
    cases = [case for case in load(folder) if group_of(case.family) == "wide" and len(case.points) >= 1500]
    for peer in peers:
        peer(cases[0].points[:500], 0)
    for case in cases:
        ours = best_time(partial(whichk.find_k, case.points), budget=0.5)[0]
        theirs = (best_time(partial(peer, case.points, 0), budget=0.3)[0] for peer in peers)
        yield [case.name, " × ".join(map(str, case.points.shape)), ours, *(each / ours for each in theirs)]


def growth() -> Iterator[list[object]]:
    for rows in 10_000, 100_000, 1_000_000:
        job = partial(whichk.find_k, blobs(rows, 16, 10), sample=None)
        seconds, result = best_time(job)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"{rows:,}", result.k, seconds, peak / 1e6]


def labelling() -> Iterator[list[object]]:
    table = blobs(2_000_000, 16, 10)
    start = time.perf_counter()
    result = whichk.find_k(table)
    yield [f"{len(table):,} × 16", result.k, time.perf_counter() - start]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.default_speed", description=__doc__)
    parser.add_argument(
        "--wide", type=Path, metavar="FOLDER", help="time its wide sets beside Leiden and UMAP instead"
    )
    folder = parser.parse_args().wide
    whichk.find_k(blobs(500, 2, 3))  # compiling and imports are timed elsewhere
    if folder is not None:
        header = ["set", "size", "seconds", "times scanpy", "times bare Leiden", "times UMAP and HDBSCAN"]
        print_table(header, beside_graph_methods(folder))
        return
    header = [f"{ROWS:,} rows", "true k", "whichk's k", "seconds", "the loop's k", "seconds", "times faster"]
    print_table(header, beside_the_loop())
    print_table(["all rows choose k (16 columns)", "k", "seconds", "peak MB"], growth())
    print_table(["a sample chooses k, all are labelled", "k", "seconds"], labelling())


if __name__ == "__main__":
    main()
