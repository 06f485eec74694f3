"""One SELECT: its list with stars, and the clauses that filter and group."""

from dataclasses import replace

from sqlglot import exp

from lineage_app.tracing.expressions import Expressions, name_of, use_to_filter, value_of
from lineage_app.tracing.joins import read_from
from lineage_app.tracing.parsing import FUNCTION_PREFIX
from lineage_app.tracing.scopes import Context, Scope
from lineage_app.tracing.shapes import Column, Entry, Row, Value, members_of
from lineage_app.tracing.tokens import Cursor, Token, Tokens, descendants, split, token_at, unexpected

_CLAUSES = frozenset(("FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT"))
_AGGREGATES = tuple(
    FUNCTION_PREFIX + start
    for start in """ANY_VALUE APPROX_ ARRAY_AGG ARRAY_CONCAT_AGG AVG BIT_AND BIT_OR BIT_XOR CORR COUNT COVAR_
    HLL_COUNT LOGICAL_ MAX MIN STDDEV STRING_AGG SUM VAR""".split()  # noqa: SIM905
)


def read_select(tokens: Tokens, context: Context, piped: Scope | None = None) -> Row:
    """`piped` is the input of `|> SELECT`, which has no FROM clause."""
    cursor = Cursor(tokens)
    cursor.expect("SELECT")
    if cursor.peek().key == "WITH" and cursor.peek(1).key != "(":
        # WITH DIFFERENTIAL_PRIVACY or AGGREGATION_THRESHOLD.
        cursor.index += 2
        cursor.accept("OPTIONS", "(")
    is_distinct = cursor.accept_any("DISTINCT", "ALL") == "DISTINCT"
    kind = cursor.take().key if cursor.accept("AS") else ""
    items, clauses = cursor.until(_CLAUSES), _clauses(cursor)
    scope = piped or (read_from(clauses["FROM"], context) if "FROM" in clauses else Scope(context))
    scope = with_windows(scope, clauses.get("WINDOW", []))
    expressions = Expressions(items, scope)
    entries = [_entries(item, expressions, scope) for item in expressions.items]
    row = Row([entry for each in entries for entry in each])
    context.spend(row.size)
    if "WHERE" in clauses:
        use_to_filter(clauses["WHERE"], scope)
    if is_distinct:
        context.use_indirectly(row.as_struct)
    if token_at(clauses.get("GROUP", []), 0).key == "ALL":
        del clauses["GROUP"]
        for item, own in zip(expressions.items, entries, strict=True):
            if not any(call.name.startswith(_AGGREGATES) for call in item.find_all(exp.Anonymous)):
                context.use_indirectly(Row(own).as_struct)
    if "GROUP" in clauses:
        _check_grouped(expressions.items, clauses["GROUP"], scope)
    for clause in ("GROUP", "HAVING", "QUALIFY", "ORDER"):
        if clause in clauses:
            use_as_keys(clauses[clause], replace(scope, aliases=row.listed), row)
    if kind == "VALUE":
        element = row.entries[0].value if row.entries else Value()
        return Row(members_of(element).entries, element=element)
    return Row(row.entries, element=row.as_struct) if kind else row


def _check_grouped(items: list[exp.Expr], keys: Tokens, scope: Scope) -> None:
    """Notes a fault for a selected column that no key names. Expressions are not looked into."""
    named = {part for each in descendants(keys) for part in each.name.split(".")}
    places = {int(each.text) for each in descendants(keys) if each.text.isdecimal() and len(each.text) < 6}
    plain = [(place, item, item.unalias()) for place, item in enumerate(items, 1)]
    if any(value.is_star for _, _, value in plain):
        return
    names = {
        place: {item.alias.lower(), *(each.name.lower() for each in value.parts)} - {""}
        for place, item, value in plain
        if isinstance(value, exp.Column) and value.name.lower() in scope.row.listed
    }
    named.update(*(own for place, own in names.items() if place in places or own & named))
    for place in (each for each, own in names.items() if own.isdisjoint(named)):
        column = items[place - 1].unalias().name.lower()
        scope.context.note_fault(f"The column {column} is neither grouped nor aggregated.", column)


def _clauses(cursor: Cursor) -> dict[str, Tokens]:
    clauses: dict[str, Tokens] = {}
    while cursor:
        keyword = cursor.take()
        if keyword.key in clauses:
            raise unexpected(keyword)
        if keyword.key in ("GROUP", "ORDER"):
            cursor.expect("BY")
        clauses[keyword.key] = cursor.until(_CLAUSES)
    check_limit(clauses.get("LIMIT", []))
    return clauses


def check_limit(tokens: Tokens) -> None:
    """A missing semicolon would otherwise hide the next statement here."""
    for token in tokens:
        if token.key in ("SELECT", "INSERT", "CREATE", "MERGE", "UPDATE", "DELETE"):
            raise unexpected(token)


def select_list(tokens: Tokens, scope: Scope) -> Row:
    expressions = Expressions(tokens, scope)
    return Row([entry for item in expressions.items for entry in _entries(item, expressions, scope)])


def _entries(item: exp.Expr, expressions: Expressions, scope: Scope) -> list[Entry]:
    star = (
        item.this if isinstance(item, exp.Column) else item.expression if isinstance(item, exp.Dot) else item
    )
    if not isinstance(star, exp.Star):
        return [Column(name_of(item), expressions.value(item))]
    row = scope.row if star is item else members_of(expressions.value(item))
    scope.context.spend(row.size)
    if excepted := star.args.get("except_"):
        for each in excepted:
            scope.context.expect_column(each.name, row)
        row = row.without({each.name for each in excepted})
    if replaced := star.args.get("replace"):
        for each in replaced:
            scope.context.expect_column(name_of(each), row)
        row = row.replacing(
            {name_of(each): Column(name_of(each), expressions.value(each)) for each in replaced}
        )
    return list(row.entries)


def with_windows(scope: Scope, definitions: Tokens) -> Scope:
    """Adds the windows of `WINDOW a AS (PARTITION BY x), b AS (a ORDER BY y)` to the scope."""
    if not definitions:
        return scope
    windows: dict[str, Value] = {}
    scope = replace(scope, windows=windows)
    for definition in split(definitions):
        cursor = Cursor(definition)
        name, place = cursor.name(), cursor.expect("AS")
        call = [_made("word", "RANK", place), _made("group", "(", place), _made("word", "OVER", place)]
        # What a window uses counts only where a function uses the window.
        unused = replace(scope, context=scope.context.apart())
        windows[name] = value_of([*call, *cursor.rest()], unused)
    return scope


def _made(kind: str, text: str, place: Token) -> Token:
    return Token(kind, text, text, place.start, place.end, [])


def without_directions(tokens: Tokens) -> Tokens:
    return [
        token
        for at, token in enumerate(tokens)
        if token.key not in ("ASC", "DESC", "NULLS") and token_at(tokens, at - 1).key != "NULLS"
    ]


def use_as_keys(tokens: Tokens, scope: Scope, selected: Row) -> None:
    """Keys to group, filter or sort by, among which a number is a position in the select list."""
    tokens = without_directions(tokens)
    use_to_filter(tokens, scope)
    for key in split(tokens):
        text = key[0].text
        if len(key) == 1 and text.isdecimal() and len(text) < 6 and 0 < int(text) <= len(selected.entries):
            scope.context.use_indirectly(selected.entries[int(text) - 1].value)
