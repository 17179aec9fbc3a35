"""`whichk --list-methods`."""

import shutil
import textwrap

import typer

from whichk._criteria.catalog import CATALOG


def descriptions() -> dict[str, str]:
    own = {
        "auto": "The default. Proposes many partitions and ranks them; finds curved clusters, outliers and latent "
        "classes too. Can say 1.",
        "lca": "Latent class analysis: the lowest BIC, with entropy, memberships and each class's answers. "
        "Can say 1. Lazarsfeld and Henry (1968).",
        "safcm": "Self-adaptive fuzzy c-means: starts from density peaks and takes the lowest Ren index. "
        "Ren, Liu, Wang and Yi (2016).",
    }
    criteria = {
        name: f"{item.quantity}: {item.rule}.{' Can say 1.' if item.can_say_one else ''} {item.source}."
        for name, item in CATALOG.items()
    }
    return own | criteria | {"all": "Every method above but lca, beside the default's answer."}


def print_methods() -> None:
    width = min(shutil.get_terminal_size().columns, 110)
    for name, description in descriptions().items():
        sentence = description[0].upper() + description[1:]
        typer.echo(
            f"{name}\n{textwrap.fill(sentence, width, initial_indent='    ', subsequent_indent='    ')}"
        )
