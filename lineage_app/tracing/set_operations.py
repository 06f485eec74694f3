"""UNION, INTERSECT and EXCEPT, by position and by name."""

from typing import NamedTuple

from lineage_app.tracing.scopes import Context
from lineage_app.tracing.shapes import Row
from lineage_app.tracing.tokens import Cursor, Tokens, is_query, names_in
from lineage_app.tracing.unions import by_name, by_position, listed_names

_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")
_MODES = ("INNER", "LEFT", "FULL", "OUTER")
_STARTS = frozenset((*_OPERATORS, *_MODES))


class SetOperation(NamedTuple):
    operator: str
    is_distinct: bool
    # Empty when columns match by position; else which are kept: INNER, LEFT or FULL.
    mode: str
    names: list[str] | None

    def apply(self, left: Row, right: Row, context: Context) -> Row:
        context.spend(left.size + right.size + len(left.sources))
        if self.is_distinct or self.operator != "UNION":
            context.use_indirectly(left.as_struct)
            context.use_indirectly(right.as_struct)
        if not self.mode:
            if left.names and right.names and len(left.names) != len(right.names):
                context.note_fault(f"The sides of a {self.operator} have different numbers of columns.")
            return left if self.operator == "EXCEPT" else by_position(left, right)
        names = self.names
        if names is None and self.mode != "FULL" and not left.unlisted:
            names = [name for name in listed_names(left) if self.mode == "LEFT" or right.find(name)]
        return by_name(left, Row() if self.operator == "EXCEPT" else right, names)


def at_set_operation(cursor: Cursor) -> bool:
    ahead = 0
    while ahead < 2 and cursor.peek(ahead).key in _MODES:
        ahead += 1
    operator, following = cursor.peek(ahead).key, cursor.peek(ahead + 1)
    # `* EXCEPT (a)` is none.
    return operator in _OPERATORS and (following.key != "(" or is_query(following.inner))


def read_operand(cursor: Cursor) -> Tokens:
    tokens = cursor.until(_STARTS)
    while cursor and not at_set_operation(cursor):
        tokens += [cursor.take(), *cursor.until(_STARTS)]
    return tokens


def read_set_operation(cursor: Cursor) -> SetOperation:
    mode = cursor.accept_any(*_MODES).replace("OUTER", "FULL")
    cursor.accept("OUTER")
    operator = cursor.take().key
    is_distinct = cursor.accept_any("ALL", "DISTINCT") != "ALL"
    if cursor.accept("BY", "NAME") or cursor.accept("STRICT", "CORRESPONDING"):
        # Both sides have the same columns, so one side's list will do.
        mode = mode or "FULL"
    elif cursor.accept("CORRESPONDING"):
        mode = mode or "INNER"
    names = names_in(cursor.group()) if cursor.accept_any("ON", "BY") else None
    return SetOperation(operator, is_distinct, mode, names)
