"""The WITH clause."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from lineage_app.tracing.scopes import Context
from lineage_app.tracing.set_operations import read_operand
from lineage_app.tracing.tables import Relation
from lineage_app.tracing.tokens import Cursor, Tokens, descendants, names_in
from lineage_app.tracing.unions import blank_row, by_position


def read_ctes(cursor: Cursor, context: Context) -> Context:
    """Each is resolved apart, so that one which nothing reads gives nothing."""
    is_recursive = cursor.accept("RECURSIVE")
    definitions: dict[str, tuple[list[str], Tokens]] = {}
    while True:
        name = cursor.name()
        columns = names_in(cursor.group()) if cursor.peek().key == "(" else []
        cursor.expect("AS")
        definitions[name] = columns, cursor.group()
        if not cursor.accept(",") or not cursor.peek().is_name:
            break
    context.spend(len(context.ctes))
    ctes = dict(context.ctes)
    context = replace(context, ctes=ctes)
    needs = {
        name: _mentions(body) & definitions.keys() if is_recursive else set()
        for name, (_, body) in definitions.items()
    }
    for name in _in_order(needs) if is_recursive else definitions:
        columns, body = definitions[name]
        if name not in needs[name]:
            ctes[name] = _resolved(columns, body, context)
            continue
        # Each round may carry a source one column further.
        ctes[name] = _resolved(columns, _base_term(body), context)
        while (grown := ctes[name].or_else(_resolved(columns, body, context))) != ctes[name]:
            ctes[name] = grown
    return context


def _resolved(columns: list[str], body: Tokens, context: Context) -> Relation:
    own = context.apart()
    row = own.query(body)
    return Relation(by_position(blank_row(columns), row) if columns else row, own.uses)


def _base_term(body: Tokens) -> Tokens:
    while len(body) == 1 and body[0].key == "(":
        body = body[0].inner
    return read_operand(Cursor(body))


def _mentions(body: Tokens) -> set[str]:
    """Names in the places where a table may stand."""
    tokens = [token for token in descendants(body) if token.key != "("]
    pairs = pairwise(tokens)
    return {token.name for before, token in pairs if before.key in ("FROM", "JOIN", ",", "TABLE")}


def _in_order(needs: dict[str, set[str]]) -> list[str]:
    """Under RECURSIVE, a CTE may read one that follows it."""
    try:
        return list(
            TopologicalSorter({name: others - {name} for name, others in needs.items()}).static_order()
        )
    except CycleError:
        return list(needs)
