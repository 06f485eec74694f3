"""A table in BigQuery, as the engine reads it."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlglot import exp

from catalog_app.discovery.schema import NULLABLE, Field, Schema
from portal.errors import PassingError, PortalError, Unreachable
from portal.google.errors import GoogleRefusal
from portal.google.queries import MASKING, ROW_POLICY, InvalidSql, OverTheCap, QueryRunner
from quality_app.engine.warehouse import QueryError
from quality_app.specs.sql import DATA, dotted, names_in, query, reads_unnamed_columns, stored_tables

DEFAULT_MOST_BYTES = 100 * 10**9
STANDARD_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_PERCENT = "sampling percent"
_TRY_LATER = "Try again later."
_NARROW_IT = (
    "Narrow it with a rowFilter on the partition column, or raise --max-bytes or PORTAL_SCAN_MAX_BYTES."
)
# What BigQuery says of a query that fails on the data. The rest of its message may quote a cell.
KNOWN_CAUSES = re.compile(
    r"division by zero|Bad \w+ value|Invalid (timestamp|date|time|datetime|NUMERIC)|\w+ overflow|"
    r"Scalar subquery produced more than one element|Array index|Resources exceeded|"
    r"Failed to parse input string|Cannot parse regular expression"
)


def table_id_of(written: str) -> tuple[str, str, str]:
    plain = written.strip().replace("`", "").removeprefix("bigquery:")
    named = re.fullmatch(
        r"(?://bigquery\.googleapis\.com/)?projects/([\w.:-]+)/datasets/(\w+)/tables/([\w $-]+\*?)", plain
    ) or re.fullmatch(r"((?:[\w.-]+:)?[\w-]+)[.:](\w+)\.([\w $-]+\*?)", plain)
    if not named:
        raise PortalError(
            f"{written[:200]} is not a table's id.", remedy="Write it as project.dataset.table."
        )
    return named[1], named[2], named[3]


def _schema_of(fields: Sequence[Any]) -> Schema:
    return tuple(
        Field(
            each.name,
            STANDARD_TYPES.get(each.field_type, each.field_type),
            each.mode or NULLABLE,
            _schema_of(each.fields),
        )
        for each in fields
    )


def _tags_of(field: Any) -> frozenset[str]:
    own = field.policy_tags.names if field.policy_tags else ()
    return frozenset(own).union(*map(_tags_of, field.fields))


class BigQuery:
    # TABLESAMPLE and RAND draw other rows each time.
    repeats_samples = is_free_to_read = False
    notes = ()

    def __init__(self, runner: QueryRunner, table_id: tuple[str, str, str]) -> None:
        self.runner = runner
        project, dataset, name = table_id
        try:
            self._found = runner.table(project, dataset, name)
        except Unreachable as error:
            raise PassingError(error.message, detail=error.detail, remedy=_TRY_LATER) from None
        self.table = exp.table_(name, dataset, project, quoted=True)
        self.schema, runner.location = _schema_of(self._found.schema), self._found.location
        self.modified_at = self._found.modified
        self._is_sharded = name.endswith("*")
        # Only a plain table can be sampled by its blocks, and read as it once was.
        self.is_plain = self._found.table_type == "TABLE" and not self._is_sharded
        # If it is set, queries read their tables as they were then.
        self.as_of: datetime | None = None
        self._reads_other_tables = False

    @functools.cached_property
    def closed_columns(self) -> list[str]:
        """Lists the columns whose policy tags the account may not read. A record goes with its members."""
        by_tags = defaultdict(list)
        for field in self._found.schema:
            by_tags[_tags_of(field)].append(field.name)
        closed = []
        for names in (names for tags, names in by_tags.items() if tags):
            columns = [exp.column(each, quoted=True) for each in names]
            # A filter on the partition may be required, and is checked after the right to the columns.
            with without_cells(), contextlib.suppress(InvalidSql):
                try:
                    self.runner.dry_run(exp.select(*columns).from_(self.table).sql("bigquery"))
                except GoogleRefusal as refusal:
                    if refusal.status != 403:
                        raise
                    closed += names
        return closed

    def sampled(self, data: exp.Select, percent: float) -> exp.Select:
        data.meta[_PERCENT] = percent
        return data

    def sql(self, query: exp.Query, data: exp.Select) -> str:
        source, stored = data.copy(), stored_tables(query)
        if self._is_sharded:
            # hits_* would also match hits_intraday_20260301.
            source.where(r"REGEXP_CONTAINS(_TABLE_SUFFIX, r'^\d{8}$')", dialect="bigquery", copy=False)
        self._leave_out_closed_columns(source, query)
        own = [each for each in stored if dotted(each) == DATA]
        # A query that reads the rows twice would get two samples, so it gets all rows.
        if _PERCENT in data.meta and len(own) == 1:
            self._sample(source, data.meta[_PERCENT])
        others = [each for each in (*stored, *stored_tables(source)) if dotted(each) != DATA]
        self._reads_other_tables |= len(others) > 1
        for table in others if self.as_of else ():
            moment = exp.cast(exp.Literal.string(str(self.as_of)), "TIMESTAMP", dialect="bigquery")
            table.set("version", exp.Version(this="TIMESTAMP", expression=moment, kind="AS OF"))
        body = query.sql("bigquery", comments=False)
        body = f"SELECT * FROM ({body})" if query.ctes else body
        return f"WITH {DATA} AS ({source.sql('bigquery', comments=False)}) {body}"

    def _leave_out_closed_columns(self, source: exp.Select, query: exp.Query) -> None:
        """BigQuery refuses a star that covers such a column. One that the query needs has to stay."""
        if self.closed_columns and not reads_unnamed_columns(query):
            named = {each.lower() for each in names_in(query)}
            unneeded = [
                exp.column(each, quoted=True) for each in self.closed_columns if each.lower() not in named
            ]
            source.set("expressions", [exp.Star(except_=unneeded)])

    def _sample(self, source: exp.Select, percent: float) -> None:
        """Only a sample of blocks costs less than the whole table."""
        if self._takes_block_samples:
            source.args["from_"].this.set("sample", _blocks(percent))
        else:
            source.where(exp.Rand() < percent / 100, copy=False)

    @functools.cached_property
    def _takes_block_samples(self) -> bool:
        """A row policy rules them out, and only BigQuery knows of it."""
        if not self.is_plain:
            return False
        table = self.table.copy()
        table.set("sample", _blocks(1))
        try:
            return (
                self.runner.dry_run(f"SELECT 1 FROM {table.sql('bigquery')}").total_bytes_processed
                is not None
            )
        except InvalidSql:
            # Without a filter on its partition, the table may refuse any query.
            return bool(self._found.require_partition_filter)
        except PortalError:
            return False

    def given_sql(self, sql: str) -> str:
        """Makes another tool's query leave out closed columns and read as of a time, where that is needed."""
        if not (self.closed_columns or self.as_of):
            return sql
        parsed = query(sql)
        for table in (each for each in stored_tables(parsed) if dotted(each) == dotted(self.table)):
            table.replace(exp.table_(DATA, alias=exp.to_identifier(table.alias_or_name, quoted=True)))
        return self.sql(parsed, exp.select("*").from_(self.table.copy()))

    def hidden_part(self) -> str:
        if MASKING in self.runner.policies:
            return MASKING
        return ROW_POLICY if ROW_POLICY in self.runner.policies and not self._sees_every_row() else ""

    def _sees_every_row(self) -> bool:
        """A table's own count of rows takes no notice of row policies."""
        if self._reads_other_tables or not self.is_plain or self._found.num_rows is None:
            return False
        streaming = self._found.streaming_buffer
        with contextlib.suppress(PortalError):
            [(seen,)] = self.rows(f"SELECT COUNT(*) FROM {self.table.sql('bigquery')}")
            return seen >= self._found.num_rows + ((streaming.estimated_rows or 0) if streaming else 0)
        return False

    def standalone(self, sql: str) -> str:
        return f"{sql};"

    def columns_at_once(self, rows: int) -> int:
        return 100

    def check(self, sql: str) -> None:
        self.columns_of(sql)

    def columns_of(self, sql: str) -> list[str]:
        with without_cells():
            return [each.name for each in self.runner.dry_run(sql).schema]

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with without_cells():
            return [tuple(each) for each in self.runner.rows(sql, "scan")]


@contextlib.contextmanager
def without_cells() -> Iterator[None]:
    """Rewords the errors of the block's queries, since BigQuery's own words may quote a cell."""
    try:
        yield
    except QueryError:
        raise
    except InvalidSql as error:
        raise QueryError(str(error)) from None
    except OverTheCap as error:
        error.remedy = _NARROW_IT
        raise
    except PortalError as error:
        status = error.status if isinstance(error, GoogleRefusal) else 0
        if status != 400:
            remedy = _TRY_LATER if isinstance(error, Unreachable) else error.remedy
            raise _untraceable(
                f"{error.cause if status == 403 else error.message} {remedy}".strip()
            ) from None
        cause = KNOWN_CAUSES.search(error.detail)
        said = f": {cause[0]}" if cause else ""
        raise _untraceable(
            f"The query failed in BigQuery{said}. Its job history has the whole message."
        ) from None


def _blocks(percent: float) -> exp.TableSample:
    return exp.TableSample(method=exp.var("SYSTEM"), percent=exp.Literal.number(percent))


def _untraceable(text: str) -> QueryError:
    error = QueryError(text)
    error.can_be_traced = False
    return error
