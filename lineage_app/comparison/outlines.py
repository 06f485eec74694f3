"""A statement as its select lists and all the rest, in a form that formatting and table aliases do not
change.
"""

import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.comparison.aliases import Aliases
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.names import read_path
from lineage_app.tracing.tokens import Cursor, Token, Tokens, descendants, split, token_at

Words = tuple[str, ...]
_WITHOUT_MEANING = frozenset(("AS", "INNER", "OUTER", "ASC"))
_LIST_ENDS = frozenset(("FROM", "WHERE", "GROUP", "UNION", "INTERSECT", "ORDER", "LIMIT", "|>"))
_START_A_CONDITION = frozenset(("WHERE", "ON", "HAVING", "QUALIFY", "AND", "OR"))
_END_A_CONDITION = _LIST_ENDS | {"AND", "OR", "HAVING", "QUALIFY", "JOIN", "LEFT", "INNER"}
_BEFORE_A_TABLE = frozenset(
    ("FROM", "JOIN", ",", "TABLE", "VIEW", "EXISTS", "INTO", "INSERT", "MERGE", "USING", "UPDATE")
)
_AFTER_KEYS = _LIST_ENDS | {"HAVING", "QUALIFY", "WINDOW"}
_BY_POSITION = frozenset(("UNION", "INTERSECT", "INSERT", "STRUCT"))


class Item(NamedTuple):
    # Empty for a star.
    name: str
    words: Words
    # Where its expression starts and ends in the script, and where the whole item ends.
    place: tuple[int, int, int]

    @property
    def is_star(self) -> bool:
        return not self.name and "*" in self.words[:3:2] + self.words[-1:]


@dataclass
class Outline:
    rest: list[str] = field(default_factory=list)
    lists: list[list[Item]] = field(default_factory=list)
    # The order of a list's items may matter.
    is_positional: bool = False
    # By their places in `rest`, the words of the items that keys such as that of GROUP BY 1 stand for.
    ordinals: dict[int, Words] = field(default_factory=dict)
    # The types of the columns of a CREATE TABLE without a query.
    declared: dict[str, Words] = field(default_factory=dict)
    # It adds nothing to a table's name.
    project: str = ""

    @property
    def without_ordinals(self) -> list[str]:
        return [word for at, each in enumerate(self.rest) for word in self.ordinals.get(at, [each])]

    def add(self, statement: Tokens) -> None:
        """Takes nested tokens."""
        flat = list(descendants(statement))
        self._replaced = Aliases(statement).words | _without_project(flat, self.project)
        self.is_positional |= any(
            token.key in _BY_POSITION or (token.key == "EXCEPT" and token_at(flat, at + 1).key == "DISTINCT")
            for at, token in enumerate(flat)
        )
        self._walk(self._without_declared(statement))
        self.rest.append(";")

    def _without_declared(self, statement: Tokens) -> Tokens:
        keys = [each.key for each in statement]
        if keys[0] != "CREATE" or "(" not in keys or {"AS", "FUNCTION", "EXTERNAL", "TEMP"} & {*keys}:
            return statement
        if "TABLE" not in keys or keys[(at := keys.index("(")) - 1] == "OPTIONS" or "BY" in keys[:at]:
            return statement
        for name, *kind in filter(None, split(statement[at].inner)):
            described = next((place for place, each in enumerate(kind) if each.key == "OPTIONS"), len(kind))
            self.declared[name.name] = self._words(kind[:described])
        return [*statement[:at], *statement[at + 1 :]]

    def _walk(self, tokens: Tokens, after: str = "", grouped: list[Item] | None = None) -> None:
        """`after` is the keyword that the tokens follow. With `grouped`, they are that select list's keys."""
        at, is_in_keys, items = 0, grouped is not None, grouped or []
        while at < len(tokens):
            token, at = tokens[at], at + 1
            before = tokens[at - 2].key if at > 1 else ","
            is_in_keys = token.key == "BY" or (is_in_keys and token.key not in _AFTER_KEYS)
            is_a_key = is_in_keys and before in ("BY", ",") and _ends_a_key(token_at(tokens, at))
            if is_a_key and token.text.isdecimal():
                self._add_ordinal(token.text, items)
            elif is_a_key and (named := [each for each in items if each.name and each.name == token.name]):
                self.ordinals[len(self.rest)] = named[0].words
                self.rest.append(token.name)
            elif is_in_keys and token.key == "(" and before in ("ROLLUP", "CUBE", "SETS", ","):
                self.rest.append("(")
                self._walk(token.inner, grouped=items)
                self.rest.append(")")
            elif token.key == "(" and _is_redundant(tokens, at - 1, after):
                self._walk(token.inner, "AND")
            elif token.key == "OPTIONS" and not any(
                each.key.startswith("URI") for each in token_at(tokens, at).inner
            ):
                at += 1
            elif token.kind == "group":
                self.rest.append(token.key)
                self._walk(token.inner)
                self.rest.append(")")
            elif token.key == "SELECT":
                while token_at(tokens, at).key in ("DISTINCT", "ALL", "AS") or (
                    tokens[at - 1].key == "AS" and at < len(tokens)
                ):
                    self.rest.append(tokens[at].key)
                    at += 1
                end = next(
                    (each for each in range(at, len(tokens)) if _ends_a_list(tokens, each)), len(tokens)
                )
                self.rest.append("SELECT")
                self.lists.append(items := [self._item(each) for each in split(tokens[at:end]) if each])
                at = end
            else:
                self.rest += self._word(token)

    def _add_ordinal(self, number: str, items: list[Item]) -> None:
        before = items[: int(number[:6])]
        if before and len(before) == int(number[:6]) and not any(each.is_star for each in before):
            self.ordinals[len(self.rest)] = before[-1].words
        else:
            self.is_positional = True
        self.rest.append(number)

    def _word(self, token: Token) -> list[str]:
        if token.start in self._replaced:
            return self._replaced[token.start]
        if token.kind == "group":
            return [token.key, *self._words(token.inner), ")"]
        if token.kind == "string":
            return [
                f"{'b' if token.text[0] in 'bB' else ''}'{token.string}"
                if "\\" not in token.text
                else token.text
            ]
        if token.kind not in ("word", "quoted"):
            return [token.text.replace("<>", "!=")]
        return [] if token.key in _WITHOUT_MEANING else " . ".join(token.name.split(".")).split(" ")

    def _words(self, tokens: Tokens) -> Words:
        return tuple(word for token in tokens for word in self._word(token))

    def _item(self, tokens: Tokens) -> Item:
        last, before = tokens[-1], token_at(tokens, len(tokens) - 2) if len(tokens) > 1 else None
        has_alias = before is not None and (
            before.key == "AS"
            or (last.is_name and _ends_a_value(before) and not any(each.key == "INTERVAL" for each in tokens))
        )
        value = tokens[: -2 if before and before.key == "AS" else -1] if has_alias else tokens
        is_named = has_alias or (last.kind in ("word", "quoted") and (before is None or before.key == "."))
        words = self._words(value)
        return Item(
            last.name if is_named else "", words, (tokens[0].start, (value or tokens)[-1].end, last.end)
        )


def _without_project(tokens: Tokens, project: str) -> dict[int, list[str]]:
    """Returns, by where a token starts, the words for the tables that are named with this project."""
    words: dict[int, list[str]] = {}
    cursor = Cursor(tokens)
    for at, token in enumerate(tokens[1:], 1) if project else ():
        if tokens[at - 1].key in _BEFORE_A_TABLE and token.name.startswith(project.partition("-")[0]):
            cursor.index = at
            with contextlib.suppress(Unreadable):
                if len(path := read_path(cursor)) == 3 and path[0].lower() == project:
                    words |= {each.start: [] for each in tokens[at : cursor.index]}
                    words[token.start] = [path[1].lower(), ".", path[2].lower()]
    return words


def _is_redundant(tokens: Tokens, at: int, first_before: str) -> bool:
    """Says whether these brackets stand around a condition that means the same without them."""
    inner = {each.key for each in tokens[at].inner}
    before, after = tokens[at - 1].key if at else first_before, token_at(tokens, at + 1)
    is_alone = before in _START_A_CONDITION and (not after.text or after.key in _END_A_CONDITION)
    binds_less = "OR" in inner and "AND" in (before, after.key)
    return is_alone and not binds_less and inner.isdisjoint((",", "SELECT", "WITH", "FROM"))


def _ends_a_key(token: Token) -> bool:
    return not token.text or token.key in _AFTER_KEYS or token.key in (",", "ASC", "DESC", "NULLS", "EXCEPT")


def _ends_a_value(token: Token) -> bool:
    return (
        token.is_name
        or token.kind in ("group", "string", "number")
        or token.key in ("END", "NULL", "TRUE", "FALSE")
    )


def _ends_a_list(tokens: Tokens, at: int) -> bool:
    return tokens[at].key in _LIST_ENDS or (
        tokens[at].key == "EXCEPT" and token_at(tokens, at + 1).key == "DISTINCT"
    )
