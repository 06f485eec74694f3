"""Runs a spec's rules. Row rules, aggregates and simple assertions share one pass over the data."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from typing import Any

from sqlglot import exp

from portal.errors import PortalError
from portal.google.queries import OverTheCap
from portal.google.unverified import IGNORED_NULLS_ARE_EVALUATED
from quality_app.engine import checks
from quality_app.engine.checks import Check, check_for, count_all
from quality_app.engine.columns import Column
from quality_app.engine.results import Outcome, partial_note, quality_result, reading_notes
from quality_app.engine.selection import Selection, select_from_data
from quality_app.engine.warehouse import UnreadableFile, Warehouse
from quality_app.specs import model
from quality_app.specs.model import Rule, Spec
from quality_app.specs.shapes import Json

_RULES_WORTH_A_PASS = 20


@contextlib.contextmanager
def blaming(rule: Rule) -> Iterator[None]:
    try:
        yield
    except PortalError as error:
        raise rule.error(error) from error


def check_runs_here(spec: Spec) -> None:
    for key in ("enableCatalogBasedRules", "filter"):
        if spec.settings.get(key):
            raise PortalError(f"With {key}, only Dataplex knows which rules to run.")
    if templates := [each for each in spec.active_rules if each.kind == model.TEMPLATE and not each.sql]:
        raise PortalError("\n".join(str(each.error(checks.only_in_dataplex(each))) for each in templates))


def planned(spec: Spec, warehouse: Warehouse) -> list[Check]:
    """Raises PortalError with a line for each rule that cannot run."""
    check_runs_here(spec)
    found, problems = [], []
    for rule in spec.active_rules:
        try:
            found.append(check_for(rule, warehouse.schema))
        except PortalError as error:
            problems.append(str(rule.error(error)))
    if problems:
        raise PortalError("\n".join(problems))
    return found


def _shared_query(selection: Selection, some: list[Check]) -> tuple[str, dict[exp.Expr, int]]:
    """Returns the query, and the place of each measure in it. Equal ones are computed once."""
    places: dict[exp.Expr, int] = {}
    for measure in (
        count_all(),
        selection.latest(),
        *(each for check in some for each in check.measures.values()),
    ):
        places.setdefault(measure, len(places))
    values = [exp.alias_(measure, f"_m{place}") for measure, place in places.items()]
    return selection.sql(select_from_data(*values)), places


def _many_of_one_column(every_check: list[Check]) -> dict[Column, list[Check]]:
    by_column = defaultdict(list)
    for check in every_check:
        if check.decided_by:
            by_column[check.decided_by].append(check)
    return {column: own for column, own in by_column.items() if len(own) >= _RULES_WORTH_A_PASS}


def _count_by_value(
    selection: Selection, column: Column, some: list[Check], rows: int
) -> dict[exp.Expr, int]:
    """Tests each value of the column once, however many rows have it. Returns each measure's count."""
    measures = list(dict.fromkeys(each for check in some for each in check.measures.values()))
    size = exp.column(f"{column.name}_rows", quoted=True)
    by_value = select_from_data(column.node(), count_all().as_(size.this.copy())).group_by(column.node())
    sums = [exp.Sum(this=exp.If(this=each.this.copy(), true=size.copy())) for each in measures]
    query = exp.Select(expressions=[exp.Sum(this=size), *sums]).from_(
        by_value.subquery("by_value"), copy=False
    )
    seen, *counts = (int(each or 0) for each in selection.warehouse.rows(selection.sql(query))[0])
    if seen != rows:
        raise PortalError("The table changed while it was being scanned.", remedy="Scan it again.")
    return dict(zip(measures, counts, strict=True))


def _measure(selection: Selection, every_check: list[Check]) -> tuple[int, Any, dict[exp.Expr, Any]]:
    """Returns the number of rows, the newest time in them, and the value of each measure."""
    apart = _many_of_one_column(every_check) if selection.warehouse.is_free_to_read else {}
    query, places = _shared_query(selection, [each for each in every_check if each.decided_by not in apart])
    [values] = selection.warehouse.rows(query)
    measured = {measure: values[place] for measure, place in places.items()}
    for column, own in apart.items():
        measured |= _count_by_value(selection, column, own, values[0])
    return values[0], values[1], measured


def _traced(error: PortalError, selection: Selection, suspects: list[Check]) -> PortalError:
    """Halves the rules until one is left that fails alone."""

    def failure(some: list[Check]) -> PortalError | None:
        try:
            selection.warehouse.check(_shared_query(selection, some)[0])
        except PortalError as own:
            return own
        return None

    if isinstance(error, OverTheCap) or not getattr(error, "can_be_traced", True):
        return error
    if own := failure([]):
        is_the_filters = selection.spec.row_filter and not isinstance(own, UnreadableFile)
        return PortalError(f"rowFilter: {own}") if is_the_filters else own
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[:half] if failure(suspects[:half]) else suspects[half:]
    return suspects[0].rule.error(own) if (own := failure(suspects)) else error


def run_scan(
    spec: Spec,
    warehouse: Warehouse,
    *,
    clock: datetime,
    start: str = "",
    end: str = "",
    with_queries: bool = True,
) -> Outcome:
    """`start` and `end` bound an incremental window. Raises PortalError if any rule cannot run."""
    selection, every_check = Selection(spec, warehouse, clock, start, end), planned(spec, warehouse)
    selection.data  # noqa: B018 - a mistake in it is no rule's
    try:
        rows, latest, values = _measure(selection, every_check)
    except PortalError as error:
        raise _traced(error, selection, every_check) from error
    selection = selection.until(latest)
    results: dict[Rule, Json] = {rule: {"rule": rule.body, "passed": None} for rule in spec.rules}
    observed = {}
    for check in every_check:
        measured = {name: values[measure] for name, measure in check.measures.items()}
        with blaming(check.rule):
            results[check.rule] |= _verdict(check, measured, rows, selection)
            if check.failing_rows and with_queries:
                results[check.rule]["failingRowsQuery"] = warehouse.standalone(
                    selection.repeatable.sql(check.failing_rows, check.only_rows)
                )
        if checks.OBSERVED in measured:
            observed[spec.rules.index(check.rule)] = measured[checks.OBSERVED]
    result = quality_result(list(results.values()), rows) | selection.scanned_data()
    result |= partial_note(spec, warehouse.hidden_part) | reading_notes(warehouse.notes)
    return Outcome(result, selection.next_start, observed)


def _own_count(check: Check, selection: Selection) -> int:
    assert check.own_count is not None
    return int(selection.warehouse.rows(selection.sql(check.own_count, check.only_rows))[0][0])


def _verdict(check: Check, measured: dict[str, Any], rows: int, selection: Selection) -> Json:
    rule = check.rule
    nulls = measured.get(checks.NULLS, 0)
    if rule.is_a_query:
        count = measured[checks.FAILING] if checks.FAILING in measured else _own_count(check, selection)
        # Only a template takes a threshold, which is a share of the rows that it looked at.
        may_fail = (1 - Fraction(str(rule.threshold))) * (rows - nulls) if rule.kind == model.TEMPLATE else 0
        return {"passed": count <= may_fail, "assertionRowCount": str(count)}
    if not rule.is_by_row:
        # With no rows a statistic has nothing to judge, but a condition on volume or freshness has.
        return {"passed": measured[checks.HOLDS] is True or (rule.kind == model.STATISTIC and not rows)}
    passing = measured[checks.PASSING]
    evaluated = rows
    if rule.ignores_null:
        evaluated, passing = (
            (rows, passing + nulls) if IGNORED_NULLS_ARE_EVALUATED else (rows - nulls, passing)
        )
    return {
        "passed": not evaluated or passing / evaluated >= rule.threshold,
        "evaluatedCount": str(evaluated),
        "passedCount": str(passing),
        "nullCount": str(nulls),
    } | ({"passRatio": passing / evaluated} if evaluated else {})


def failing_rows_sql(rule: Rule, selection: Selection) -> str:
    with blaming(rule):
        check = check_for(rule, selection.warehouse.schema)
        if check.failing_rows is None:
            raise PortalError("It is about the whole table, and has no failing rows.")
        return selection.sql(check.failing_rows, check.only_rows)
