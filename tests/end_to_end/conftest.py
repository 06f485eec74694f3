import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from portal.runtime.processes import exclusively
from tests.end_to_end.running_portal import Portal
from tests.portal.people.provider import identity_provider

ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Syncs and scans give way to other work, so beside other tests they can take ten times as long.
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=ONLY_LOOPBACK)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium, signed_in):
    contexts, complaints = [], []

    def opened(**options):
        contexts.append(chromium.new_context(**signed_in, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.goto("/")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Gives a new home a copy of an empty database, which spares it the seconds that migrations take."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with exclusively(shared / "empty.lock"):
        if not (shared / "empty").exists():
            Portal(shared / "empty").command("source", "list")

    def copied_into(home):
        home.mkdir(mode=0o700)
        subprocess.run(["cp", "-a", shared / "empty/postgres", home], check=True)
        return home

    return copied_into


@pytest.fixture(scope="package")
def demo(tmp_path_factory, migrated):
    """Shared, so a test leaves it fit for the others."""
    with (
        identity_provider() as provider,
        Portal(migrated(tmp_path_factory.mktemp("demo") / "home"), **provider.variables).start(
            "demo"
        ) as portal,
    ):
        portal.provider = provider
        yield portal
