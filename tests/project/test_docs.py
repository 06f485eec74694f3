"""Keeps the manual true."""

import re

from django.core.management import get_commands

from portal.google import unverified
from tests.helpers import ROOT

APPS = ["portal", *(path.name for path in ROOT.glob("*_app"))]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_documented_variables_are_the_ones_that_are_read():
    source = "".join(path.read_text() for app in APPS for path in ROOT.glob(f"{app}/**/*.py"))
    assert set(re.findall(r"(?:\||,) `(PORTAL_\w+)`", page("configuration.md"))) == set(
        re.findall(r'"(PORTAL_\w+)"', source)
    )


def test_the_documented_commands_are_the_ones_that_exist():
    ours = {name for name, app in get_commands().items() if app in APPS}
    documented = set(re.findall(r"^\| `(\w+)", page("commands.md"), re.M))
    assert ours <= documented <= set(get_commands())


def test_every_unverified_assumption_is_listed():
    assert [name for name in vars(unverified) if name.isupper() and name not in page("google-cloud.md")] == []


def test_links_lead_somewhere():
    links = [
        (path, target) for path in PAGES for target in re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text())
    ]
    assert links
    assert [(path.name, target) for path, target in links if not (path.parent / target).exists()] == []
