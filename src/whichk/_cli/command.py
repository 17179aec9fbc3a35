"""The command's options. Nothing heavy loads until they are parsed."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from whichk import DataError, __version__

OUTPUTS = ("as_json", "labels", "plot", "report", "save", "rules")
# What goes with --model.
SCORING = (
    "file",
    "model",
    "as_json",
    "labels",
    "report",
    "scheduler",
    "embedder",
    "sheet",
    "sep",
    "encoding",
    "header",
    "transpose",
)

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"whichk {__version__}")
        raise typer.Exit


def _list_methods(wanted: bool) -> None:
    if wanted:
        from whichk._cli.methods import print_methods

        print_methods()
        raise typer.Exit


def _method_names(incomplete: str) -> list[str]:
    from whichk._cli.methods import descriptions

    return [name for name in descriptions() if name.startswith(incomplete)]


def _parse_k(text: str | None) -> range | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|–|\.\.|:)\s*(\d{1,9})\s*)?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise DataError(f"-k takes one number or a rising range, such as 4 or 2-15, not {text!r}.")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _parse_sample(text: str) -> str | int | None:
    count = re.sub(r"[_,]", "", text)
    if count.isdecimal():
        return int(count)
    if text.lower() not in ("auto", "all", "none"):
        raise DataError(f"--sample takes auto, all or a count of rows, not {text!r}.")
    return "auto" if text.lower() == "auto" else None


def _parse_names(given: list[str]) -> dict[int, str]:
    names = {}
    for text in given:
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*=(.*\S.*)", text, re.DOTALL)):
            raise DataError(f"--name takes a cluster's number and its name, such as 0=Loyal, not {text!r}.")
        names[int(found[1])] = found[2]
    return names


def _retyped(context: typer.Context, *without: str) -> str:
    """The command that was given, less some of its options."""
    words = ["whichk"]
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if option.name in without or value in (None, option.default):
            continue
        if option.name == "file":
            words.append(str(value))
        elif isinstance(value, bool):
            words.append((option.opts if value else option.secondary_opts)[0])
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0], str(each)]
    return shlex.join(words)


@app.command(no_args_is_help=True)
def whichk(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="FILE", help="The table, or - for standard input.")],
    method: Annotated[
        list[str] | None,
        Option(
            "--method",
            "-m",
            metavar="NAME",
            help="auto (the default), lca, elbow, cv, safcm, gap, silhouette, ... or all. Repeat it to compare; "
            "the first gives the answer.",
            autocompletion=_method_names,
        ),
    ] = None,
    k: Annotated[
        str | None, Option("-k", metavar="N|A-B", help="Cluster into N, or choose k between A and B.")
    ] = None,
    use: Annotated[
        list[str] | None, Option(metavar="COL", help="Also cluster on this set-aside column. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave this column out. Repeatable.")
    ] = None,
    outcome: Annotated[
        list[str] | None,
        Option(
            metavar="COL", help="Never cluster on this column; give each cluster's rate or mean. Repeatable."
        ),
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="N=NAME", help="Name a cluster, as in 0=Loyal. Repeatable.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole answer as JSON.")] = False,
    labels: Annotated[
        Path | None,
        Option(
            metavar="OUT",
            help="Write the rows with their clusters: .csv, .parquet, .xlsx or, for AnnData, .h5ad.",
        ),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="OUT", help="Draw the answer: .png, .svg or .pdf.")] = None,
    report: Annotated[Path | None, Option(metavar="OUT", help="Write a one-file HTML report.")] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Save the clusters, to score other rows.")
    ] = None,
    rules: Annotated[
        Path | None, Option(metavar="OUT.sql", help="Write short rules as SQL, and print them.")
    ] = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Score FILE with saved clusters, and report any drift."),
    ] = None,
    weights: Annotated[str | None, Option(metavar="COL", help="The column of row weights.")] = None,
    scale: Annotated[
        bool | None,
        Option(
            help="Standardise every column, or take the numbers as given. By default, decide from the data."
        ),
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, cosine, or precomputed for a matrix of distances.")
    ] = "euclidean",
    clusterer: Annotated[
        str | None, Option(metavar="NAME", help="What draws the clusters: kmeans, fuzzy, gmm or ward.")
    ] = None,
    sample: Annotated[str, Option(metavar="N|auto|all", help="How many rows choose k.")] = "auto",
    seed: Annotated[int, Option(metavar="N", help="The random seed.")] = 0,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    sep: Annotated[str | None, Option(metavar="CHAR", help="The separator, if it is misjudged.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text encoding, if it is misjudged.")
    ] = None,
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None,
    transpose: Annotated[
        bool | None, Option(help="Cluster the columns, as where genes are in the rows.")
    ] = None,
    embedder: Annotated[
        str | None, Option(metavar="NAME", help="The sentence model for free text: a hub name or a folder.")
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers must see the same files."),
    ] = None,
    _methods: Annotated[
        bool, Option("--list-methods", callback=_list_methods, is_eager=True, help="Describe every method.")
    ] = False,
    _version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """How many clusters are in this table? Gives k, the evidence, and a description of each cluster.

    FILE may be CSV or other delimited text (also gzipped), xlsx, xls, ods, Parquet, Arrow, JSON Lines, ARFF,
    SPSS, Stata, SAS, .h5ad or .npy; or a folder or quoted glob of Parquet files. Large CSV, Parquet and .npy files
    are streamed.
    """
    from whichk._cli.run import Outputs, clear_errors, run, score

    with clear_errors():
        outputs = Outputs(as_json, labels, plot, report, save, rules)
        if model is not None:
            if others := _retyped(context, *SCORING).split()[1:]:
                raise DataError(
                    f"{others[0]} is for finding clusters, and --model applies saved ones. Leave one out."
                )
            reading = {"sheet": sheet, "sep": sep, "encoding": encoding, "header": header}
            score(file, model, outputs, scheduler, embedder, reading | {"transpose": transpose})
            return
        options: dict[str, Any] = {
            "method": method or "auto",
            "k": _parse_k(k),
            "use": use,
            "ignore": ignore,
            "outcome": outcome,
            "weights": weights,
            "scale": "auto" if scale is None else scale,
            "metric": metric,
            "clusterer": clusterer,
            "sample": _parse_sample(sample),
            "rng": seed,
            "sheet": sheet,
            "sep": sep,
            "encoding": encoding,
            "header": header,
            "transpose": bool(transpose),
            "embedder": embedder,
            "scheduler": scheduler,
        }
        commands = _retyped(context), _retyped(context, *OUTPUTS), _retyped(context, *OUTPUTS, "k", "name")
        run(file, options, _parse_names(name or []), outputs, commands)
