import os
from pathlib import Path

import pytest
from hypothesis import settings

from whichk import DataError
from whichk._preprocessing.embedding import DEFAULT_MODEL, embedder

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"
SMALL_PIECES = {
    "formats.STREAMED_BYTES": 0,
    "formats.STREAMED_CELLS": 0,
    "chunk.PIECE_CELLS": 15_000,
    "delimited.PIECE_CELLS": 15_000,
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where the third-party data is at hand, the full check lets no test skip."""
    report = yield
    if report.skipped and os.environ.get("WHICHK_REQUIRE_ALL_TESTS") and SHARED.is_dir():
        report.outcome, report.longrepr = "failed", f"This test may not skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data that lies beside the checkout, and is no part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def sentence_model():
    try:
        embedder(DEFAULT_MODEL)
    except DataError:
        pytest.skip("needs the sentence model, which could not be downloaded")


@pytest.fixture
def stream_from_now(monkeypatch):
    """Makes every file and memory map large. Call it after any run in memory that is to be compared."""
    return lambda: [monkeypatch.setattr(f"whichk._io.{name}", n) for name, n in SMALL_PIECES.items()]


@pytest.fixture
def few_rows_held(monkeypatch):
    """Under `sample=None`, 2,000 rows give the start for iterating on all."""
    for name in ("_HELD_ROWS", "_START_ROWS", "_FEWEST_START_ROWS"):
        monkeypatch.setattr(f"whichk._methods.plan.{name}", 2000)


@pytest.fixture(params=["small", "large"])
def either_route(request, monkeypatch):
    """Runs a test again by the route that large files take."""
    if request.param == "large":
        monkeypatch.setattr("whichk._io.delimited.QUICK_BYTES", 0)
        monkeypatch.setattr("whichk._io.files.MAPPED_BYTES", 1)


@pytest.fixture
def saved_as(tmp_path):
    """Saves text or bytes, and gives the path."""

    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
