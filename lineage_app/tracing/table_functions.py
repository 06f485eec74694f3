"""Tables by name, and functions that take and give tables."""

from lineage_app.tracing.expressions import value_of
from lineage_app.tracing.federation import external_query
from lineage_app.tracing.names import Path, read_path
from lineage_app.tracing.parsing import function_key
from lineage_app.tracing.scopes import Context, Scope
from lineage_app.tracing.shapes import Likelihood, Row, Unlisted, doubts
from lineage_app.tracing.tokens import Cursor, Tokens, is_query, split, token_at

# These give the rows of their table unchanged, apart from pseudo-columns.
_GIVING_THE_INPUT = ("APPENDS", "CHANGES", "GAP_FILL")
# These add columns to their table's.
_EXTENDING_THE_INPUT = (
    "AI__GENERATE",
    "ML__ANNOTATE_IMAGE",
    "ML__EXPLAIN_PREDICT",
    "ML__GENERATE",
    "ML__PREDICT",
    "ML__TRANSLATE",
    "ML__UNDERSTAND_TEXT",
    "RANGE_SESSIONIZE",
)


def read_table(path: Path, context: Context) -> Row:
    cte = context.ctes.get(path[0].lower()) if len(path) == 1 else None
    return context.use(cte or context.script.tables.read(path))


def table_function(path: Path, arguments: Tokens, scope: Scope, piped: Row | None = None) -> Row:
    context, own = scope.context, scope.context.apart()
    if function_key(list(path)) == "EXTERNAL_QUERY":
        return context.use(external_query(arguments, context))
    inputs = [piped] if piped else []
    for argument in split(arguments):
        cursor = Cursor(argument, 2 if token_at(argument, 1).key == "=>" else 0)
        if cursor.accept("TABLE"):
            inputs.append(read_table(read_path(cursor), own))
        elif cursor.peek().key == "(" and is_query(cursor.peek().inner):
            inputs.append(own.query(cursor.group()))
        elif not cursor.accept_any("MODEL", "CONNECTION", "DESCRIPTOR"):
            context.use_indirectly(value_of(cursor.rest(), scope))
    context.uses.add(own.uses)
    key = function_key(list(path))
    if inputs and key in _GIVING_THE_INPUT:
        return Row(inputs[0].entries)
    if key in context.script.functions and not inputs:
        return context.use(context.script.functions[key])
    tables = own.uses.tables | {table for row in inputs for table, _ in row.sources}
    unknown = doubts(tables, f"What {'.'.join(path)} does with its input is unknown.")
    context.uses.indirect |= unknown
    passed_on = inputs[0].entries if inputs and key.startswith(_EXTENDING_THE_INPUT) else ()
    return Row([Unlisted(sources=unknown, likelihood=Likelihood.TABLE), *passed_on])
