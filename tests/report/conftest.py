import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        stop = pytest.fail if os.environ.get("WHICHK_REQUIRE_ALL_TESTS") else pytest.skip
        stop(f"needs {names[0]} on the PATH")
    return found


@pytest.fixture(scope="module")
def browser():
    found = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Playwright drives only its own build, so this one is driven by Mozilla's Marionette, and kept offline."""
    from marionette_driver.marionette import Marionette

    folder, offline = tmp_path_factory.mktemp("firefox"), {"network.dns.disabled": True}
    client = Marionette(
        bin=program("firefox-esr", "firefox"),
        port=0,
        headless=True,
        prefs=offline,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
    )
    client.start_session()
    yield client
    client.cleanup()
