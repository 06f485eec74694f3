"""`portal scan`, which needs neither Django nor a database."""

import contextlib
import json
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from portal.errors import PortalError
from portal.files.yaml_files import Located
from portal.terminal import printable
from quality_app import reports
from quality_app.commands import data
from quality_app.commands.data import Options
from quality_app.engine.bigquery import table_id_of
from quality_app.engine.results import PARTIAL, quality_result
from quality_app.engine.scans import run_scan
from quality_app.specs.lint import lint
from quality_app.specs.model import QUALITY, Spec
from quality_app.specs.reader import read_scans
from quality_app.specs.shapes import Json

HELP = "Run a Dataplex quality spec on files or on BigQuery. Exit 0: passed. 1: bad data. 2: it did not run."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="a spec or a scan file, in YAML or JSON")
    parser.add_argument(
        "--lint", action="store_true", help="only check the spec; exit 1 if there are warnings"
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    data.add_data_options(parser)


def run(options: Options, say: Callable[[str], None]) -> int:
    path = Path(options["spec"]).expanduser()
    if options["lint"]:
        return _lint(data.chosen(read_scans(path), options), options, say)
    if junit := options["junit"]:
        reports.write_junit(junit, path.name, None, "The scan was stopped, or crashed.")
    try:
        result = _scan(_for_one_table(data.chosen(read_scans(path), options), options), options)
    except PortalError as error:
        if junit:
            reports.write_junit(junit, path.name, None, str(error))
        if options["json"]:
            say(json.dumps({"passed": False, "error": str(error)}))
        raise
    if junit:
        reports.write_junit(junit, path.name, result)
    say(json.dumps(result) if options["json"] else printable(reports.quality_text(result, path.name)))
    return 0 if result["passed"] else 1


def _lint(scans: list[Located], options: Options, say: Callable[[str], None]) -> int:
    _quality_scans_in(scans)
    has_data = options["data"] or options["table"]
    with data.warehouse_for(options) if has_data else contextlib.nullcontext() as warehouse:
        found = [each.text for scan in scans for each in lint(scan, warehouse.schema if warehouse else ())]
    rules = sum(len(Spec(scan).rules) for scan in scans)
    summary = f"{reports.plural(rules, 'rule')}, {reports.plural(len(found), 'warning')}."
    text = printable("\n".join([*found, summary]))
    say(json.dumps({"rules": rules, "warnings": found}) if options["json"] else text)
    return 1 if found else 0


def _quality_scans_in(scans: list[Located]) -> list[Located]:
    if not (quality := [each for each in scans if QUALITY in each]):
        raise PortalError("This is a profile scan.", remedy="Run it with `portal profile SPEC`.")
    return quality


def _for_one_table(scans: list[Located], options: Options) -> list[Located]:
    quality = _quality_scans_in(scans)
    if len({data.table_named_in(each) for each in quality} - {""}) <= 1:
        return quality
    wanted = ".".join(table_id_of(options["table"])) if options["table"] else None
    if any(data.table_named_in(each) == wanted for each in quality):
        return [each for each in quality if data.table_named_in(each) in (wanted, "")]
    listed = [f"{number} is for {data.table_named_in(each) or 'any'}" for number, each in enumerate(scans, 1)]
    raise PortalError(
        f"The file's documents are for different tables: {', '.join(listed[:20])}.",
        remedy="Choose one with --document N.",
    )


def _scan(scans: list[Located], options: Options) -> Json:
    """Several documents give one result, each with its own filter and sample."""
    specs, clock = [Spec(each) for each in scans], data.clock_of(options)
    if options["since"] and not any(spec.incremental_field for spec in specs):
        raise PortalError("--since needs a scan file with an incremental field, in executionSpec.field.")
    with data.warehouse_for(options, max(map(data.table_named_in, scans))) as warehouse:
        for finding in (each for scan in scans for each in lint(scan, warehouse.schema)):
            data.warn(finding.text)
        results = [run_scan(spec, warehouse, clock=clock, start=options["since"]).result for spec in specs]
    rules = [rule for each in results for rule in each["rules"]]
    result = results[0] | quality_result(rules, max(map(reports.row_count, results)))
    for note in {each[PARTIAL] for each in results if PARTIAL in each}:
        if result["passed"]:
            raise PortalError(f"No rule failed, but that is no pass. {note}")
        data.warn(note)
        result[PARTIAL] = note
    return result
