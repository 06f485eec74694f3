"""Replaces the names that a statement chooses for its CTEs and tables by their places.

Two statements that differ only in such names then have the same words.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lineage_app.tracing.tokens import Tokens, token_at

# After these, a bare name may be that of a selected column, so there a qualifier matters.
_SEE_SELECTED_NAMES = frozenset(("GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "|>"))
_AFTER_THE_TABLES = _SEE_SELECTED_NAMES | {"WHERE", "LIMIT"}


class _Scope(NamedTuple):
    # The places of the tables that can be named, and which of those names are aliases.
    places: dict[str, str] = {}
    aliases: frozenset[str] = frozenset()
    # The place of the query's only table. Naming that adds nothing.
    only: str = ""
    depth: int = 0


class _Table(NamedTuple):
    """Where a table of a FROM clause starts, where it ends without its alias, and where with it."""

    start: int
    bare_end: int
    end: int


class Aliases:
    def __init__(self, statement: Tokens) -> None:
        """Takes nested tokens."""
        # By where a token starts, the words that stand for it. An alias has none where it is declared.
        self.words: dict[int, list[str]] = {}
        self._ctes: dict[str, str] = {}
        self._read(statement, _Scope())

    def _read(self, tokens: Tokens, outer: _Scope) -> None:
        for query in _queries_in(tokens):
            names = {at for at in range(len(query)) if _names_a_cte(query, at)}
            for at in sorted(names):
                self.words[query[at].start] = [
                    self._ctes.setdefault(query[at].name, f"cte {len(self._ctes)}")
                ]
                self._read(query[at + 2].inner, outer)
            tables = list(_tables_in(query))
            scope = outer._replace(only="", depth=outer.depth + 1) if tables else outer
            for number, table in enumerate(tables):
                scope = self._with_table(query, table, f"table {scope.depth}.{number}", scope)
            scope = scope._replace(only=f"table {scope.depth}.0") if len(tables) == 1 else scope
            done = {
                *names,
                *(at + 2 for at in names),
                *(at for each in tables for at in range(each.start, each.end)),
            }
            for at in (each for each in range(len(query)) if each not in done):
                scope = scope._replace(only="") if query[at].key in _SEE_SELECTED_NAMES else scope
                self._read_token(query, at, scope)

    def _with_table(self, query: Tokens, table: _Table, place: str, scope: _Scope) -> _Scope:
        """A table sees those before it."""
        first, last = query[table.start], query[table.end - 1]
        if table.bare_end == table.start + 1 and first.name in self._ctes:
            self.words[first.start] = [self._ctes[first.name]]
        elif token_at(query, table.start + 1).key == ".":
            self._read_token(query, table.start, scope)
        for token in query[table.start : table.bare_end]:
            self._read(token.inner, scope)
        self.words |= {each.start: [] for each in query[table.bare_end : table.end]}
        if last.kind == "group":
            return scope
        name = last.name.rpartition(".")[2]
        aliases = scope.aliases | {name} if table.end > table.bare_end else scope.aliases - {name}
        return scope._replace(places=scope.places | {name: place}, aliases=aliases)

    def _read_token(self, query: Tokens, at: int, scope: _Scope) -> None:
        token, following = query[at], token_at(query, at + 1)
        if token.kind == "group":
            self._read(token.inner, scope)
        elif token.is_name and token.name in scope.places and not (at and query[at - 1].key in (".", "AS")):
            place = scope.places[token.name]
            if following.key == "." and place == scope.only:
                self.words |= {token.start: [], following.start: []}
            elif following.key == "." or (token.name in scope.aliases and following.key != "("):
                self.words[token.start] = [place]


def _queries_in(tokens: Tokens) -> Iterator[Tokens]:
    start = 0
    for at, token in enumerate(tokens):
        if token.key in ("UNION", "INTERSECT") or (token.key, token_at(tokens, at + 1).key) == (
            "EXCEPT",
            "DISTINCT",
        ):
            yield tokens[start:at]
            start = at
    yield tokens[start:]


def _names_a_cte(query: Tokens, at: int) -> bool:
    keys = [token_at(query, at + step).key for step in (1, 2)]
    return (
        at > 0
        and keys == ["AS", "("]
        and query[at].is_name
        and query[at - 1].key in ("WITH", ",", "RECURSIVE")
    )


def _tables_in(query: Tokens) -> Iterator[_Table]:
    keys = [each.key for each in query]
    # EXTRACT has a FROM too.
    if "FROM" not in keys or not (keys[0] == "FROM" or "SELECT" in keys[: keys.index("FROM")]):
        return
    for at in range(keys.index("FROM"), len(query) - 1):
        if keys[at] in _AFTER_THE_TABLES:
            return
        if keys[at] in ("FROM", "JOIN", ","):
            yield _table_at(query, at + 1)


def _table_at(query: Tokens, start: int) -> _Table:
    end = start + 1
    # A project's id may have dashes and digits, which make several tokens without a space between them.
    while end < len(query) and (
        "." in (query[end].key, query[end - 1].key)
        or (query[end].kind == "group" and query[end - 1].kind != "group")
        or (
            query[end].start == query[end - 1].end
            and query[end].key != ","
            and query[end - 1].kind != "group"
        )
    ):
        end += 1
    at = end + (token_at(query, end).key == "AS")
    # PIVOT and the like are no reserved words, but brackets follow them.
    has_alias = token_at(query, at).is_name and token_at(query, at + 1).key not in (
        "(",
        "SYSTEM",
        "INCLUDE",
        "EXCLUDE",
    )
    return _Table(start, end, at + 1 if has_alias else end)
