"""Draws a bounded number of documents from the index: by how well they match, and then by merit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import connection

from catalog_app.search import terms
from catalog_app.search.documents import HIGHEST_MERIT
from catalog_app.search.matching import Match
from catalog_app.search.terms import Condition, every, has
from portal.accounts.models import User
from portal.accounts.scopes import hidden_scope_ids

_TABLE = "catalog_app_searchdocument"
_COLUMNS = (
    "-merit, length(name), project, dataset, entry_id, kind, team_id, described, sensitive, family::text"
)
# Of a tier that has more than there is room for, this many are drawn by merit.
_MOST_BY_MERIT = 200


class Candidate(NamedTuple):
    """Sorts best first."""

    tier: int
    demerit: int
    length: int
    project: str
    dataset: str
    entry_id: int
    kind: str
    team_id: int | None
    described: bool
    sensitive: bool
    family: str | None


def visible_to(user: User) -> Condition:
    if not user.is_active:
        return Condition(terms.NOTHING)
    hidden = hidden_scope_ids(user)
    return Condition("", "scope_id <> ALL(%s::bigint[])", (_array(hidden),)) if hidden else Condition()


def _array(ids: list[int]) -> str:
    return "{" + ",".join(map(str, ids)) + "}"


def _rows(sql: str, parameters: tuple[Any, ...]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def meeting(condition: Condition, tier: int, most: int) -> list[Candidate]:
    if condition.query == terms.NOTHING:
        return []
    where, parameters = condition.as_sql()
    rows = _rows(f"SELECT {tier}, {_COLUMNS} FROM {_TABLE} WHERE {where} LIMIT {most}", parameters)
    return list(map(Candidate._make, rows))


def draw(match: Match, limits: Condition, most: int) -> tuple[list[Candidate], bool]:
    """Best first, and whether more match."""
    found: list[Candidate] = []
    for tier, query in enumerate(match.tiers):
        if query == terms.NOTHING:
            continue
        unseen = Condition("", "entry_id <> ALL(%s::bigint[])", (_array([each.entry_id for each in found]),))
        condition = every([match.condition, limits, Condition(query), unseen])
        room = most - len(found)
        drawn = meeting(condition, tier, room + 1)
        if len(drawn) > room:
            best = _by_merit(condition, tier, min(room, _MOST_BY_MERIT)) if room else []
            return sorted(found + list(dict.fromkeys(best + drawn))[:room]), True
        found += drawn
    return sorted(found), False


def _by_merit(condition: Condition, tier: int, most: int) -> list[Candidate]:
    """Level by level from the top. PostgreSQL stops at the level that fills the limit."""
    levels = range(HIGHEST_MERIT // terms.MERIT_PER_LEVEL, 0, -1)
    queries = [has(terms.MERIT, level) for level in levels]
    where, parameters = Condition("", condition.sql, condition.parameters).as_sql()
    wanted = "level::tsquery && %s::tsquery" if condition.query else "level::tsquery"
    rows = _rows(
        f"SELECT found.* FROM unnest(%s::text[]) level, LATERAL (SELECT {tier}, {_COLUMNS} FROM {_TABLE} "
        f"WHERE terms @@ ({wanted}) AND {where} OFFSET 0) found LIMIT {most}",
        (queries, *[condition.query] * bool(condition.query), *parameters),
    )
    return list(map(Candidate._make, rows))


def which_are_in(entry_id: int, words: list[str]) -> list[str]:
    """Those in the entry's name come first."""
    queries = [has(tag, word) for tag in (terms.IN_NAME, terms.ANYWHERE) for word in words]
    rows = _rows(
        f"SELECT place FROM {_TABLE}, unnest(%s::text[]) WITH ORDINALITY wanted(query, place) "
        "WHERE entry_id = %s AND terms @@ query::tsquery ORDER BY place",
        (queries, entry_id),
    )
    return [words[(place - 1) % len(words)] for (place,) in rows]


def counted(condition: Condition) -> list[tuple[Any, ...]]:
    """All documents, grouped by what the facets show, with each group's size last."""
    where, parameters = condition.as_sql()
    facets = "project, dataset, kind, team_id, described, sensitive"
    return _rows(f"SELECT {facets}, count(*) FROM {_TABLE} WHERE {where} GROUP BY {facets}", parameters)


def in_order_of_name(condition: Condition, offset: int = 0, limit: int | None = None) -> Iterator[int]:
    where, parameters = condition.as_sql()
    order = "project, dataset, kind <> 'dataset', name, entry_id"
    sql = f"SELECT entry_id FROM {_TABLE} WHERE {where} ORDER BY {order} OFFSET %s LIMIT %s"
    return (entry_id for (entry_id,) in _rows(sql, (*parameters, offset, limit)))
