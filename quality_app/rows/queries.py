"""The query behind one rule's result: its failing rows, or for an aggregate what it observed."""

from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.bigquery import BigQuery
from quality_app.engine.checks import OBSERVED, check_for
from quality_app.engine.scans import blaming, failing_rows_sql
from quality_app.engine.selection import Selection, select_from_data
from quality_app.engine.warehouse import Warehouse
from quality_app.specs import model, sql
from quality_app.specs.model import Rule, Spec
from quality_app.specs.shapes import QUALITY, Json

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_MOST_OBSERVED = 10


@dataclass
class Question:
    """It goes to a process without Django."""

    definition: Json
    rule: Json
    clock: datetime
    start: str
    end: str
    # The query that Dataplex gave, for a rule that the engine cannot build.
    given_sql: str = ""

    @property
    def is_aggregate(self) -> bool:
        return not self.given_sql and Rule(self.rule, "").kind in (model.STATISTIC, model.TABLE_CONDITION)


def observed_parts(rule: Rule) -> list[exp.Expr]:
    """The sides of a table condition's comparisons that are measured."""
    if rule.kind == model.STATISTIC:
        aggregate = rule.terms["statistic"].replace("MEAN", "AVG")
        return [exp.func(aggregate, exp.column(rule.column, quoted=True), dialect="bigquery")]
    condition = sql.table_condition(rule.sql)
    comparisons = [each for each in sql.outside_subqueries(condition) if isinstance(each, _COMPARISONS)]
    outermost = [each for each in comparisons if not each.find_ancestor(exp.AggFunc, *_COMPARISONS)]
    sides = [side for each in outermost for side in each.iter_expressions() if side.find(exp.AggFunc)]
    parts: list[exp.Expr] = [*sides] or [condition]
    return [each.copy() for each in dict.fromkeys(parts)][:_MOST_OBSERVED]


def observing(parts: list[exp.Expr]) -> exp.Select:
    return select_from_data(*(exp.alias_(each, f"observed_{place}") for place, each in enumerate(parts)))


def sql_for(question: Question, warehouse: Warehouse) -> str:
    if question.given_sql:
        return (
            warehouse.given_sql(question.given_sql) if isinstance(warehouse, BigQuery) else question.given_sql
        )
    rule = Rule(question.rule, "The rule")
    selection = Selection(Spec(question.definition), warehouse, question.clock, question.start, question.end)
    selection = selection.repeatable
    if not question.is_aggregate:
        return failing_rows_sql(rule, selection)
    with blaming(rule):
        measures = check_for(rule, warehouse.schema).measures
        return selection.sql(
            observing([measures[OBSERVED]] if OBSERVED in measures else observed_parts(rule))
        )


def question_for(
    definition: Json, result: Json, clock: datetime, window: tuple[str, str], *, in_dataplex: bool
) -> Question:
    """`result` is one rule's."""
    rule, spec = (
        Rule.of(result.get("rule", {}), 0),
        {**definition.get(QUALITY, {}), "rules": [result.get("rule", {})]},
    )
    if in_dataplex:
        # Nobody can draw Dataplex's sample again.
        spec.pop("samplingPercent", None)
    question = Question(definition | {QUALITY: spec}, rule.body, clock, *window)
    takes_terms = rule.kind not in (model.NON_NULL, model.UNIQUENESS)
    is_their_template = rule.kind == model.TEMPLATE and "${data()}" not in rule.sql
    if not rule.kind or is_their_template or (takes_terms and not rule.terms):
        question.given_sql = (result.get("failingRowsQuery") or rule.sql).strip().removesuffix(";")
        if not question.given_sql:
            raise PortalError("The tool that ran this rule gave no query for its rows.")
        sql.query(question.given_sql)
    return question
