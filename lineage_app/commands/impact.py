"""`portal impact`. Against a portal's URL it needs neither Django nor a database."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from lineage_app.comparison import reports as compared
from lineage_app.impact import reports
from portal.accounts.viewer import SYSTEM
from portal.cli import database
from portal.errors import PortalError
from portal.files.text import add_encoding_option
from portal.remote import PortalApi, add_remote_arguments
from portal.terminal import printable

HELP = (
    "Show what a change to a table or a column reaches, by owning team. Or compare two versions of a project."
)
_FORMATS = {"text": reports.as_text, "markdown": reports.as_markdown, "json": json.dumps}
# A comment on a pull request holds 65,536 characters.
_LISTED_IN_WORDS = 25


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("subject", metavar="TABLE[.COLUMN]", nargs="?")
    parser.add_argument(
        "--base", type=Path, metavar="OLD", help="a folder of SQL, a dbt manifest or a Dataform graph"
    )
    parser.add_argument("--head", type=Path, metavar="NEW", help="the same after the change")
    parser.add_argument("--project", default="", metavar="P", help="of tables that name none")
    parser.add_argument("--schemas", type=Path, metavar="FILE", help="the columns of tables from elsewhere")
    parser.add_argument("--targets", action="append", default=[], metavar="PATTERN", help="as for trace")
    add_encoding_option(parser)
    parser.add_argument("--format", choices=_FORMATS, default="text")
    for name in ("json", "markdown"):
        parser.add_argument(f"--{name}", dest="format", action="store_const", const=name, default="text")
    parser.add_argument("--all", action="store_true", help="list every table, as JSON does")
    parser.add_argument(
        "--fail-on",
        choices=sorted({*reports.USES, *compared.OUTCOMES}),
        help="exit 1 if a table is reached in this way, or in a surer one",
    )
    add_remote_arguments(parser)


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    is_comparing = bool(options["base"] and options["head"])
    if is_comparing == bool(options["subject"]) or bool(options["base"]) != bool(options["head"]):
        raise PortalError("Give either a table, or --base and --head.")
    if options["fail_on"] not in (None, *(allowed := compared.OUTCOMES if is_comparing else reports.USES)):
        raise PortalError(f"Here --fail-on takes one of {', '.join(allowed)}.")
    return (_compare if is_comparing else _follow)(options, say)


def _compare(options: dict[str, Any], say: Callable[[str], None]) -> int:
    from lineage_app.comparison.changes import Comparison
    from lineage_app.comparison.outside import with_what_the_portal_knows
    from lineage_app.comparison.projects import read_version
    from lineage_app.sql_files.scripts import read_schemas

    portal = PortalApi(options["url"], options["token"]) if options["url"] else None
    schemas = read_schemas(options["schemas"], options["encoding"]) if options["schemas"] else {}
    base, head = (
        read_version(options[each], options["project"], options["targets"], options["encoding"])
        for each in ("base", "head")
    )
    base.schemas, head.schemas = base.schemas | schemas, head.schemas | schemas
    comparison = Comparison(base, head)
    report = with_what_the_portal_knows(comparison, portal) if portal else comparison.report()
    formats: dict[str, Callable[[Any], str]] = {
        "text": compared.as_text,
        "markdown": compared.as_markdown,
        "json": json.dumps,
    }
    say(printable(formats[options["format"]](report)))
    return int(bool(options["fail_on"]) and compared.fails(report, options["fail_on"]))


def _follow(options: dict[str, Any], say: Callable[[str], None]) -> int:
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
