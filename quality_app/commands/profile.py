"""`portal profile`, which needs neither Django nor a database."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from portal.errors import PortalError
from portal.files.yaml_files import as_yaml
from portal.terminal import printable
from quality_app import reports
from quality_app.commands import data
from quality_app.commands.data import Options
from quality_app.engine.columns import MOMENTS
from quality_app.engine.profiles import Facts, run_profile
from quality_app.engine.results import READING_NOTES, Outcome
from quality_app.engine.selection import moment_text
from quality_app.engine.suggestions import suggested_rules
from quality_app.specs.model import MOST_RULES, PROFILE, Spec
from quality_app.specs.reader import read_scans
from quality_app.specs.shapes import Json

HELP = "Profile the columns of files or of a BigQuery table, or suggest quality rules from them."
_TOP_VALUES_PRINTED, _LONGEST_PRINTED = 5, 40


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "spec", metavar="SPEC", nargs="?", help="a profile scan's file, for its columns and filter"
    )
    parser.add_argument("--suggest", action="store_true", help="print a spec that passes on these rows")
    data.add_data_options(parser)


def run(options: Options, say: Callable[[str], None]) -> int:
    spec, clock = _spec(options), data.clock_of(options)
    if options["since"] and not spec.incremental_field:
        raise PortalError("--since needs a scan file with an incremental field, in executionSpec.field.")
    with data.warehouse_for(options) as warehouse:
        outcome = run_profile(spec, warehouse, clock=clock, start=options["since"])
    if options["suggest"]:
        suggested = _suggested(spec, outcome, clock)
        text = json.dumps(suggested, ensure_ascii=False) if options["json"] else as_yaml(suggested)
        say(text.rstrip("\n"))
    else:
        say(json.dumps(outcome.result) if options["json"] else printable(_as_text(outcome)))
    return 0


def _spec(options: Options) -> Spec:
    if not options["spec"]:
        return Spec({PROFILE: {}})
    scans = data.chosen(read_scans(Path(options["spec"]).expanduser()), options)
    if len(profiles := [each for each in scans if PROFILE in each]) != 1:
        raise PortalError(
            f"{options['spec']} has {reports.plural(len(profiles), 'profile scan')}.",
            remedy="Choose one with --document N." if profiles else "Quality rules run with `portal scan`.",
        )
    return Spec(profiles[0])


def _suggested(spec: Spec, outcome: Outcome, clock: datetime) -> Json:
    if not (rows := reports.row_count(outcome.result)):
        raise PortalError("There are no rows to suggest rules from.")
    if spec.sampling_percent < 100 or spec.incremental_field:
        raise PortalError("Rules that are suggested from a sample or a window may fail on the whole table.")
    rules = suggested_rules(list(outcome.observed.values()), rows, clock)
    if len(rules) > MOST_RULES:
        first = rules[MOST_RULES]["name"]
        data.warn(f"A spec has at most {MOST_RULES:,} rules, so those from {first} on are left out.")
    return ({"rowFilter": spec.row_filter} if spec.row_filter else {}) | {"rules": rules[:MOST_RULES]}


def _as_text(outcome: Outcome) -> str:
    lines = [reports.plural(reports.row_count(outcome.result), "row"), *outcome.result.get(READING_NOTES, [])]
    facts: Facts
    for line, facts in zip(reports.column_lines(outcome.result), outcome.observed.values(), strict=True):
        distinct = f", {facts['distinct']:,} distinct ({line.distinct})" if line.distinct else ""
        lines.append(f"{line.name} {line.type}: {line.nulls} NULL{distinct}")
        if facts.column.type in MOMENTS and facts["low"]:
            lines.append(f"  {moment_text(facts['low'])} to {moment_text(facts['high'])}")
        lines += [f"  {line.spread}"] if line.spread else []
        if line.top and line.top[0][1] != "1":
            top = line.top[:_TOP_VALUES_PRINTED]
            lines.append("  top: " + ", ".join(f"{text[:_LONGEST_PRINTED]!r} {count}" for text, count in top))
    return "\n".join(lines)
