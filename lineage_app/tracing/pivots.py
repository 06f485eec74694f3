"""PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

import re
from dataclasses import replace

from sqlglot import exp

from lineage_app.tracing.expressions import Expressions, name_of, use_to_filter
from lineage_app.tracing.scopes import Scope
from lineage_app.tracing.shapes import CONSTANT, Column, Row
from lineage_app.tracing.tokens import Cursor, Tokens, descendants, from_end, names_in, split, token_at
from lineage_app.tracing.unions import either

RESHAPING = ("PIVOT", "UNPIVOT", "MATCH_RECOGNIZE")
_MATCH_CLAUSES = ("PARTITION", "ORDER", "MEASURES", "AFTER", "PATTERN", "DEFINE", "OPTIONS")


def reshaped(cursor: Cursor, scope: Scope) -> Row:
    operator = cursor.take().key
    if cursor.accept_any("INCLUDE", "EXCLUDE"):
        cursor.expect("NULLS")
    inner = Cursor(cursor.group())
    if operator == "MATCH_RECOGNIZE":
        return _matched(inner, scope)
    values = inner.until(("FOR",))
    inner.expect("FOR")
    key = inner.until(("IN",))
    inner.expect("IN")
    choices = split(inner.group())
    return (_pivoted if operator == "PIVOT" else _unpivoted)(values, key, choices, scope)


def _columns(expressions: Expressions) -> list[Column]:
    return [Column(name_of(item), expressions.value(item)) for item in expressions.items]


def _pivoted(aggregates: Tokens, key: Tokens, choices: list[Tokens], scope: Scope) -> Row:
    """The key only decides which column a value goes to. Columns that are not mentioned group the rows."""
    use_to_filter(key, scope)
    measures = Expressions(aggregates, scope)
    mentioned = set()
    for item in [*measures.items, *Expressions(key, scope).items]:
        for column in item.find_all(exp.Column):
            first, *others = [part.name for part in column.parts]
            mentioned.add(others[0] if others and first in scope.ranges else first)
    groups = scope.row.without(mentioned)
    scope.context.use_indirectly(groups.as_struct)
    scope.context.spend(len(choices) * len(measures.items))
    columns = _columns(measures)
    made = [Column(_pivot_name(each.name, choice), each.value) for choice in choices for each in columns]
    return Row([*groups.entries, *made])


def _pivot_name(prefix: str, choice: Tokens) -> str:
    last, before = from_end(choice), from_end(choice, 2)
    if last.is_name and len(choice) > 1:
        name = last.name
    elif last.kind == "string" and before.key != "DATE":
        name = last.string.lower()
    else:
        text = last.string if last.kind == "string" else last.name.replace(".", "_point_")
        name = ("minus_" if before.key == "-" else "") + re.sub(r"\W", "_", text)
    return f"{prefix}_{name}" if prefix or name[:1].isdigit() else name


def _unpivoted(values: Tokens, key: Tokens, choices: list[Tokens], scope: Scope) -> Row:
    """The key column holds names, which are constants."""

    def names(tokens: Tokens) -> list[str]:
        first = token_at(tokens, 0)
        return names_in(first.inner if first.key == "(" else [first])

    sets = [names(choice) for choice in choices]
    scope.context.spend(len(sets) * len(names(values)))
    made = [
        Column(name, either(*(scope.column(each[at]) for each in sets if at < len(each))))
        for at, name in enumerate(names(values))
    ]
    kept = scope.row.without({name for each in sets for name in each})
    return Row([*kept.entries, *made, Column(Cursor(key).name(), CONSTANT)])


def _matched(cursor: Cursor, scope: Scope) -> Row:
    clauses = {}
    while cursor:
        keyword = cursor.take().key
        cursor.accept("BY")
        clauses[keyword] = cursor.until(_MATCH_CLAUSES)
    # Each symbol of the pattern names the rows that match it.
    symbols = [token.name for token in descendants(clauses.get("PATTERN", [])) if token.is_name]
    scope = replace(scope, ranges={**scope.ranges, **dict.fromkeys(symbols, scope.row.as_struct)})
    for definition in split(clauses.get("DEFINE", [])):
        use_to_filter(definition[2:], scope)
    for key in split(clauses.get("ORDER", [])):
        use_to_filter(Cursor(key).until(("ASC", "DESC", "NULLS")), scope)
    listed = [clauses[keyword] for keyword in ("PARTITION", "MEASURES") if keyword in clauses]
    return Row([column for tokens in listed for column in _columns(Expressions(tokens, scope))])
