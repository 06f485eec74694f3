"""Each kind of rule as GoogleSQL: what it adds to the shared pass, and its query for failing rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from catalog_app.discovery.schema import Field, Schema
from portal.errors import PortalError
from portal.google.unverified import REGEX_MATCHES_A_PART
from quality_app.engine.columns import NUMBERS, Column, column_of
from quality_app.engine.selection import select_from_data
from quality_app.specs import model, sql
from quality_app.specs.model import Rule
from quality_app.specs.shapes import is_number

PASSING, FAILING, NULLS, HOLDS, OBSERVED = "passing", "failing", "nulls", "holds", "observed"


@dataclass
class Check:
    rule: Rule
    # Aggregates over ${data()}, by what they tell.
    measures: dict[str, exp.Expr] = field(default_factory=dict)
    failing_rows: exp.Query | None = None
    # Counts the rows that fail, where the shared pass cannot.
    own_count: exp.Query | None = None
    # Narrows ${data()} for those two queries.
    only_rows: exp.Expr | None = None
    # The column whose value alone decides whether a row passes, if equal values of it are alike in all.
    decided_by: Column | None = None


def count_of(condition: exp.Expr) -> exp.Expr:
    return exp.CountIf(this=condition)


def count_all() -> exp.Expr:
    return exp.Count(this=exp.Star())


def _rows_where(condition: exp.Expr) -> exp.Select:
    return select_from_data(exp.Star()).where(condition, copy=False)


def _within(value: Callable[[], exp.Expr], column: Column, rule: Rule) -> exp.Expr:
    tests = []
    for side, loose, strict in (("Min", exp.GTE, exp.GT), ("Max", exp.LTE, exp.LT)):
        if bound := rule.terms.get(f"{side.lower()}Value"):
            if column.type == "STRING" and is_number(bound):
                raise PortalError(
                    f"{column.name} is STRING, so it has no numeric range.",
                    remedy="In a text file, one cell that is no number makes it so. "
                    f"Use a row condition with SAFE_CAST({column.name} AS FLOAT64).",
                )
            compare = strict if rule.terms.get(f"strict{side}Enabled") else loose
            tests.append(compare(this=value(), expression=column.literal(bound)))
    return exp.and_(*tests, copy=False)


def _row_condition(rule: Rule, column: Column) -> exp.Expr:
    if rule.kind == model.NON_NULL:
        return exp.not_(column.node().is_(exp.null()))
    if rule.kind == model.RANGE:
        return _within(column.node, column, rule)
    if rule.kind == model.SET:
        return exp.In(this=column.node(), expressions=[column.literal(each) for each in rule.terms["values"]])
    pattern = rule.terms["regex"] if REGEX_MATCHES_A_PART else f"^(?:{rule.terms['regex']})$"
    return exp.RegexpLike(this=column.as_text(), expression=exp.Literal.string(pattern))


def _by_row(rule: Rule, condition: exp.Expr, column: Column | None) -> Check:
    failing: exp.Expr = exp.not_(exp.Is(this=exp.paren(condition), expression=exp.true()), copy=False)
    measures = {PASSING: count_of(condition)}
    if column:
        measures[NULLS] = count_of(column.node().is_(exp.null()))
        if rule.ignores_null:
            failing = exp.and_(exp.not_(column.node().is_(exp.null())), failing, copy=False)
    return Check(rule, measures, _rows_where(failing))


def _uniqueness(rule: Rule, column: Column) -> Check:
    """One row of each value passes, as in Dataplex. The failing rows show all rows of a repeated value."""
    is_null = column.node().is_(exp.null())
    repeated = select_from_data(column.key().as_("repeated")).where(exp.not_(is_null))
    repeated = repeated.group_by("repeated").having(count_all() > 1)
    is_repeated = exp.In(this=column.key(), query=repeated.subquery())
    return Check(
        rule,
        {NULLS: count_of(is_null), PASSING: exp.Count(this=exp.Distinct(expressions=[column.key()]))},
        _rows_where(is_repeated if rule.ignores_null else exp.or_(is_null, is_repeated)),
    )


def _statistic(rule: Rule, column: Column) -> Check:
    aggregate = {"MEAN": exp.Avg, "MIN": exp.Min, "MAX": exp.Max}[rule.terms["statistic"]]
    if aggregate is exp.Avg and column.type not in (*NUMBERS, "NULL"):
        raise PortalError(f"{column.name} is {column.type}, which has no mean.")
    typed = Column(column.path, Field(column.name, "FLOAT64")) if column.type == "NULL" else column
    if column.type == "NULL" and not all(
        is_number(rule.terms.get(key, "0")) for key in ("minValue", "maxValue")
    ):
        typed = column
    holds = _within(lambda: aggregate(this=column.node()), typed, rule)
    return Check(rule, {HOLDS: holds, OBSERVED: aggregate(this=column.node())})


def _assertion(rule: Rule, schema: Schema, unless_null: Column | None) -> Check:
    """The query does not get the rows in which `unless_null` is NULL."""
    query = sql.query(rule.sql)
    counting = exp.select(count_all()).from_(query.subquery())
    if unless_null:
        is_null = unless_null.node().is_(exp.null())
        return Check(rule, {NULLS: count_of(is_null)}, query, counting, only_rows=exp.not_(is_null))
    if (condition := sql.simple_filter(query)) is None:
        return Check(rule, {}, query, counting)
    for listed in query.selects:
        if isinstance(listed, exp.Column) and not listed.is_star:
            column_of(".".join(each.name for each in listed.parts if each.name != sql.DATA), schema)
    return Check(rule, {FAILING: count_of(condition)}, query)


def only_in_dataplex(rule: Rule) -> PortalError:
    return PortalError(
        "Its template is not known here, so it runs only in Dataplex."
        if rule.kind == model.TEMPLATE
        else "This kind of rule runs only in Dataplex.",
        remedy="Write its SQL as a sqlAssertion, or suspend it.",
    )


def check_for(rule: Rule, schema: Schema) -> Check:
    column = column_of(rule.column, schema) if rule.column else None
    if rule.kind == model.ROW_CONDITION:
        return _by_row(rule, sql.row_condition(rule.sql), column)
    if rule.kind == model.TABLE_CONDITION:
        # What is no truth value is an error in a condition, where on its own it would merely not be true.
        holds = exp.If(this=sql.table_condition(rule.sql), true=exp.true(), false=exp.false())
        return Check(rule, {HOLDS: holds})
    if rule.is_a_query:
        return _assertion(rule, schema, column if rule.ignores_null else None)
    if column is None or rule.kind not in model.COLUMN_KINDS:
        raise only_in_dataplex(rule)
    if rule.kind != model.NON_NULL and not column.is_scalar:
        raise PortalError(f"{column.name} is {column.type}, and {rule.kind} takes a simple value.")
    if rule.kind == model.UNIQUENESS:
        return _uniqueness(rule, column)
    if rule.kind == model.STATISTIC:
        return _statistic(rule, column)
    check = _by_row(rule, _row_condition(rule, column), column)
    # 0 and -0 are equal, and have different texts.
    check.decided_by = column if len(column.path) == 1 and column.type not in ("FLOAT64", "NULL") else None
    return check
