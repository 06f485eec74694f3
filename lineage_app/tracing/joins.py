"""The FROM clause: tables, arrays and subqueries, and the joins between them."""

from dataclasses import replace

from lineage_app.tracing.expressions import Expressions, use_to_filter, value_of
from lineage_app.tracing.names import Path, read_path
from lineage_app.tracing.pivots import RESHAPING, reshaped
from lineage_app.tracing.scopes import Context, Scope, scope_of
from lineage_app.tracing.shapes import CONSTANT, Column, Likelihood, Row, Unlisted, Value, members_of
from lineage_app.tracing.table_functions import read_table, table_function
from lineage_app.tracing.tokens import Cursor, Tokens, from_end, is_query, names_in
from lineage_app.tracing.unions import either

_SIDES = ("INNER", "CROSS", "LEFT", "RIGHT", "FULL")
JOIN_STARTS = frozenset((",", "JOIN", *_SIDES))
_CONDITION_ENDS = JOIN_STARTS | {"ON", "USING"}


def read_from(tokens: Tokens, context: Context) -> Scope:
    cursor = Cursor(tokens)
    return read_joins(cursor, from_item(cursor, Scope(context)))


def read_joins(cursor: Cursor, scope: Scope) -> Scope:
    while cursor:
        if cursor.accept("ON"):
            use_to_filter(_expression(cursor), scope)
            continue
        side = ""
        if not cursor.accept(","):
            side = cursor.accept_any(*_SIDES)
            cursor.accept("OUTER")
            cursor.accept("HASH")
            cursor.expect("JOIN")
        right = from_item(cursor, scope)
        if cursor.accept("USING"):
            scope = _joined_using(names_in(cursor.group()), scope, right, side)
        else:
            scope = beside(scope, right)
    return scope


def beside(left: Scope, right: Scope) -> Scope:
    left.context.spend(left.row.size + right.row.size + len(left.ranges))
    return Scope(left.context, Row([*left.row.entries, *right.row.entries]), {**left.ranges, **right.ranges})


def _joined_using(names: list[str], left: Scope, right: Scope, side: str) -> Scope:
    """Each key becomes one column, which comes first and has the value of the side whose rows are kept."""
    keys = []
    for name in names:
        ours, theirs = left.column(name), right.column(name)
        both = either(ours, theirs)
        left.context.use_indirectly(both)
        keys.append(Column(name, {"RIGHT": theirs, "FULL": both}.get(side, ours)))
    joined = beside(left, right)
    return replace(joined, row=Row([*keys, *joined.row.without(set(names)).entries]))


def _expression(cursor: Cursor) -> Tokens:
    """Up to the next join. LEFT and RIGHT are functions too."""
    tokens = cursor.until(_CONDITION_ENDS)
    while cursor.peek().key in ("LEFT", "RIGHT") and cursor.peek(1).key == "(":
        tokens += [cursor.take(), *cursor.until(_CONDITION_ENDS)]
    return tokens


def from_item(cursor: Cursor, before: Scope) -> Scope:
    """An array may come from the items `before` it."""
    scope = _source(cursor, before)
    while True:
        if cursor.accept("FOR"):
            cursor.until(("OF",))
            cursor.expect("OF")
            moment = Expressions(_expression(cursor), Scope(before.context))
            moment.value(moment.items[0])
            if moment.items[0].alias:
                scope = scope_of(before.context, scope.row, moment.items[0].alias)
        elif cursor.accept("TABLESAMPLE"):
            cursor.name()
            cursor.group()
            cursor.accept("REPEATABLE", "(")
        elif cursor.peek().key in RESHAPING:
            scope = scope_of(before.context, reshaped(cursor, scope), _alias(cursor))
        else:
            return scope


def _alias(cursor: Cursor) -> str:
    is_operator = cursor.peek().key in RESHAPING and cursor.peek(1).key in ("(", "INCLUDE", "EXCLUDE")
    return "" if is_operator else cursor.alias()


def _source(cursor: Cursor, before: Scope) -> Scope:
    context = before.context
    if cursor.accept("UNNEST"):
        array = cursor.group()
        is_computed = from_end(array).kind == "group" and len(array) <= 2 and not is_query(array[-1].inner)
        return _unnested(value_of(array, before), cursor, context, may_be_struct=not is_computed)
    if cursor.accept("LATERAL", "("):
        return _named(before.inner.query(cursor.peek(-1).inner), _alias(cursor), context)
    if cursor.peek().key == "(":
        inner = cursor.group()
        if is_query(inner):
            return _named(context.query(inner), _alias(cursor), context)
        joined = read_from(inner, before.inner)
        return replace(joined, context=context)
    is_one_token = cursor.peek(1).key != "."
    path = read_path(cursor)
    if cursor.peek().key == "(":
        return _named(table_function(path, cursor.group(), before), _alias(cursor), context)
    if not is_one_token and _is_array(path, before):
        array_value = before.resolve([part.lower() for part in path])
        return _unnested(array_value, cursor, context, default_alias=path[-1].lower())
    row, alias = read_table(path, context), _alias(cursor)
    scope = _named(row, alias or path[-1].lower(), context)
    if not alias and len(path) > 1:
        # Its columns may also be qualified by its whole name.
        scope.ranges = {**scope.ranges, ".".join(path).lower(): scope.ranges[path[-1].lower()]}
    return scope


def _is_array(path: Path, scope: Scope) -> bool:
    """In `FROM shop.orders o, o.items`, `o` is no dataset. But a dataset may share a table's name."""
    if len(path) < 2:
        return False
    first, second = path[0].lower(), path[1].lower()
    holder = scope.range_named(first)
    if holder is None:
        columns = (each.row.listed[first] for each in scope.outward() if first in each.row.listed)
        members = next(columns, CONSTANT).members
        return members is not None and second in members.listed
    if holder.members and second in holder.members.listed:
        return True
    return not scope.context.script.tables.has_schema(path) and not (holder.members and holder.members.names)


def _named(row: Row, alias: str, context: Context) -> Scope:
    if row.element and not row.element.members:
        return _of_elements(row.element, alias, context, may_be_struct=True)
    return scope_of(context, row, alias)


def _unnested(
    array: Value, cursor: Cursor, context: Context, *, default_alias: str = "", may_be_struct: bool = True
) -> Scope:
    # An array decides how many rows there are, even if nothing of it is selected.
    if not array.members or len(array.sources) == 1:
        context.use_indirectly(array)
    scope = _of_elements(array, _alias(cursor) or default_alias, context, may_be_struct=may_be_struct)
    if cursor.accept("WITH", "OFFSET"):
        offset = Column(_alias(cursor) or "offset", Value(array.sources))
        return replace(scope, row=Row([*scope.row.entries, offset]))
    return scope


def _of_elements(element: Value, alias: str, context: Context, *, may_be_struct: bool) -> Scope:
    """A struct's members become columns, and a scalar becomes one column."""
    if element.members or not alias:
        row = members_of(element)
    else:
        members = [Unlisted(sources=element.sources, likelihood=Likelihood.ELEMENT)] if may_be_struct else []
        row = Row([Column(alias, element), *members])
    return Scope(context, row, {alias: element} if alias else {})
