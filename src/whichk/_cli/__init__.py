"""The `whichk` command."""

import gc


def main() -> None:
    # Collecting while Numba and polars load, and again at exit, is a fifth of a short run.
    gc.set_threshold(1_000_000)
    from whichk._cli.command import app

    try:
        app(prog_name="whichk", windows_expand_args=False)  # a quoted glob is one input
    finally:
        gc.freeze()
