"""Looks for personal data in a table's first rows. The values never leave this function."""

from sqlglot import exp

from lineage_app.personal_data.finder import Guess, guess_from_name, guess_from_sample
from quality_app.engine.columns import every_column
from quality_app.engine.selection import select_from_data
from quality_app.engine.warehouse import Warehouse

ROWS = 1000
_MOST_COLUMNS = 1000


def personal_columns(warehouse: Warehouse) -> dict[str, Guess]:
    columns, closed = list(every_column(warehouse.schema)), set(map(str.lower, warehouse.closed_columns))
    read = [
        each
        for each in columns
        if each.type in ("STRING", "INT64") and not {each.name.lower(), each.path[0].lower()} & closed
    ][:_MOST_COLUMNS]
    query = select_from_data(
        *(exp.alias_(each.as_text(), f"c{place}") for place, each in enumerate(read))
    ).limit(ROWS)
    rows = warehouse.rows(warehouse.sql(query, exp.select("*").from_(warehouse.table.copy()))) if read else []
    guesses = {each.name: guess_from_name(each.name, each.field.type) for each in columns}
    for place, each in enumerate(read):
        guesses[each.name] = guess_from_sample(
            each.name, each.type, "", [row[place] for row in rows if row[place]]
        )
    return {name: guess for name, guess in guesses.items() if guess}
