"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE."""

from functools import reduce

from lineage_app.tracing.expressions import use_to_filter, value_of, values_of
from lineage_app.tracing.joins import beside, from_item, read_from
from lineage_app.tracing.names import Path, read_path
from lineage_app.tracing.scopes import Context, Scope, scope_of
from lineage_app.tracing.shapes import CONSTANT, Column, Row, Value
from lineage_app.tracing.tokens import Cursor, Token, Tokens, descendants, is_query, names_in, split
from lineage_app.tracing.unions import blank_row, by_position

_CONSTANT_WORDS = ("NULL", "TRUE", "FALSE", "DEFAULT", "DATE", "DATETIME", "TIMESTAMP", "NUMERIC")


def insert(cursor: Cursor, context: Context) -> None:
    cursor.accept("INTO")
    path = read_path(cursor)
    cursor.alias("VALUES")
    names = _column_list(cursor)
    row = _values(cursor, Scope(context)) if cursor.accept("VALUES") else context.query(cursor.rest())
    _insert(path, names, row, context)


def update(cursor: Cursor, context: Context) -> None:
    path, target = _target(cursor, context)
    cursor.expect("SET")
    assignments, scope = cursor.until(("FROM", "WHERE")), target
    if cursor.accept("FROM"):
        scope = beside(target, read_from(cursor.until(("WHERE",)), target.inner))
    tables, row = context.script.tables, _assigned(assignments, target, scope)
    if scope is target and _takes_every_row(cursor) and tables.holds(path):
        tables.reshape(
            path, target.row.replacing({name: Column(name, each) for name, each in row.listed.items()})
        )
    _where(cursor, scope)
    tables.fill(path, row, context.uses)


def delete(cursor: Cursor, context: Context) -> None:
    cursor.accept("FROM")
    path, target = _target(cursor, context)
    if _takes_every_row(cursor):
        context.script.tables.empty(path)
    else:
        _where(cursor, target)
        context.script.tables.fill(path, Row(), context.uses)


def truncate(cursor: Cursor, context: Context) -> None:
    cursor.expect("TABLE")
    context.script.tables.empty(read_path(cursor))


def merge(cursor: Cursor, context: Context) -> None:
    cursor.accept("INTO")
    path, target = _target(cursor, context)
    cursor.expect("USING")
    source = from_item(cursor, Scope(context))
    both = beside(target, source)
    cursor.expect("ON")
    use_to_filter(cursor.until(("WHEN",)), both)
    while True:
        cursor.expect("WHEN")
        # A clause sees only the side that has a row, so a bare name there is not ambiguous.
        scope = source if cursor.accept("NOT") else both
        cursor.expect("MATCHED")
        if cursor.accept("BY") and cursor.take().key == "SOURCE":
            scope = target
        if cursor.accept("AND"):
            use_to_filter(cursor.until(("THEN",)), scope)
        cursor.expect("THEN")
        _merge_action(Cursor(cursor.until(("WHEN",))), path, target, scope)
        if not cursor:
            return


def _merge_action(cursor: Cursor, path: Path, target: Scope, scope: Scope) -> None:
    context = scope.context
    if cursor.accept("INSERT"):
        names = _column_list(cursor)
        if cursor.accept("ROW"):
            row = scope.row
        else:
            cursor.expect("VALUES")
            row = _values(cursor, scope)
        _insert(path, names, row, context)
    elif cursor.accept("UPDATE", "SET"):
        context.script.tables.fill(path, _assigned(cursor.rest(), target, scope), context.uses)
    else:
        cursor.expect("DELETE")
        context.script.tables.fill(path, Row(), context.uses)
    cursor.expect_end()


def _target(cursor: Cursor, context: Context) -> tuple[Path, Scope]:
    path = read_path(cursor)
    row = context.script.tables.look_up(path).row
    context.spend(row.size)
    return path, scope_of(context, row, cursor.alias() or path[-1].lower())


def _takes_every_row(where: Cursor) -> bool:
    return [token.text.upper() for token in where.tokens[where.index + 1 :]] in (["TRUE"], ["1", "=", "1"])


def _where(cursor: Cursor, scope: Scope) -> None:
    if cursor.accept("WHERE"):
        use_to_filter(cursor.rest(), scope)
    cursor.expect_end()


def _column_list(cursor: Cursor) -> list[str]:
    is_list = cursor.peek().key == "(" and not is_query(cursor.peek().inner)
    return names_in(cursor.group()) if is_list else []


def _insert(path: Path, names: list[str], row: Row, context: Context) -> None:
    named = by_position(blank_row(names), row) if names else row
    context.script.tables.fill(path, named, context.uses, by_names=bool(names))


def _values(cursor: Cursor, scope: Scope) -> Row:
    rows = []
    for item in map(Cursor, split(cursor.rest())):
        tokens = item.group()
        item.expect_end()
        # Seed files hold thousands of rows of literals, which need no parsing.
        if not all(map(_is_constant, descendants(tokens))):
            rows.append(Row([Column("", value) for value in values_of(tokens, scope)]))
    return reduce(by_position, rows) if rows else Row()


def _is_constant(token: Token) -> bool:
    return token.kind not in ("word", "quoted") or token.key in _CONSTANT_WORDS


def _assigned(assignments: Tokens, target: Scope, scope: Scope) -> Row:
    """`SET t.address.city = x` writes the column `address`."""
    values: dict[str, Value] = {}
    for assignment in map(Cursor, split(assignments)):
        name = assignment.name()
        if name in target.ranges and assignment.accept("."):
            name = assignment.name()
        is_member = bool(assignment.until(("=",)))
        assignment.expect("=")
        value = value_of(assignment.rest(), scope)
        if is_member:
            value = (values.get(name) or target.row.find(name) or CONSTANT).including(value.sources)
        values[name] = value
    return Row([Column(name, value) for name, value in values.items()])
