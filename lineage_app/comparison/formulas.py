"""Finds in a job's SQL the expressions that make one column. It goes by names, and rather finds none."""

import textwrap

from lineage_app.comparison.outlines import Item, Outline
from lineage_app.comparison.sides import subject_of
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.tokens import Tokens, nested, statements_in

_MOST_FORMULAS, _LONGEST = 6, 1500


def formulas_of(sql: str, table: str, column: str) -> list[str]:
    """Returns the items of select lists that have the column's name, and then those that they use."""
    try:
        statements = [nested(each) for each in statements_in(sql) if subject_of(each) in ("", table.lower())]
    except Unreadable:
        return []
    items = [item for each in statements for item in _items_by_name(each) if not _is_a_copy(item)]
    found: list[Item] = []
    names = [column]
    for name in names:
        own = [each for each in reversed(items) if each.name == name]
        found += own
        names += [word for each in own for word in dict.fromkeys(each.words) if word not in names]
    texts = (_text_of(sql, each) for each in found)
    return list(dict.fromkeys(texts))[:_MOST_FORMULAS]


def _items_by_name(statement: Tokens) -> list[Item]:
    """An INSERT fills its columns by position, so its names count only if they are those of its list."""
    (outline := Outline()).add(statement)
    if statement[0].key == "INSERT":
        listed = next((each.inner for each in statement[:8] if each.kind == "group"), [])
        names = [each.name for each in listed if each.key != ","]
        if names not in ([item.name for item in items] for items in outline.lists):
            return []
    return [item for items in outline.lists for item in items]


def _is_a_copy(item: Item) -> bool:
    return item.words[-1:] == (item.name,) and all(each == "." for each in item.words[1::2])


def _text_of(sql: str, item: Item) -> str:
    start, _, end = item.place
    indent = " " * (start - sql.rfind("\n", 0, start) - 1)
    return textwrap.dedent(indent + sql[start:end]).strip()[:_LONGEST]
