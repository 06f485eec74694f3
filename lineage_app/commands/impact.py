"""`portal impact`. Against a portal's URL it needs neither Django nor a database."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from lineage_app.impact import reports
from portal.accounts.viewer import SYSTEM
from portal.cli import database
from portal.remote import PortalApi, add_remote_arguments
from portal.terminal import printable

HELP = "Show what a change to a table or a column reaches, by owning team."
_FORMATS = {"text": reports.as_text, "markdown": reports.as_markdown, "json": json.dumps}
# A comment on a pull request holds 65,536 characters.
_LISTED_IN_WORDS = 25


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("subject", metavar="TABLE[.COLUMN]")
    parser.add_argument("--format", choices=_FORMATS, default="text")
    for name in ("json", "markdown"):
        parser.add_argument(f"--{name}", dest="format", action="store_const", const=name, default="text")
    parser.add_argument("--all", action="store_true", help="list every table, as JSON does")
    parser.add_argument(
        "--fail-on", choices=reports.USES, help="exit 1 if a table is reached in this way, or in a surer one"
    )
    add_remote_arguments(parser)


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    listed = 0 if options["all"] or options["format"] == "json" else _LISTED_IN_WORDS
    if options["url"]:
        query = urlencode({"node": options["subject"], "listed": listed}, errors="replace")
        impact = PortalApi(options["url"], options["token"]).call(f"lineage/impact?{query}", needs={"teams"})
    else:
        with database():
            from lineage_app.graph.lookup import card_and_column
            from lineage_app.impact.services import impact_of
            from lineage_app.json_fields import typed

            subject = typed(options["subject"])
            impact = impact_of(*card_and_column(subject, SYSTEM), SYSTEM, listed=listed)
    say(printable(_FORMATS[options["format"]](impact)))  # type: ignore[operator]
    return int(bool(options["fail_on"]) and reports.fails(impact, options["fail_on"]))
