"""Keeps the manual true."""

import argparse
import re

from django.core.management import get_commands, load_command_class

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


def flags_of(parser):
    for action in parser._actions:
        yield from action.option_strings
        for each in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from flags_of(each)


def test_every_command_in_the_manual_takes_the_flags_that_it_is_shown_with():
    text = "\n".join(path.read_text() for path in PAGES)
    shown = re.findall(r"(?:\./run|[`$(]portal|exec web portal) ([a-z]\w+)([^`#\n]*)", text)
    cells = re.findall(r"^\| (`.*?`) \| ", page("commands.md"), re.M)
    shown += [each for cell in cells for each in re.findall(r"`(\w+)([^`]*)`", cell)]
    assert len(shown) > 50
    for name, rest in shown:
        parser = load_command_class(get_commands()[name], name).create_parser("portal", name)
        flags = set(re.findall(r"--[a-z][a-z-]*", rest.replace("[no-]", "")))
        assert (name, flags - set(flags_of(parser))) == (name, set())


def test_every_unverified_assumption_is_listed():
    assert [name for name in vars(unverified) if name.isupper() and name not in page("google-cloud.md")] == []


def test_links_lead_somewhere():
    links = [
        (path, target) for path in PAGES for target in re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text())
    ]
    assert links
    assert [(path.name, target) for path, target in links if not (path.parent / target).exists()] == []
