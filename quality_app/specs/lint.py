"""What is valid in a spec, and likely not what its writer meant."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from catalog_app.discovery.schema import Schema, every_field
from portal.files.yaml_files import Located
from portal.typos import nearest
from quality_app.specs import model, sql
from quality_app.specs.model import PROFILE, QUALITY, Rule, Spec
from quality_app.specs.shapes import RULE_KINDS

DIMENSIONS = ("COMPLETENESS", "VALIDITY", "UNIQUENESS", "CONSISTENCY", "ACCURACY", "FRESHNESS", "VOLUME")
_RULE_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST_DESCRIPTION = 1024
_PSEUDO_COLUMNS = ("_TABLE_SUFFIX", "_PARTITIONTIME", "_PARTITIONDATE")


class Finding(NamedTuple):
    text: str
    # It runs here, and Dataplex would not take it.
    is_refused: bool = False


def lint(scan: Located, schema: Schema = ()) -> Iterator[Finding]:
    spec, written = Spec(scan), scan.get(QUALITY) or scan[PROFILE]
    for rule, lines in zip(spec.rules, written.get("rules", []), strict=True):
        for key, cause in _doubts(rule, lines, spec):
            yield Finding(str(lines.error(cause, key)))
        for key, cause in _refusals(rule):
            yield Finding(str(lines.error(cause, key)), True)
        if _compares_dates_as_text(rule, schema):
            cause = (
                f"{rule.column} is STRING, so it is compared as text. That suits only dates as YYYY-MM-DD."
            )
            yield Finding(str(lines.error(cause, rule.kind)))
        for cause in _unknown(columns_of_rule(rule), schema):
            yield Finding(str(lines.error(cause, "column" if rule.column in cause else rule.kind)))
    if spec.rules and not spec.active_rules:
        yield Finding(str(written.error("Every rule is suspended, so nothing is checked.", "rules")))
    if spec.row_filter:
        for cause in _unknown(_columns_in(sql.row_condition(spec.row_filter)), schema):
            yield Finding(str(written.error(cause, "rowFilter")))
    for key in ("includeFields", "excludeFields"):
        for cause in _unknown(written.get(key, {}).get("fieldNames", []), schema):
            yield Finding(str(written.error(cause, key)))
    for cause in _unknown([spec.incremental_field], schema):
        yield Finding(str(scan.error(cause, "executionSpec")))


def _doubts(rule: Rule, lines: Located, spec: Spec) -> Iterator[tuple[str, str]]:
    if rule.is_by_row and lines.get("threshold") == 0:
        yield "threshold", "threshold: 0 means 1.0, so every row must pass."
    if spec.sampling_percent < 100 and not rule.is_suspended:
        sample = f"A sample of {spec.sampling_percent:g}%"
        if rule.kind == model.UNIQUENESS:
            yield rule.kind, f"{sample} misses most duplicates, so it cannot show uniqueness."
        elif rule.is_by_row and rule.threshold == 1:
            yield "threshold", f"{sample} cannot show that every row passes, as a threshold of 1.0 asks."
    if "dimension" not in lines.lines:
        yield "", f"It has no dimension, and counts under {rule.dimension}."
    elif rule.dimension not in DIMENSIONS:
        for close in difflib.get_close_matches(rule.dimension, DIMENSIONS, 1, 0.8):
            yield "dimension", f"{rule.dimension} is a dimension of your own. Did you mean {close}?"
    empty = [kind for kind in RULE_KINDS if kind in lines.lines and kind != rule.kind]
    # A tool writes every kind that is not chosen as null, and a person does not.
    for kind in empty if len(empty) < 3 else []:
        yield kind, f"{kind} is empty, and is not checked. To check it, make it a rule of its own."
    if "debugQueries" in rule.body:
        yield "debugQueries", "Only Dataplex runs debugQueries."


def _compares_dates_as_text(rule: Rule, schema: Schema) -> bool:
    return any(_DATE.match(rule.terms.get(key, "")) for key in ("minValue", "maxValue")) and any(
        path.casefold() == rule.column.casefold() and each.type == "STRING"
        for path, each in every_field(schema)
    )


def _refusals(rule: Rule) -> Iterator[tuple[str, str]]:
    if rule.body.get("ignoreNull") and rule.kind not in (*model.NULL_AWARE_KINDS, model.TEMPLATE):
        yield "ignoreNull", f"ignoreNull has no effect on {rule.kind}."
    if "threshold" in rule.body and not rule.is_by_row and rule.kind != model.TEMPLATE:
        yield "threshold", f"A threshold has no effect on {rule.kind}."
    if not _RULE_NAME.fullmatch(rule.body.get("name", "a")):
        yield (
            "name",
            "For Dataplex a name has at most 63 letters, digits and hyphens, and starts with a letter.",
        )
    if len(rule.body.get("description", "")) > _LONGEST_DESCRIPTION:
        yield "description", f"For Dataplex a description has at most {_LONGEST_DESCRIPTION:,} characters."
    if not re.fullmatch("[A-Z]*", rule.dimension):
        yield "dimension", "For Dataplex a dimension has only the letters A to Z."
    if rule.sql.endswith(";"):
        yield rule.kind, "Dataplex takes no semicolon."


def _columns_in(tree: exp.Expr) -> list[str]:
    """What is inside a subquery may be another table's."""
    nodes = sql.outside_subqueries(tree)
    return [each.parts[0].name for each in nodes if isinstance(each, exp.Column) and each.table != sql.DATA]


def columns_of_rule(rule: Rule) -> list[str]:
    if rule.is_a_query:
        condition = sql.simple_filter(sql.query(rule.sql))
    else:
        condition = sql.of_rule(rule) if rule.sql else None
    return [rule.column, *(_columns_in(condition) if condition else [])]


def _unknown(names: list[str], schema: Schema) -> Iterator[str]:
    for name in dict.fromkeys(filter(None, names)) if schema else ():
        if name.upper() in _PSEUDO_COLUMNS:
            continue
        if not any(path.strip().casefold() == name.strip("`").casefold() for path, _ in every_field(schema)):
            yield no_such_column(name, schema)


def no_such_column(name: str, schema: Schema) -> str:
    return f"The table has no column {name[:200]}. {nearest(name, [path for path, _ in every_field(schema)])}"
