"""Scoring a large file with a saved model, beside polars copying the same file.

python -m benchmarks.scoring_speed FOLDER [--rows 10000000] [--formats parquet csv]

The inputs are those of `benchmarks.large`, and are made in FOLDER if they are not there.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.large import _POLARS, made, run
from benchmarks.timing import print_table


def measurements(folder: Path, n_rows: int, kinds: Sequence[str]) -> Iterator[list[object]]:
    for kind in kinds:
        source, output, model = made(folder, n_rows, kind), folder / f"output.{kind}", folder / "model.whichk"
        run("-m", "whichk", source, "--save", model)
        peer = run("-c", _POLARS.format(kind), source, output)
        output.unlink()
        ours = run("-m", "whichk", source, "--model", model, "--json", "--labels", output)
        output.unlink()
        check = json.loads(ours.printed)
        yield [
            f"{check['rows']:,} as {kind}",
            str(check["drifted"]),
            f"{ours.seconds:.1f} ({ours.cpu_seconds:.1f})",
            f"{peer.seconds:.1f} ({peer.cpu_seconds:.1f})",
            ours.seconds / peer.seconds,
            ours.peak_megabytes,
            model.stat().st_size // 1000,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--formats", nargs="+", choices=["parquet", "csv"], default=["parquet", "csv"])
    options = parser.parse_args()
    header = ["rows", "drifted", "whichk s (CPU)", "polars s (CPU)", "× polars", "peak MB", "model kB"]
    print_table(header, measurements(options.folder, options.rows, options.formats))


if __name__ == "__main__":
    main()
