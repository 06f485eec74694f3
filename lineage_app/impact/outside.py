"""What a change to a project reaches outside it, as far as the portal's lineage and scans know."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from catalog_app.entries.models import Entry
from lineage_app.graph.cards import Card, cards_for, hidden_among
from lineage_app.graph.models import Edge
from lineage_app.graph.names import fqn_in_sql, key_for
from lineage_app.graph.nodes import known_node_ids
from lineage_app.personal_data.propagation import guarded_columns
from portal.accounts.viewer import Viewer

BREAKS, ALTERS, UNKNOWN = "breaks", "alters", "unknown"
_MOST_LISTED = 1000
# Columns by table. An empty name stands for the table as a whole.
Columns = Mapping[str, Collection[str]]
# Each is given the columns that go, by entry, and returns the rules that name one. Apps add theirs.
rule_finders: list[Callable[[Mapping[Entry, Collection[str]], Viewer], Iterable[dict[str, Any]]]] = []


@dataclass
class Change:
    """What `impact --base --head` has found inside the project."""

    # The project's own tables near the change. What it does to them is known better there.
    own: Collection[str]
    gone: Columns
    altered: Columns
    unknown: Collection[str]


def _visible_node_ids(tables: Iterable[str], viewer: Viewer) -> dict[str, int]:
    fqns = {table: fqn for table in tables if (fqn := fqn_in_sql(table))}
    ids = known_node_ids(fqns.values())
    hidden = hidden_among(list(ids.values()), viewer)
    return {table: ids[fqn] for table, fqn in fqns.items() if fqn in ids and ids[fqn] not in hidden}


def _visible_entries(tables: Iterable[str], viewer: Viewer) -> dict[str, Entry]:
    """A table needs no lineage to have an entry. The newest shard stands for them all."""
    keys = {key_for(fqn): table for table in tables if (fqn := fqn_in_sql(table))}
    fitting = Q(fqn_key__any=list(keys)) | Q(family__any=list(keys), is_older_shard=False)
    entries = Entry.objects.visible_to(viewer).live().filter(fitting)
    return {keys[key]: each for each in entries for key in (each.fqn_key, each.family) if key in keys}


def sensitive_columns_of(tables: Iterable[str], viewer: Viewer) -> dict[str, list[str]]:
    found = {table: sorted(guarded_columns(each)) for table, each in _visible_entries(tables, viewer).items()}
    return {table: columns for table, columns in found.items() if columns}


class _Walk:
    def __init__(self, change: Change, viewer: Viewer) -> None:
        ids = _visible_node_ids({*change.own, *change.gone, *change.altered, *change.unknown}, viewer)
        self._viewer, self.own = viewer, set(ids.values())
        self._gone = {ids[table]: (table, set(names)) for table, names in change.gone.items() if table in ids}
        self.altered = defaultdict[int, set[str]](
            set, {ids[table]: set(names) for table, names in change.altered.items() if table in ids}
        )
        self.unknown = {ids[table] for table in change.unknown if table in ids}
        self.breaks: dict[int, str] = {}
        level = {*self._gone, *self.altered, *self.unknown}
        while level:
            edges = list(Edge.objects.filter(source__any=list(level), retired_at=None))
            closed = self.own | hidden_among({each.target_id for each in edges}, viewer)
            level = {each.target_id for each in edges if each.target_id not in closed and self._pass_on(each)}

    def _pass_on(self, edge: Edge) -> bool:
        """Returns whether the edge's target is reached in a new way."""
        source, target = edge.source_id, edge.target_id
        before = len(self.altered[target]), target in self.unknown
        table, gone = self._gone.get(source, ("", set()))
        if lost := sorted(gone & {"", *edge.columns, *edge.indirect}):
            self.breaks[target] = f"It reads {'.'.join(filter(None, [table, lost[0]]))}, which is gone."
        changed = self.altered[source]
        if lost or "" in changed or not changed.isdisjoint(edge.indirect):
            self.altered[target].add("")
        self.altered[target].update(new for old in changed for new in edge.columns.get(old, ()))
        if source in self.unknown or (not edge.is_complete and (changed or gone)):
            self.unknown.add(target)
        return before != (len(self.altered[target]), target in self.unknown)

    def outcome_of(self, node: int) -> str:
        return BREAKS if node in self.breaks else ALTERS if self.altered[node] else UNKNOWN


def reached_outside(change: Change, viewer: Viewer) -> dict[str, Any]:
    """The worst come first, and of those the most read."""
    walk = _Walk(change, viewer)
    cards = cards_for(({node for node, names in walk.altered.items() if names} | walk.unknown) - walk.own)

    def rank(card: Card) -> tuple[int, int, str]:
        return (BREAKS, ALTERS, UNKNOWN).index(walk.outcome_of(card.id)), -(card.use_count or 0), card.label

    listed = [
        card.as_json()
        | {"outcome": walk.outcome_of(card.id), "reason": walk.breaks.get(card.id), "reads": card.use_count}
        for card in sorted(cards.values(), key=rank)[:_MOST_LISTED]
    ]
    gone = {entry: change.gone[table] for table, entry in _visible_entries(change.gone, viewer).items()}
    rules = [each for find in rule_finders for each in find(gone, viewer)]
    return {"outside": listed, "outside_count": len(cards), "rules": rules[:_MOST_LISTED]}
