"""Reads specs and scan files. A mistake is never passed over, and one reading finds them all."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from portal.errors import PortalError
from portal.files.yaml_files import Located, read_documents
from quality_app.specs import model, shapes, sql
from quality_app.specs.model import PROFILE, QUALITY, Rule
from quality_app.specs.shapes import KIND, RULE_KINDS, folded, is_number

_MOST_PROBLEMS_LISTED = 50
_NEEDED = {
    model.SET: "values",
    model.REGEX: "regex",
    model.STATISTIC: "statistic",
    model.ROW_CONDITION: "sqlExpression",
    model.TABLE_CONDITION: "sqlExpression",
    model.ASSERTION: "sqlStatement",
    model.TEMPLATE: "name",
}
_PARSERS: dict[str, Callable[[str], Any]] = {
    model.ROW_CONDITION: sql.row_condition,
    model.TABLE_CONDITION: sql.table_condition,
    model.ASSERTION: sql.query,
}
_USUAL_DIMENSIONS = {model.NON_NULL: "COMPLETENESS", model.UNIQUENESS: "UNIQUENESS"}


def read_scans(path: Path) -> list[Located]:
    if path.is_dir():
        raise PortalError(f"{path} is a folder.", remedy="Name a YAML or JSON file.")
    scans, problems = [], []
    for document in read_documents(path, str(path)):
        try:
            scans.append(scan_in(document))
        except PortalError as error:
            problems.append(str(error))
    if problems or not scans:
        raise PortalError("\n".join(problems) or f"{path} holds no spec.")
    return scans


def scan_in(document: Located) -> Located:
    """Returns the document in the shape of a scan file, also if it was a bare spec.

    Its error has a line for each mistake.
    """
    problems: list[str] = []
    scan = shapes.shaped(_wrapped(document), shapes.SCAN_FILE, problems)
    # A profile needs no setting, so its key may stand alone.
    if PROFILE in scan.lines and QUALITY not in scan:
        scan.setdefault(PROFILE, Located(scan.file, scan.lines[PROFILE]))
    problems = problems or [str(each) for each in _mistakes(scan)]
    if more := len(problems[_MOST_PROBLEMS_LISTED:]):
        problems[_MOST_PROBLEMS_LISTED:] = [f"And {more:,} more."]
    if problems:
        raise PortalError("\n".join(problems))
    for rule in scan.get(QUALITY, {}).get("rules", []):
        rule.setdefault("dimension", _USUAL_DIMENSIONS.get(Rule.of(rule, 0).kind, "VALIDITY"))
    return scan


def _wrapped(document: Located) -> Located:
    """What belongs to a spec and stands at the top goes into one."""
    keys = {folded(key) for key in document}
    if keys & {folded(QUALITY), folded(PROFILE)}:
        return document
    is_profile = "rules" not in keys and bool(keys & {"includefields", "excludefields"})
    outer = {folded(name) for name in shapes.SCAN_FILE} | set(shapes.OTHER_NAMES)
    scan, spec = Located(document.file, document.line), Located(document.file, document.line)
    for key, value in document.items():
        is_misspelt_wrapper = folded(key).startswith("data") and isinstance(value, Located)
        part = scan if folded(key) in outer or is_misspelt_wrapper else spec
        part[key], part.lines[key] = value, document.lines.get(key, document.line)
    scan[PROFILE if is_profile else QUALITY] = spec
    return scan


def _mistakes(scan: Located) -> Iterator[PortalError]:
    if scan.get("kind", KIND) != KIND:
        yield scan.error(f"Its kind is {scan['kind']}, and not {KIND}.", "kind")
    if QUALITY in scan and PROFILE in scan:
        yield scan.error(f"A scan has {QUALITY} or {PROFILE}, and not both.", PROFILE)
    trigger = scan.get("executionSpec", {}).get("trigger", {})
    for choice in (trigger, scan.get("executionIdentity", {}), scan.get("data", {})):
        if len(choice) > 1:
            yield choice.error(f"Give only one of {' and '.join(choice)}.")
    is_scheduled = "schedule" in getattr(trigger, "lines", ()) and set(trigger) <= {"schedule"}
    if is_scheduled and not trigger.get("schedule", {}).get("cron"):
        yield trigger.error("A schedule needs a cron.", "schedule")
    spec = scan.get(QUALITY) or scan.get(PROFILE) or Located(scan.file, scan.line)
    try:
        if spec.get("rowFilter"):
            sql.row_condition(spec["rowFilter"])
    except PortalError as error:
        yield spec.error(f"rowFilter: {error}", "rowFilter")
    rules = spec.get("rules", [])
    if PROFILE not in scan and not rules and not spec.get("enableCatalogBasedRules"):
        yield spec.error("The spec has no rules.", "rules")
    if len(rules) > model.MOST_RULES:
        yield spec.error(f"It has {len(rules):,} rules, and Dataplex takes {model.MOST_RULES:,}.", "rules")
        return
    for written in rules:
        try:
            _check_rule(written)
        except PortalError as error:
            yield error


def _check_rule(written: Located) -> None:
    kinds = [kind for kind in RULE_KINDS if kind in written] or [
        kind for kind in RULE_KINDS if kind in written.lines
    ]
    if not kinds:
        raise written.error(f"A rule needs one of {', '.join(RULE_KINDS)}.")
    if len(kinds) > 1:
        raise written.error(
            f"A rule has one kind, and this has {' and '.join(kinds)}. Start each with a dash."
        )
    [kind], terms = kinds, Rule.of(written, 0).terms
    if kind in model.COLUMN_KINDS and not written.get("column"):
        raise written.error(f"{kind} needs a column.")
    if kind in _NEEDED and not terms.get(_NEEDED[kind]):
        raise written.error(f"{kind} needs {_NEEDED[kind]}.", kind)
    if kind in (model.RANGE, model.STATISTIC):
        low, high = (terms.get(key, "") for key in ("minValue", "maxValue"))
        if not low and not high:
            raise written.error(f"{kind} needs minValue, maxValue or both.", kind)
        if is_number(low) and is_number(high) and Decimal(low) > Decimal(high):
            raise written.error(f"minValue {low} is above maxValue {high}.", kind)
    try:
        if kind in _PARSERS:
            _PARSERS[kind](terms[_NEEDED[kind]])
    except PortalError as error:
        raise written[kind].error(str(error), _NEEDED[kind]) from error
