"""Draws a bounded number of documents from the index: by how well they match, and then by merit."""

import functools
import re
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from catalog_app.entries.models import TERM_KIND
from catalog_app.index import terms
from catalog_app.index.terms import Condition, every, has, quoted
from catalog_app.search.lookalikes import drawbacks
from catalog_app.search.matching import BEGUN_NAME, IN_NAME_OR_PLACE, NEAR_NAME, Match
from portal.accounts.models import User
from portal.db.rows import ids_text, rows_of

_TABLE = "catalog_app_searchdocument"
# The ids of all owners as one text, which is far cheaper to read than an array.
_OWNERS = "concat_ws(' ', team_id, nullif(array_to_string(co_owner_ids, ' '), ''))"
_COLUMNS = f"""
    -merit, length(name), project, dataset, entry_id, kind, {_OWNERS}, described, sensitive, family::text,
    lake, zone, name, lifecycle, name_words
"""
_BY_PLACE = "project, left(dataset, 200), dataset"
# Of a tier that has more than there is room for, this many are drawn by merit.
_MOST_BY_MERIT = 150
_MOST_COMPARED = 2000
# Once better tiers have filled this many places, any of a tier that is cut will do.
_FIRST_PAGES = 100
_TELLING_SAMPLE = 30
_PART_FOR_SUGGESTIONS = 50
_SECONDS_BETWEEN_LOOKS = 300
_VERSION = re.compile(r" v\d+$")
_NEWEST_SHARDS = Condition(f"!{quoted(terms.OLDER_SHARD)}")
NEWEST_BY_COLUMN = Condition("", "NOT is_older_shard")


class Candidate(NamedTuple):
    """Sorts best first."""

    tier: int
    demerit: int
    length: int
    project: str
    dataset: str
    entry_id: int
    kind: str
    owner_ids: str
    described: bool
    sensitive: bool
    family: str | None
    lake: str
    zone: str
    name: str
    lifecycle: str
    name_words: str


def visible_to(user: User) -> Condition:
    hidden = user.hidden_scope_ids
    return Condition("", "scope_id <> ALL(%s::bigint[])", (ids_text(hidden),)) if hidden else Condition()


def _limit(most: int) -> str:
    """Hidden from the planner, which for a few rows would start reading the whole table."""
    return f"LIMIT (SELECT {most})"


def meeting(condition: Condition, tier: int, most: int) -> list[Candidate]:
    if condition.query == terms.NOTHING:
        return []
    where, parameters = condition.as_sql()
    rows = rows_of(f"SELECT {tier}, {_COLUMNS} FROM {_TABLE} WHERE {where} {_limit(most)}", parameters)
    return list(map(Candidate._make, rows))


def draw(
    match: Match, limits: Condition, most: int, *, enough: int | None = None, all_shards: bool = False
) -> tuple[list[Candidate], bool]:
    """Returns the best matches in order, and whether there are more.

    With `enough`, it stops after the tier that brings that many.
    """
    found: list[Candidate] = []
    tried = set()
    first = (
        0
        if enough or match.gate is None or meeting(every([match.gate, limits]), 0, 1)
        else IN_NAME_OR_PLACE + 1
    )
    for number, tier in enumerate(match.tiers[first:], first):
        if enough and len(found) >= (1 if number > BEGUN_NAME or tier.is_broad else enough):
            break
        if tier.condition.query == terms.NOTHING or tier.condition.query in tried:
            continue
        tried.add(tier.condition.query)
        condition, room = every([tier.condition, limits, _other_than(found)]), most - len(found)
        if not all_shards:
            condition = every([condition, _NEWEST_SHARDS if condition.query else NEWEST_BY_COLUMN])
        # The first letters of a name fit thousands, and a facet with a word of the name leaves few.
        is_early = bool(enough) and number > NEAR_NAME and len(match.meanings) <= 2
        is_narrowed = limits.is_narrow or (bool(limits.query) and tier is not match.tiers[-1])
        drawn: list[Candidate] = []
        is_cut = has_best = False
        if (tier.is_broad or is_early) and condition.query and not is_narrowed:
            term = _small_part(_PART_FOR_SUGGESTIONS if enough else terms.SAMPLED_ONE_IN)
            drawn, seen = _best(every([condition, Condition(quoted(term))]), number, room + 1)
            has_best = term != terms.SAMPLE and 0 < seen < _MOST_COMPARED
            # So many in a small part show that the tier has far more than there is room for.
            is_telling = seen >= max(_TELLING_SAMPLE, 1.5 * room / terms.SAMPLED_ONE_IN) and bool(
                match.meanings
            )
            is_cut = seen > room or (is_telling and (bool(enough) or len(found) + seen >= _FIRST_PAGES))
        if not is_cut:
            drawn += meeting(every([condition, _other_than(drawn)]), number, room + 1 - len(drawn))
        if is_cut or len(drawn) > room:
            matters = room and len(found) < _FIRST_PAGES and not has_best
            best = _by_merit(condition, drawn) if matters else sorted(drawn)
            return _in_order(match, found + best[:room]), True
        found += drawn
    return _in_order(match, found), False


def _small_part(one_in: int) -> str:
    """A term that so few documents have: the best, if merit tells them apart, or else the fixed sample."""
    return _small_part_in(one_in, int(time.monotonic() // _SECONDS_BETWEEN_LOOKS))


@functools.lru_cache(maxsize=4)
def _small_part_in(one_in: int, period: int) -> str:
    spread = f"SELECT n * (SELECT max(entry_id) FROM {_TABLE}) / 800 FROM generate_series(1, 800) n"
    merits = rows_of(f"SELECT merit FROM {_TABLE} WHERE entry_id = ANY(ARRAY({spread}))", [])
    levels = sorted((merit // terms.MERIT_PER_LEVEL for (merit,) in merits), reverse=True)
    for level in sorted(set(levels)):
        if 0.3 / one_in <= sum(each >= level for each in levels) / len(levels) <= 1.5 / one_in:
            return f"{terms.MERIT}{level}"
    return terms.SAMPLE


def _best(condition: Condition, tier: int, most: int) -> tuple[list[Candidate], int]:
    """Returns the best of at most _MOST_COMPARED documents, and how many were compared."""
    where, parameters = condition.as_sql()
    rows = rows_of(
        f"SELECT count(*) OVER (), * FROM (SELECT {tier}, {_COLUMNS} FROM {_TABLE} WHERE {where} "
        f"{_limit(_MOST_COMPARED)}) compared ORDER BY 3, 4 LIMIT {most}",
        parameters,
    )
    return [Candidate._make(row[1:]) for row in rows], rows[0][0] if rows else 0


def _other_than(found: list[Candidate]) -> Condition:
    ids = ids_text([each.entry_id for each in found])
    return Condition("", "entry_id <> ALL(%s::bigint[])", (ids,)) if found else Condition()


def _in_order(match: Match, found: list[Candidate]) -> list[Candidate]:
    """Sorts by tier.

    Within one, a name that the search spells in full comes first, and then the sounder table.
    """
    said = {word for each in match.meanings for word in (*each.forms, *each.parts)}
    named = {words: _VERSION.sub("", words).split() for words in {each.name_words for each in found}}
    fits = {words: (not said.issuperset(own), -len(said.intersection(own))) for words, own in named.items()}
    typed = frozenset(each.word for each in match.meanings)

    def place(each: Candidate) -> tuple[object, ...]:
        fit = fits[each.name_words] if each.tier > NEAR_NAME else ()
        against = drawbacks(each.name, each.dataset, each.lifecycle, typed)
        return each.tier, fit, against, each.demerit, each.length + len(each.dataset), each

    return sorted(found, key=place)


def _by_merit(condition: Condition, drawn: list[Candidate]) -> list[Candidate]:
    """The best of a tier that is too large to draw whole. Those drawn so far show where the best begin."""
    best, level, tier = sorted(drawn), 0, drawn[0].tier
    seen = len(drawn)
    while True:
        levels = [-each.demerit // terms.MERIT_PER_LEVEL for each in best]
        threshold = levels[min(len(levels) - 1, seen // 60)]
        # Where a large part is equally good, only what is better still needs finding.
        level = max(level + 1, threshold + (levels.count(threshold) * 4 > seen))
        better, seen = _best(every([condition, Condition(has(terms.MERIT, level))]), tier, _MOST_BY_MERIT)
        best = sorted({*best, *better})
        if seen < _MOST_COMPARED:
            return best


def which_are_in(entry_id: int, words: list[str]) -> list[str]:
    """Returns those of the words that the entry has, the ones in its name first."""
    queries = [has(tag, word) for tag in (terms.IN_NAME, terms.ANYWHERE) for word in words]
    rows = rows_of(
        f"SELECT place FROM {_TABLE}, unnest(%s::text[]) WITH ORDINALITY wanted(query, place) "
        "WHERE entry_id = %s AND terms @@ query::tsquery ORDER BY place",
        (queries, entry_id),
    )
    return [words[(place - 1) % len(words)] for (place,) in rows]


def counted(condition: Condition, *, is_by_place: bool = False) -> tuple[list[Any], Counter[str]]:
    """Counts all documents by their owners, and apart from that by the rest of what the facets show.

    `is_by_place` says that the condition needs only what the stored counts have.
    """
    where, parameters = condition.as_sql()
    table, size = ("catalog_app_documentcount", "sum(number)") if is_by_place else (_TABLE, "count(*)")
    rows = rows_of(
        f"SELECT project, dataset, kind, {_OWNERS}, described, sensitive, lake, zone, {size} FROM {table} "
        f"WHERE {where} GROUP BY GROUPING SETS ((project, dataset, kind, described, sensitive, lake, zone), "
        f"(kind, team_id, co_owner_ids)) HAVING {size} > 0 ORDER BY {_BY_PLACE}",
        parameters,
    )
    by_owners = Counter[str]()
    for project, _, kind, owner_ids, *_, count in rows:
        if project is None and kind != TERM_KIND:
            by_owners[owner_ids] += count
    return [each for each in rows if each[0] is not None], by_owners


def in_order_of_name(condition: Condition, offset: int = 0, limit: int | None = None) -> Iterator[int]:
    where, parameters = condition.as_sql()
    order = f"{_BY_PLACE}, kind <> 'dataset', name, entry_id"
    sql = f"SELECT entry_id FROM {_TABLE} WHERE {where} ORDER BY {order} OFFSET %s LIMIT %s"
    return (entry_id for (entry_id,) in rows_of(sql, (*parameters, offset, limit)))


def count_of(condition: Condition, besides: list[Candidate]) -> int:
    where, parameters = every([condition, _other_than(besides)]).as_sql()
    return len(besides) + rows_of(f"SELECT count(*) FROM {_TABLE} WHERE {where}", parameters)[0][0]


def ids_meeting(condition: Condition) -> list[int]:
    where, parameters = condition.as_sql()
    return rows_of(f"SELECT array_agg(entry_id) FROM {_TABLE} WHERE {where}", parameters)[0][0] or []


def with_ids(entry_ids: list[int], limits: Condition, tier: int) -> list[Candidate]:
    """Reads these documents by their keys, and returns those that meet the limits."""
    where, parameters = limits.as_sql()
    # The offset keeps the planner from going through the index of terms.
    own = f"SELECT * FROM {_TABLE} WHERE entry_id = ANY(%s::bigint[]) OFFSET 0"
    rows = rows_of(
        f"SELECT {tier}, {_COLUMNS} FROM ({own}) own WHERE {where}", (ids_text(entry_ids), *parameters)
    )
    return list(map(Candidate._make, rows))
