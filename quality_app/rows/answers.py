"""Reads a rule's rows, a page at a time. They exist only in memory, and a masked column is never selected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.bigquery import BigQuery, without_cells
from quality_app.rows.patterns import cell_text, pattern_of
from quality_app.rows.queries import Question, sql_for

ROWS_IN_A_PATTERN = 5000
MOST_ROWS = 1_000_000
_LONGEST_TIME_TRAVEL = timedelta(days=7)


@dataclass
class Wanted:
    question: Question
    # None is all of them.
    open_columns: set[str] | None
    offenders: list[str]
    first: int
    count: int
    scanned_at: datetime
    # Of a result that BigQuery holds.
    kept: dict[str, Any] | None = None


@dataclass
class Answer:
    sql: str
    columns: list[str]
    masked: list[str]
    total: int = 0
    # As text, with None for NULL and for what is masked.
    rows: list[list[str | None]] = field(default_factory=list)
    pattern: list[str] = field(default_factory=list)
    modified_at: datetime | None = None
    # The time as of which the table was read, unless it was read as it is now.
    as_of: datetime | None = None
    # The columns that are left out because of their policy tags.
    closed: list[str] = field(default_factory=list)
    estimate: int | None = None
    kept: dict[str, Any] | None = None

    @property
    def shown(self) -> list[str]:
        return [each for each in self.columns if each not in self.masked]

    def take(
        self, rows: Sequence[Sequence[Any]], wanted: Wanted, sample: Sequence[Sequence[Any]] | None
    ) -> None:
        places = {name: place for place, name in enumerate(self.shown)}
        self.rows = [
            [cell_text(row[places[name]]) if name in places else None for name in self.columns]
            for row in rows
        ]
        if sample is not None:
            spelt = {name.lower(): name for name in self.columns}
            values = {name: [row[place] for row in sample] for name, place in places.items()}
            self.pattern = pattern_of(
                self.total, values, [spelt.get(each, each) for each in wanted.offenders]
            )


def _blank(sql: str, columns: list[str], wanted: Wanted) -> Answer:
    allowed = wanted.open_columns
    return Answer(
        sql, columns, [each for each in columns if allowed is not None and each.lower() not in allowed]
    )


def _selected(answer: Answer, dialect: str) -> str:
    return ", ".join(exp.to_identifier(each, quoted=True).sql(dialect) for each in answer.shown) or "1"


def from_files(warehouse: Any, wanted: Wanted) -> Answer:
    """Each page runs the query again, in an order that leaves no doubt."""
    from quality_app.engine.files import explained

    query = sql_for(wanted.question, warehouse)
    with explained():
        columns = warehouse.connection.sql(f"SELECT * FROM ({query})").columns
    answer = _blank(warehouse.standalone(query), columns, wanted)
    warehouse.rows(f"CREATE TEMP TABLE _found AS SELECT {_selected(answer, 'duckdb')} FROM ({query})")
    [(answer.total,)] = warehouse.rows("SELECT count(*) FROM _found")
    rows = warehouse.rows(f"SELECT * FROM _found ORDER BY ALL LIMIT {wanted.count:d} OFFSET {wanted.first:d}")
    answer.take(rows, wanted, warehouse.rows(f"SELECT * FROM _found LIMIT {ROWS_IN_A_PATTERN}"))
    answer.modified_at = (
        datetime.fromtimestamp(max(each.stat().st_mtime for each in warehouse.paths), UTC)
        if warehouse.paths
        else None
    )
    return answer


def _run(warehouse: BigQuery, wanted: Wanted) -> dict[str, Any]:
    """Reads the rows as the scan saw them, if BigQuery still can. Returns what later pages need."""
    if warehouse.is_plain and wanted.scanned_at > datetime.now(UTC) - _LONGEST_TIME_TRAVEL:
        warehouse.as_of = wanted.scanned_at
        try:
            warehouse.check(sql_for(wanted.question, warehouse))
        except PortalError:
            warehouse.as_of = None
    query = sql_for(wanted.question, warehouse)
    answer = _blank("", warehouse.columns_of(query), wanted)
    job = warehouse.runner.start(
        f"SELECT {_selected(answer, 'bigquery')} FROM ({query}) LIMIT {MOST_ROWS}", "rows"
    )
    return {
        "job": job,
        "columns": answer.columns,
        "masked": answer.masked,
        "estimate": warehouse.runner.bytes_read,
        "as_of": warehouse.as_of and warehouse.as_of.isoformat(),
        "closed": warehouse.closed_columns,
        "policies": sorted(warehouse.runner.policies),
    }


@without_cells()
def from_bigquery(warehouse: BigQuery, wanted: Wanted) -> Answer:
    """Runs one query. Later pages are read from its result, at no cost."""
    kept = wanted.kept or _run(warehouse, wanted)
    warehouse.as_of = datetime.fromisoformat(kept["as_of"]) if kept.get("as_of") else None
    sql = warehouse.standalone(sql_for(wanted.question, warehouse))
    answer = Answer(sql, kept["columns"], kept["masked"], estimate=kept["estimate"], kept=kept)
    answer.as_of, answer.closed = warehouse.as_of, kept.get("closed", [])
    is_first = wanted.first == 0
    answer.total, rows = warehouse.runner.page(
        kept["job"], wanted.first, max(wanted.count, ROWS_IN_A_PATTERN if is_first else 0)
    )
    answer.take(rows[: wanted.count], wanted, rows[:ROWS_IN_A_PATTERN] if is_first else None)
    answer.modified_at = warehouse.modified_at
    return answer
