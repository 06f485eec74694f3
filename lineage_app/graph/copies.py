"""What a column inherits from the column upstream of which it is a plain copy."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import orjson

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import aspects_by_entry
from catalog_app.entries.models import Entry
from catalog_app.entries.tabs import Inherited
from catalog_app.terms.models import Link, Status
from lineage_app.graph.cards import cards_for, hidden_among
from lineage_app.graph.lookup import fqn_of_entry
from lineage_app.graph.names import key_for
from portal.accounts.models import User
from portal.db.rows import rows_of

Place = tuple[int, str]
_DEEPEST, _LONGEST_SQL = 4, 50_000
_LINKS = f"""
    SELECT link.target_id, link.source_id, link.columns::text, left(process.sql, {_LONGEST_SQL})
    FROM lineage_app_link link JOIN lineage_app_process process ON process.id = link.process_id
    WHERE link.retired_at IS NULL AND link.columns <> '{{{{}}}}' AND link.target_id = {{}}
"""
_OF_A_KEY = "(SELECT coalesce(same_as_id, id) FROM lineage_app_node WHERE key = %s)"
_RENAMED = re.compile(r"(?:select|distinct|,)\s*(?:\w+\.)?(\w+)\s+as\s+(\w+)")
_NAMED = re.compile(r"(?:\bas\s|[)?]|\bend\s)\s*(\w+)")


@functools.lru_cache(maxsize=200)
def _computed_in(sql: str) -> set[str]:
    """Returns the names that the SQL gives to anything but a plain column."""
    text = sql.lower().replace("`", "")
    return set(_NAMED.findall(re.sub(r"([)?])\s*as\b", r"\1", _RENAMED.sub(" ", text))))


def _sources(rows: list[Any], user: User) -> dict[Place, Place]:
    """Returns the one source of each column that is a plain copy. Without its SQL that cannot be told."""
    feeding: dict[Place, set[Place | None]] = defaultdict(set)
    hidden = hidden_among({row[1] for row in rows}, user)
    for target, source, columns, sql in rows:
        is_readable = 0 < len(sql) < _LONGEST_SQL and source not in hidden
        for name, fed in orjson.loads(columns).items():
            for column in fed:
                is_copy = is_readable and _computed_in(sql).isdisjoint((name, column))
                feeding[target, column].add((source, name) if is_copy else None)
    return {place: only for place, (only, *others) in feeding.items() if only and not others}


def inherited_by(entry: Entry, columns: Collection[str], user: User) -> dict[str, Inherited]:
    fqn = fqn_of_entry(entry) if columns else ""
    rows = rows_of(_LINKS.format(_OF_A_KEY), [key_for(fqn)]) if fqn else []
    wanted = {column: (rows[0][0], column) for column in columns} if rows else {}
    found: dict[str, Inherited] = {}
    for _ in range(_DEEPEST):
        sources = _sources(rows, user)
        if not (wanted := {column: sources[place] for column, place in wanted.items() if place in sources}):
            break
        said = _said_of(set(wanted.values()), user)
        found |= {column: said[place] for column, place in wanted.items() if place in said}
        wanted = {column: place for column, place in wanted.items() if place not in said}
        nodes = list({node for node, _ in wanted.values()})
        rows = rows_of(_LINKS.format("ANY(%s::bigint[])"), [nodes]) if nodes else []
    return found


def _said_of(places: set[Place], user: User) -> dict[Place, Inherited]:
    nodes = {
        card.entry_id: pk for pk, card in cards_for({node for node, _ in places}).items() if card.entry_id
    }
    entries, aspects = Entry.objects.visible_to(user).in_bulk(nodes), aspects_by_entry(nodes)
    links = Link.objects.visible_to(user).definitions().filter(entry__any=list(entries)).exclude(column="")
    terms = defaultdict(list)
    for link in links.exclude(term__status=Status.DRAFT).select_related("term__replacement"):
        terms[nodes[link.entry_id], link.column.lower()].append(link.term)
    return {
        place: Inherited(entry, each.path, each.description, terms[place])
        for pk, entry in entries.items()
        for each in described_columns(aspects[pk])
        if (place := (nodes[pk], each.path.lower())) in places and (each.description or terms[place])
    }
