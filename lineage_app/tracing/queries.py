"""A whole query: its CTEs, the operands of its set operations, and its pipe operators."""

from lineage_app.tracing.ctes import read_ctes
from lineage_app.tracing.joins import read_from
from lineage_app.tracing.pipes import piped
from lineage_app.tracing.scopes import Context, Scope, scope_of
from lineage_app.tracing.selects import check_limit, read_select, use_as_keys
from lineage_app.tracing.set_operations import read_operand, read_set_operation
from lineage_app.tracing.shapes import Row
from lineage_app.tracing.tokens import Cursor, Tokens, split

_STEPS_A_QUERY = 80


def read_query(tokens: Tokens, context: Context) -> Row:
    context.spend(len(tokens) + _STEPS_A_QUERY)
    cursor = Cursor(tokens)
    if cursor.accept("WITH"):
        context = read_ctes(cursor, context)
    start, *operators = split(cursor.rest(), "|>") or [[]]
    scope = _combined(Cursor(start), context)
    for operator in operators:
        scope = piped(scope, operator)
    return scope.row


def _combined(cursor: Cursor, context: Context) -> Scope:
    scope = _operand(read_operand(cursor), context)
    while cursor:
        operation, tokens = read_set_operation(cursor), Cursor(read_operand(cursor))
        # An ORDER BY after the last operand sorts the whole result, under the first operand's names.
        right = _operand(tokens.until(("ORDER", "LIMIT")), context)
        scope = Scope(context, operation.apply(scope.row, right.row, context))
        _order_and_limit(tokens, scope)
    return scope


def _operand(tokens: Tokens, context: Context) -> Scope:
    cursor = Cursor(tokens)
    if cursor.accept("FROM"):
        return read_from(cursor.rest(), context)
    if cursor.peek().key != "(":
        return Scope(context, read_select(tokens, context))
    scope = scope_of(context, context.query(cursor.group()), cursor.alias())
    _order_and_limit(cursor, scope)
    return scope


def _order_and_limit(cursor: Cursor, scope: Scope) -> None:
    if cursor.accept("ORDER", "BY"):
        use_as_keys(cursor.until(("LIMIT",)), scope, scope.row)
    if cursor.accept("LIMIT"):
        check_limit(cursor.rest())
    cursor.expect_end()
