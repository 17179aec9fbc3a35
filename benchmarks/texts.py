"""From texts to described clusters, beside BERTopic's defaults; and the memory that a million embeddings take."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import print_table

TEXTS = Path(__file__).parents[2] / "shared" / "real" / "banking77-8.txt"
WIDTH, TOPICS, BLOCK_ROWS = 384, 20, 20_000
Job = Callable[[list[str]], Any]


def by_whichk() -> Job:
    import whichk

    def job(texts: list[str]) -> Any:
        result = whichk.find_k(texts)
        str(result)
        return result.labels

    return job


def by_bertopic() -> Job:
    from bertopic import BERTopic
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")

    def job(texts: list[str]) -> Any:
        topics = BERTopic(embedding_model=model)
        labels, _ = topics.fit_transform(texts)
        topics.get_topic_info()
        return labels

    return job


def run(tool: str, path: Path) -> None:
    """Prints when the first call ended, its labels, and the seconds of a second call."""
    texts = path.read_text(encoding="utf-8").splitlines()
    job = {"whichk": by_whichk, "BERTopic": by_bertopic}[tool]()
    labels, ended = np.asarray(job(texts)).tolist(), time.time()
    job([f" {text}".swapcase() for text in texts])  # the same tokens, but no kept vector serves
    print(json.dumps([ended, labels, time.time() - ended]))


def text_rows(path: Path, pythons: dict[str, str]) -> Iterator[list[object]]:
    from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

    truth = np.load(path.with_suffix(".npz"))["labels"][0]
    for tool, python in pythons.items():
        for _ in range(2):  # the first downloads, and fills the caches on disk
            start, command = (
                time.time(),
                [python, "-m", "benchmarks.texts", "--run", tool, "--texts", str(path)],
            )
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        ended, labels, warm = json.loads(printed.splitlines()[-1])
        agreement = adjusted_rand_score(truth, labels), adjusted_mutual_info_score(truth, labels)
        yield [tool, max(labels) + 1, labels.count(-1), *agreement, ended - start, warm]


def save_embeddings(path: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    centres, rows = (
        rng.normal(size=(TOPICS, WIDTH)),
        np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, WIDTH)),
    )
    for start in range(0, n_rows, BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        block[:] = centres[rng.integers(TOPICS, size=len(block))] + rng.standard_normal(
            block.shape, np.float32
        )
        block /= np.linalg.norm(block, axis=1, keepdims=True)


def label(path: Path, in_memory: bool) -> Callable[[], object]:
    import whichk

    data = np.load(path) if in_memory else path

    def job() -> None:
        result = whichk.find_k(data)
        assert result.k == TOPICS == len(result.clusters) == result.labels.max() + 1

    return job


def memory_rows(n_rows: int) -> Iterator[list[object]]:
    from benchmarks.isolated import measure

    with tempfile.TemporaryDirectory() as folder:
        save_embeddings(path := Path(folder) / "embeddings.npy", n_rows)
        for name, in_memory in ("a float32 array", True), ("an .npy file", False):
            yield [name, n_rows, *measure(partial(label, path, in_memory), 600, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.texts", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["texts", "memory"])
    parser.add_argument(
        "--texts", type=Path, default=TEXTS, help="one to a line, with labels in an .npz beside"
    )
    parser.add_argument("--bertopic", default=sys.executable, help="a Python that has BERTopic")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--run", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.run:
        return run(given.run, given.texts)
    if given.part != "texts":
        print_table(["embeddings", "rows", "seconds", "MB beyond the input", ""], memory_rows(given.rows))
    if given.part != "memory":
        header = ["tool", "k", "in no cluster", "adjusted Rand", "AMI", "fresh process, s", "warm call, s"]
        print_table(header, text_rows(given.texts, {"whichk": sys.executable, "BERTopic": given.bertopic}))
    return None


if __name__ == "__main__":
    main()
