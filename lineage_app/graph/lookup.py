"""Finds a node by whatever name a person has at hand, and a table's columns for the tracer."""

import functools
from collections.abc import Callable

import orjson
from django.db.models import Q

from catalog_app.entries.lookup import entries_named, models_named
from catalog_app.entries.models import Entry
from lineage_app.graph import names
from lineage_app.graph.cards import Card, cards_for, column_names, hidden_among, top_level
from lineage_app.graph.models import Edge, Node
from lineage_app.graph.nodes import known_node_ids
from portal.accounts.viewer import Viewer
from portal.errors import PortalError, StateConflict
from portal.typos import nearest


class UnknownNode(PortalError):
    pass


def fqn_of_entry(entry: Entry) -> str:
    return names.canonical(names.fqn_of_table(entry.table_id) or entry.fqn) if entry.fqn_key else ""


def card_of_entry(entry: Entry) -> Card:
    if pk := known_node_ids([fqn := fqn_of_entry(entry)]).get(fqn):
        return cards_for([pk])[pk]
    owner = [orjson.dumps(entry.owners).decode(), entry.on_call]
    facts = [entry.health, entry.deleted_at, entry.use_count, entry.sensitive_columns, entry.lifecycle]
    return Card(0, entry.fqn_or_name, entry.pk, entry.kind, entry.display_name, *owner, *facts)  # type: ignore[arg-type]


def _visible(ids: set[int], viewer: Viewer) -> list[Card]:
    return list(cards_for(ids - hidden_among(ids, viewer)).values()) if ids else []


def _cards_named(text: str, viewer: Viewer) -> list[Card]:
    spellings = filter(None, [names.canonical(text), names.fqn_in_sql(text)])
    if found := _visible(set(known_node_ids(spellings).values()), viewer):
        return found[:1]
    visible = Entry.objects.visible_to(viewer)
    entries = entries_named(visible, text, most=6)
    if "." not in text:
        # A bare name may be one project's table and another project's model.
        entries += models_named(visible, text, most=6)
    if live := [each for each in entries if not each.deleted_at] or entries:
        return list({card.id or card.fqn: card for card in map(card_of_entry, live)}.values())
    ending = Q(fqn__endswith=f".{text}") | Q(fqn__endswith=f":{text}") | Q(fqn__endswith=f".`{text}`")
    ends = Node.objects.filter(ending).values_list("pk", "same_as")[:50]
    return _visible({same_as or pk for pk, same_as in ends}, viewer)


def card_named(text: str, viewer: Viewer) -> Card:
    found = _cards_named(text, viewer) if 0 < len(text := text.strip()) <= names.LONGEST_NAME else []
    if len(found) > 1:
        some = ", ".join(sorted(card.fqn for card in found)[:5])
        raise StateConflict(f"Several tables are called {text}: {some}.", remedy="Give the full name.")
    if not found:
        raise UnknownNode(f"Neither the catalog nor any lineage has {text[:200]!r}.")
    return found[0]


def columns_of_card(card: Card) -> list[str]:
    """Returns the schema's columns in order, and then those that only edges name."""
    edges = Edge.objects.filter(retired_at=None)
    named: set[str] = set()
    for columns, indirect in edges.filter(source=card.id).values_list("columns", "indirect")[:200]:
        named.update(columns, indirect)
    for columns in edges.filter(target=card.id).values_list("columns", flat=True)[:200]:
        named.update(*columns.values())
    return list(dict.fromkeys([*map(top_level, column_names(card.entry_id)), *sorted(named)]))


def checked_column(card: Card, text: str) -> str:
    """A misspelt column must not look like one that nothing uses."""
    column, known = top_level(text.strip().strip("`")), columns_of_card(card)
    if column not in known and column_names(card.entry_id):
        raise PortalError(f"{card.label} has no column {column[:200]}. {nearest(column, known)}")
    return column


def card_and_column(text: str, viewer: Viewer) -> tuple[Card, str]:
    """Reads a name of the form TABLE[.COLUMN]."""
    try:
        return card_named(text, viewer), ""
    except UnknownNode:
        parts = text.split(".")
        for cut in range(len(parts) - 1, max(0, len(parts) - 4), -1):
            try:
                card = card_named(".".join(parts[:cut]), viewer)
            except UnknownNode:
                continue
            if card.kind != "dataset":
                return card, checked_column(card, ".".join(parts[cut:]))
        raise


def catalog_schemas() -> Callable[[str], list[str] | None]:
    """It remembers what it has read, so make one for each piece of work."""

    @functools.cache
    def columns(table_id: str) -> list[str] | None:
        if not (fqn := names.fqn_in_sql(table_id)):
            return None
        key = names.key_for(fqn)
        fitting = Q(family=key, is_older_shard=False) if names.is_sharded(fqn) else Q(fqn_key=key)
        return column_names(Entry.objects.live().filter(fitting).values_list("pk", flat=True).first()) or None

    return columns
