"""A statement as its select lists and all the rest, in a form that formatting and table aliases do not
change.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.tracing.tokens import Token, Tokens, descendants, split, token_at

Words = tuple[str, ...]
_WITHOUT_MEANING = frozenset(("AS", "INNER", "OUTER", "ASC"))
_LIST_ENDS = frozenset(("FROM", "WHERE", "GROUP", "UNION", "INTERSECT", "ORDER", "LIMIT", "|>"))
_BY_POSITION = frozenset(("UNION", "INTERSECT", "INSERT", "STRUCT", "VALUE"))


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

    def add(self, statement: Tokens) -> None:
        """Takes nested tokens."""
        flat = list(descendants(statement))
        self._aliases = {
            name: f"alias {number}" for number, name in enumerate(dict.fromkeys(_aliases_in(statement)))
        }
        self.is_positional |= any(
            token.key in _BY_POSITION
            or (token.kind == "number" and token_at(flat, at - 1).key == "BY")
            or (token.key == "EXCEPT" and token_at(flat, at + 1).key == "DISTINCT")
            for at, token in enumerate(flat)
        )
        self._walk(statement)
        self.rest.append(";")

    def _walk(self, tokens: Tokens) -> None:
        at = 0
        while at < len(tokens):
            token, at = tokens[at], at + 1
            if token.key == "OPTIONS" and not any(
                each.key.startswith("URI") for each in token_at(tokens, at).inner
            ):
                at += 1
            elif token.kind == "group":
                self.rest.append(token.key)
                self._walk(token.inner)
                self.rest.append(")")
            elif token.key == "SELECT":
                while token_at(tokens, at).key in ("DISTINCT", "ALL", "AS", "STRUCT", "VALUE"):
                    self.rest.append(tokens[at].key)
                    at += 1
                end = next(
                    (each for each in range(at, len(tokens)) if _ends_a_list(tokens, each)), len(tokens)
                )
                self.rest.append("SELECT")
                self.lists.append([self._item(each) for each in split(tokens[at:end]) if each])
                at = end
            else:
                self.rest += self._word(tokens, at - 1, is_in_an_item=False)

    def _word(self, tokens: Tokens, at: int, *, is_in_an_item: bool) -> list[str]:
        token, before = tokens[at], token_at(tokens, at - 1).key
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
        is_qualifier = token_at(tokens, at + 1).key == "." and before != "."
        is_declared = before in ("FROM", "JOIN") or (not is_in_an_item and _declares(tokens, at))
        if token.name in self._aliases and is_qualifier != is_declared:
            return [self._aliases[token.name]]
        return [] if token.key in _WITHOUT_MEANING else " . ".join(token.name.split(".")).split(" ")

    def _words(self, tokens: Tokens) -> Words:
        return tuple(
            word for at in range(len(tokens)) for word in self._word(tokens, at, is_in_an_item=False)
        )

    def _item(self, tokens: Tokens) -> Item:
        last, before = tokens[-1], token_at(tokens, len(tokens) - 2) if len(tokens) > 1 else None
        has_alias = before is not None and (
            before.key == "AS"
            or (last.is_name and _ends_a_value(before) and not any(each.key == "INTERVAL" for each in tokens))
        )
        value = tokens[: -2 if before and before.key == "AS" else -1] if has_alias else tokens
        is_named = has_alias or (last.kind in ("word", "quoted") and (before is None or before.key == "."))
        words = tuple(word for at in range(len(value)) for word in self._word(value, at, is_in_an_item=True))
        return Item(
            last.name if is_named else "", words, (tokens[0].start, (value or tokens)[-1].end, last.end)
        )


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


def _declares(tokens: Tokens, at: int) -> bool:
    """Says whether this token names a CTE, or is the alias of what follows FROM or JOIN."""
    if not tokens[at].is_name or not at:
        return False
    if token_at(tokens, at + 1).key == "AS" and token_at(tokens, at + 2).key == "(":
        return tokens[at - 1].key in ("WITH", ",", "RECURSIVE")
    back = at - 1 - (tokens[at - 1].key == "AS")
    if (
        back < 1
        or not (tokens[back].is_name or tokens[back].kind in ("group", "word"))
        or tokens[back].key in ("FROM", "JOIN")
    ):
        return False
    while back > 1 and tokens[back - 1].key in (".", "-"):
        back -= 2
    return back > 0 and tokens[back - 1].key in ("FROM", "JOIN") and tokens[at].start > tokens[at - 1].end


def _aliases_in(tokens: Tokens) -> list[str]:
    found = []
    for at, token in enumerate(tokens):
        found += (
            _aliases_in(token.inner)
            if token.kind == "group"
            else [token.name]
            if _declares(tokens, at)
            else []
        )
    return found
