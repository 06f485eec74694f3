"""A statement as its select lists and all the rest, in a form that formatting and table aliases do not
change.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.comparison.aliases import Aliases
from lineage_app.tracing.tokens import Token, Tokens, descendants, split, token_at

Words = tuple[str, ...]
_WITHOUT_MEANING = frozenset(("AS", "INNER", "OUTER", "ASC"))
_LIST_ENDS = frozenset(("FROM", "WHERE", "GROUP", "UNION", "INTERSECT", "ORDER", "LIMIT", "|>"))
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

    def add(self, statement: Tokens) -> None:
        """Takes nested tokens."""
        flat = list(descendants(statement))
        self._replaced = Aliases(statement).words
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
                while token_at(tokens, at).key in ("DISTINCT", "ALL", "AS") or (
                    tokens[at - 1].key == "AS" and at < len(tokens)
                ):
                    self.rest.append(tokens[at].key)
                    at += 1
                end = next(
                    (each for each in range(at, len(tokens)) if _ends_a_list(tokens, each)), len(tokens)
                )
                self.rest.append("SELECT")
                self.lists.append([self._item(each) for each in split(tokens[at:end]) if each])
                at = end
            else:
                self.rest += self._word(token)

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
