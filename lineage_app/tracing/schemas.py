"""Rows of stored tables: from a catalog's list of columns, or from the SQL that declares them."""

from collections.abc import Sequence
from typing import Any

from lineage_app.tracing.shapes import (
    CONSTANT,
    PSEUDO_COLUMNS,
    Column,
    Entry,
    Likelihood,
    Row,
    Unlisted,
    Value,
)
from lineage_app.tracing.tokens import Cursor, Tokens, split, token_at

_MAX_RECORD_DEPTH = 16


def row_from_paths(paths: Sequence[str]) -> Row:
    """Builds a row from paths such as `address` and `address.city`."""
    tree: dict[str, Any] = {}
    for path in paths:
        branch = tree
        for part in path.lower().split(".")[:_MAX_RECORD_DEPTH]:
            branch = branch.setdefault(part, {})

    def row_of(branch: dict[str, Any]) -> Row:
        return Row(
            [
                Column(name, Value(members=row_of(inner)) if inner else CONSTANT)
                for name, inner in branch.items()
                if name not in PSEUDO_COLUMNS
            ]
        )

    return row_of(tree)


def declared_row(definitions: Tokens) -> Row:
    """Builds a row from `id INT64, address STRUCT<city STRING>, PRIMARY KEY (id) NOT ENFORCED`."""
    columns = []
    for definition in split(definitions):
        keys = [token.key for token in definition[:3]]
        if keys[1:2] == ["KEY"] or keys[::2] == ["CONSTRAINT", "FOREIGN"]:
            continue
        if token_at(definition, 1).key == "<":
            columns.append(Column("", declared_value(definition)))
        else:
            columns.append(Column(Cursor(definition).name(), declared_value(definition[1:])))
    return Row(columns)


def declared_value(type_tokens: Tokens) -> Value:
    kind, parameters = token_at(type_tokens, 0).key, token_at(type_tokens, 1).inner
    if kind == "ARRAY":
        return declared_value(parameters)
    return Value(members=declared_row(parameters)) if kind == "STRUCT" else CONSTANT


def stored_as(table: str, shape: Row) -> Row:
    """The row that reading the table gives, if it has the columns of `shape`."""
    entries: list[Entry] = []
    for each in shape.entries:
        if isinstance(each, Column):
            entries.append(
                Column(each.name, _shaped_like(each.value, Value(frozenset({(table, each.name)}))))
            )
        else:
            entries.append(Unlisted(frozenset({table}), without=each.without))
    return Row(entries, table)


def emptied(row: Row) -> Row:
    """Returns the same columns, from no source."""
    return _filled(row, CONSTANT, Likelihood.TABLE)


def _shaped_like(model: Value, plain: Value) -> Value:
    return Value(plain.sources, _filled(model.members, plain, Likelihood.STRUCT)) if model.members else plain


def _filled(model: Row, plain: Value, likelihood: Likelihood) -> Row:
    return Row(
        [
            Column(each.name, _shaped_like(each.value, plain))
            if isinstance(each, Column)
            else Unlisted(sources=plain.sources, without=each.without, likelihood=likelihood)
            for each in model.entries
        ]
    )
