"""Answers a query as BigQuery would. DuckDB does it, through sqlglot's translation and not the portal's.

A table's entry in `estate.in_bigquery` may have:

- `policy_tags`, by column. A tag in `estate.closed_tags` cannot be read, and one in `masked_tags` gives NULL.
- `row_policy`, a condition for the rows that the caller sees.
- `past`, a time and the rows that it had until then.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from tests.google_stand_in.errors import denied, invalid
from tests.google_stand_in.estate import QUERY

# The estimate of a query on JOBS ignores that the view is clustered by project.
_ESTIMATE_OF_JOBS = 5 * 10**12


@dataclass
class Answer:
    kind: str = "SELECT"
    rows: pa.Table | None = None
    size: int = 0
    estimate: int = 0
    has_row_policy: bool = False
    is_masked: bool = False


def evaluate(estate, sql, *, dry):
    try:
        statements = [each for each in sqlglot.parse(sql, read="bigquery") if each]
    except sqlglot.errors.SqlglotError as error:
        raise invalid(f"Syntax error: {error}") from error
    if len(statements) > 1 or not isinstance(tree := statements[0], exp.Query):
        return Answer("SCRIPT" if len(statements) > 1 else statements[0].key.upper())
    answer, read = Answer(), {}
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for number, table in enumerate([each for each in tree.find_all(exp.Table) if each.db]):
            name = ".".join(part.name for part in table.parts)
            read[name] = _rows_of(estate, name, table)
            connection.register(f"table_{number}", _as_seen(estate, name, read[name], table, answer))
            alias = exp.to_identifier(table.alias_or_name, quoted=True)
            table.replace(exp.table_(f"table_{number}", alias=alias))
        try:
            relation = connection.sql(tree.transform(_for_duckdb).sql("duckdb"))
            answer.rows = (relation.limit(0) if dry else relation).to_arrow_table()
        except duckdb.Error as error:
            raise invalid(str(error)) from error
    # Some tests send wrong SQL on purpose. What DuckDB has answered must also be GoogleSQL.
    if estate.analyser:
        estate.analyser(sql, {name: rows.schema for name, rows in read.items()})
    return answer


def _for_duckdb(node):
    if isinstance(node, exp.CountIf):
        return exp.func("COALESCE", node, exp.Literal.number(0))
    # The suffix of a shard is an ordinary column here, which a star must not bring.
    select = node.parent
    if (
        isinstance(node, exp.Star)
        and isinstance(select, exp.Select)
        and "_TABLE_SUFFIX" in str(select.args.get("where"))
    ):
        node.append("except_", exp.column("_TABLE_SUFFIX"))
    return node


def _rows_of(estate, name, table):
    if name.endswith(".JOBS"):
        if QUERY not in estate.project(project := name.partition(".")[0]).permissions:
            raise denied("bigquery.jobs.listAll", f"projects/{project}")
        return estate.jobs_view(name)
    shards = [
        rows.append_column("_TABLE_SUFFIX", pa.array([each[len(name) - 1 :]] * len(rows), pa.string()))
        for each, rows in estate.rows.items()
        if name.endswith("*") and each.startswith(name[:-1])
    ]
    if (rows := pa.concat_tables(shards) if shards else estate.rows.get(name)) is None:
        raise invalid(f"Not found: Table {name}", "notFound", 404)
    if version := table.args.get("version"):
        traits, moment = (
            estate.in_bigquery.get(name, {}),
            datetime.fromisoformat(version.find(exp.Literal).name),
        )
        if shards or moment < datetime.now(UTC) - timedelta(hours=traits.get("time_travel_hours", 168)):
            raise invalid(f"Invalid snapshot time for table {name}.", "invalid")
        if "row_policy" in traits:
            raise invalid("Access Denied: overrideTimeTravelRestrictions is needed.", "accessDenied", 403)
        until, past = traits.get("past", (moment, None))
        return past if moment < until else rows
    return rows


def _as_seen(estate, name, rows, table, answer):
    traits = estate.in_bigquery.get(name, {})
    if sample := table.args.get("sample"):
        uses = [each for each in table.root().find_all(exp.Table) if each.name == "_data"]
        if name.endswith("*") or "row_policy" in traits or "view" in traits.get("table", {}) or len(uses) > 1:
            raise invalid(f"Sampling of table {name} is not supported here.")
        rows = rows.slice(0, round(len(rows) * float(sample.args["percent"].name) / 100))
    answer.size += rows.nbytes
    answer.estimate += _ESTIMATE_OF_JOBS if name.endswith(".JOBS") else rows.nbytes
    for path, [tag, *_] in traits.get("policy_tags", {}).items():
        if _is_read(column := path.partition(".")[0], table):
            if tag in estate.closed_tags:
                said = f"no permission to get data protected by policy tag {tag}"
                raise invalid(
                    f"Access Denied: BigQuery: User has {said} on column {name}.{column}.",
                    "accessDenied",
                    403,
                )
            if tag in estate.masked_tags:
                answer.is_masked, place = True, rows.column_names.index(column)
                rows = rows.set_column(place, column, pa.nulls(len(rows), rows[column].type))
    if "row_policy" in traits:
        answer.has_row_policy, rows = True, rows.filter(traits["row_policy"])
    return rows


def _is_read(column, table):
    """A star reads every column that it does not leave out, whether the query then uses it or not."""
    stars = [each for each in table.parent_select.selects if isinstance(each, exp.Star)]
    if any(column not in [each.name for each in star.args.get("except_") or []] for star in stars):
        return True
    named = (each for each in table.root().find_all(exp.Column) if each.name == column)
    return any(not isinstance(each.parent, exp.Star) for each in named)
