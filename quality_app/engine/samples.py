"""Looks for personal data in a table's first rows. The values never leave this function."""

from collections.abc import Iterator

from sqlglot import exp

from catalog_app.discovery.schema import REPEATED, Schema
from lineage_app.personal_data.kinds import Guess
from lineage_app.personal_data.names import guess_from_name
from lineage_app.personal_data.values import guess_from_sample
from quality_app.engine.columns import Column
from quality_app.engine.selection import select_from_data
from quality_app.engine.warehouse import Warehouse

ROWS = 1000
_MOST_COLUMNS = 1000


def _first_values(
    schema: Schema, path: tuple[str, ...] = (), record: exp.Expr | None = None
) -> Iterator[tuple[Column, exp.Expr]]:
    """Yields every column and member with its value. An array's first element stands for the array."""
    for field in schema:
        column, name = Column((*path, field.name), field), exp.to_identifier(field.name, quoted=True)
        value: exp.Expr = exp.Dot(this=record.copy(), expression=name) if record else exp.Column(this=name)
        if field.mode == REPEATED:
            value = exp.Bracket(this=value, expressions=[exp.Literal.number(0)], offset=0, safe=True)
        yield column, value
        yield from _first_values(field.fields, column.path, value)


def personal_columns(warehouse: Warehouse) -> dict[str, Guess]:
    columns, closed = list(_first_values(warehouse.schema)), set(map(str.lower, warehouse.closed_columns))
    read = [
        (each, exp.cast(value, "STRING", dialect="bigquery"))
        for each, value in columns
        if each.field.type in ("STRING", "INT64") and not {each.name.lower(), each.path[0].lower()} & closed
    ][:_MOST_COLUMNS]
    texts = (exp.alias_(text, f"c{place}") for place, (_, text) in enumerate(read))
    query = select_from_data(*texts).limit(ROWS)
    rows = warehouse.rows(warehouse.sql(query, exp.select("*").from_(warehouse.table.copy()))) if read else []
    guesses = {each.name: guess_from_name(each.name, each.field.type) for each, _ in columns}
    for place, (each, _) in enumerate(read):
        guesses[each.name] = guess_from_sample(
            each.name, each.field.type, "", [row[place] for row in rows if row[place]]
        )
    return {name: guess for name, guess in guesses.items() if guess}
