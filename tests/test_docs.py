"""Runs the examples in the README and the docs."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from whichk._cli.command import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Python blocks, and the `whichk` lines of shell blocks with the output that is shown right below."""
    pattern = r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    for language, code, shown in re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            yield language, code, shown
        else:
            lines = [re.sub(r"^pip install .* && ", "", line) for line in code.splitlines()]
            commands = [line for line in lines if line.startswith("whichk ")]
            yield from ((language, line, shown if line is commands[-1] else "") for line in commands)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys, request):
    if page.name == "texts.md":
        request.getfixturevalue("sentence_model")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    namespace = {"__name__": "__main__"}
    for language, code, shown in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            printed = capsys.readouterr().out
        else:
            run = CliRunner().invoke(app, shlex.split(code, comments=True)[1:], catch_exceptions=False)
            assert run.exit_code == 0, f"{code}\n{run.output}"
            printed = run.stdout
        for passage in shown.split("...\n"):
            assert " ".join(passage.split()) in " ".join(printed.split()), code


def test_the_command_page_lists_every_option():
    page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    options = set(re.findall(r"(?<![\w-])--[a-z-]+", CliRunner().invoke(app, ["--help"]).stdout))
    assert {option for option in options if option not in page} == set()
