"""The operators of pipe syntax. Each takes a scope, since most of them keep the tables' aliases."""

from collections.abc import Callable
from dataclasses import replace

from lineage_app.tracing.ctes import read_ctes
from lineage_app.tracing.expressions import use_to_filter, value_of
from lineage_app.tracing.joins import JOIN_STARTS, read_joins
from lineage_app.tracing.names import read_path
from lineage_app.tracing.pivots import RESHAPING, reshaped
from lineage_app.tracing.scopes import Scope, scope_of
from lineage_app.tracing.selects import (
    check_limit,
    read_select,
    select_list,
    use_as_keys,
    with_windows,
    without_directions,
)
from lineage_app.tracing.set_operations import at_set_operation, read_set_operation
from lineage_app.tracing.shapes import Column, Entry, Row
from lineage_app.tracing.table_functions import table_function
from lineage_app.tracing.tokens import Cursor, Tokens, names_in, split, token_at, unexpected


def piped(scope: Scope, tokens: Tokens) -> Scope:
    cursor, context = Cursor(tokens), scope.context
    context.spend(scope.row.size)
    key = cursor.peek().key
    if key == "SELECT":
        return Scope(context, read_select(tokens, context, scope))
    if at_set_operation(cursor):
        operation, row = read_set_operation(cursor), scope.row
        for operand in split(cursor.rest()):
            row = operation.apply(row, context.query(operand), context)
        return Scope(context, row)
    if key in JOIN_STARTS:
        return read_joins(cursor, scope)
    if key in RESHAPING:
        result = scope_of(context, reshaped(cursor, scope), cursor.alias())
    elif key in _OPERATORS:
        result = _OPERATORS[cursor.take().key](cursor, scope)
    else:
        raise unexpected(cursor.peek())
    cursor.expect_end()
    return result


def _extend(cursor: Cursor, scope: Scope) -> Scope:
    items = cursor.until(("WINDOW",))
    cursor.accept("WINDOW")
    added = select_list(items, with_windows(scope, cursor.rest()))
    return replace(scope, row=Row([*scope.row.entries, *added.entries]))


def _changed(scope: Scope, row: Row, names: set[str]) -> Scope:
    """A column that is set or dropped takes a table alias of the same name with it."""
    return Scope(scope.context, row, {name: each for name, each in scope.ranges.items() if name not in names})


def _set(cursor: Cursor, scope: Scope) -> Scope:
    columns = {}
    for assignment in map(Cursor, split(cursor.rest())):
        name = assignment.name()
        assignment.expect("=")
        columns[name] = Column(name, value_of(assignment.rest(), scope))
    return _changed(scope, scope.row.replacing(columns), set(columns))


def _drop(cursor: Cursor, scope: Scope) -> Scope:
    names = set(names_in(cursor.rest()))
    return _changed(scope, scope.row.without(names), names)


def _rename(cursor: Cursor, scope: Scope) -> Scope:
    columns = {}
    for renaming in map(Cursor, split(cursor.rest())):
        name = renaming.name()
        columns[name] = Column(renaming.alias(), scope.column(name))
    return replace(scope, row=scope.row.replacing(columns))


def _aggregate(cursor: Cursor, scope: Scope) -> Scope:
    """The grouping columns come first."""
    aggregates = without_directions(cursor.until(("GROUP",)))
    keys: list[Entry] = []
    if cursor.accept("GROUP"):
        cursor.accept("AND", "ORDER")
        cursor.expect("BY")
        for key in _grouping_keys(without_directions(cursor.rest())):
            scope.context.spend(len(keys))
            keys += [each for each in select_list(key, scope).entries if each not in keys]
    scope.context.use_indirectly(Row(keys).as_struct)
    return Scope(scope.context, Row([*keys, *(select_list(aggregates, scope).entries if aggregates else ())]))


def _grouping_keys(tokens: Tokens) -> list[Tokens]:
    keys = []
    for key in split(tokens):
        is_list = token_at(key, 0).key in ("ROLLUP", "CUBE", "GROUPING") or (
            len(key) == 1 and key[0].key == "("
        )
        keys += _grouping_keys(key[-1].inner) if is_list else [key]
    return keys


def _filter(cursor: Cursor, scope: Scope) -> Scope:
    use_to_filter(cursor.rest(), scope)
    return scope


def _order(cursor: Cursor, scope: Scope) -> Scope:
    cursor.expect("BY")
    use_as_keys(cursor.rest(), scope, scope.row)
    return scope


def _distinct(cursor: Cursor, scope: Scope) -> Scope:
    scope.context.use_indirectly(scope.row.as_struct)
    return scope


def _sample(cursor: Cursor, scope: Scope) -> Scope:
    check_limit(cursor.rest())
    return scope


def _call(cursor: Cursor, scope: Scope) -> Scope:
    row = table_function(read_path(cursor), cursor.group(), scope, scope.row)
    return scope_of(scope.context, row, cursor.alias())


_OPERATORS: dict[str, Callable[[Cursor, Scope], Scope]] = {
    "EXTEND": _extend,
    "WINDOW": _extend,
    "SET": _set,
    "DROP": _drop,
    "RENAME": _rename,
    "AS": lambda cursor, scope: scope_of(scope.context, scope.row, cursor.name()),
    "AGGREGATE": _aggregate,
    "WHERE": _filter,
    "ASSERT": _filter,
    "ORDER": _order,
    "DISTINCT": _distinct,
    "LIMIT": _sample,
    "TABLESAMPLE": _sample,
    "CALL": _call,
    "WITH": lambda cursor, scope: replace(scope, context=read_ctes(cursor, scope.context)),
}
