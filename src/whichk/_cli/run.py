"""One run of the command: check the outputs, find k, write and print."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import typer
from rich.console import Console

from whichk._cli.progress import showing_progress
from whichk._errors import DataError
from whichk._find import find_k
from whichk._io.files import input_files
from whichk._io.labels import check_labels_output
from whichk._io.output import check_output
from whichk._progress import stage
from whichk._report.formats import plot_format
from whichk._report.text import print_answer
from whichk._report.wording import printable


class Outputs(NamedTuple):
    as_json: bool
    labels: Path | None
    plot: Path | None
    report: Path | None


def run(
    file: str, options: dict[str, Any], names: dict[int, str], outputs: Outputs, commands: tuple[str, ...]
) -> None:
    """`commands` are this one; the same without its outputs; and that without k too."""
    if hasattr(signal, "siginterrupt"):  # polars has set Ctrl-C to resume a read that waits on a pipe
        signal.siginterrupt(signal.SIGINT, True)
    _check(outputs, file, on_workers=options["scheduler"] is not None)
    notes: list[str] = []
    with showing_progress():
        result = replace(find_k(file, **options).named(names), command=commands[0], _retyped=commands[1:])
        writers: list[tuple[Path | None, Callable[[Path], object]]] = [
            (outputs.labels, lambda path: notes.extend(result._write_labels(path))),
            (outputs.plot, result.save_plot),
            (outputs.report, result.to_html),
        ]
        for path, write in writers:
            if path is not None:
                with stage("Writing"):
                    write(path)
    if outputs.as_json:
        typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        print_answer(result.evidence, Console())
    for path, _ in writers:
        if path is not None:
            _tell(f"Wrote {path}")
    for note in notes:
        _tell(note)


@contextmanager
def clear_errors() -> Iterator[None]:
    """Typer itself ends quietly on Ctrl-C and on a closed pipe."""
    try:
        yield
    except DataError as error:
        _tell(f"whichk: {error}")
        raise typer.Exit(1) from None
    except MemoryError:
        _tell("whichk: There is not enough memory. Choose k on fewer rows (--sample), or leave columns out.")
        raise typer.Exit(1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        _tell(f"whichk: {error}")
        raise typer.Exit(1) from None


def _check(outputs: Outputs, file: str, on_workers: bool) -> None:
    inputs = [file, *(str(each.path) for each in input_files(file))]
    paths = [path for path in outputs[1:] if isinstance(path, Path)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise DataError("Two outputs have the same name. Give each its own file.")
    if outputs.labels is not None:
        check_labels_output(outputs.labels, inputs, on_workers=on_workers)
    for path in paths:
        check_output(path, inputs)
    if outputs.plot is not None:
        plot_format(outputs.plot)


def _tell(message: str) -> None:
    """Messages quote cells and names, whose control characters must not reach the terminal."""
    typer.echo(printable(message), err=True)
