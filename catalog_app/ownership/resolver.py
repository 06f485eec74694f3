"""Keeps each entry's stored owner true: its own first claim, or else what its parent has."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Q

from catalog_app.aspects.current import Aspect
from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import on_call_claim, team_key, winning
from catalog_app.ownership.models import Owner
from catalog_app.ownership.rules import OwnershipRules

_RESOLVED = ("team_id", "on_call", "owner_rule", "inherited_from_id")
OWNER_FIELDS = ("claims", "contact_addresses", *_RESOLVED)
_NEEDED = ("name_key", "parent_key", "labels", "claims", "contact_addresses", "team", "on_call", "owner_rule")


def _values(entry: Entry, fields: tuple[str, ...] = _RESOLVED) -> tuple[Any, ...]:
    return tuple(getattr(entry, field) for field in fields)


def _slim_entries(*conditions: Q, **filters: Any) -> list[Entry]:
    return list(Entry.objects.filter(*conditions, **filters).only(*_NEEDED, "inherited_from"))


class OwnerResolver:
    """Lives for one transaction, which holds the catalog lock."""

    def __init__(self) -> None:
        self.rules = OwnershipRules()
        self._team_ids: dict[str, int] = {}
        self._teams: dict[int, Owner] = {}

    def assign(self, entries: list[Entry], aspects: Mapping[int, list[Aspect]]) -> list[Entry]:
        """Set the derived fields, without saving. Returns the entries whose children must follow."""
        before = {entry.pk: _values(entry) for entry in entries}
        for entry in entries:
            entry.claims = self.rules.claims_of(entry.labels, aspects.get(entry.pk, []))
            entry.contact_addresses = self.rules.addresses_of(aspects.get(entry.pk, []))
        here = {entry.name_key: entry for entry in entries}
        outside = _slim_entries(name_key__in={entry.parent_key for entry in entries} - {None, *here})
        self._load_teams(entries, outside)
        parents = {entry.name_key: entry for entry in outside} | here
        for entry in _parents_first(here):
            self._resolve(entry, parents.get(entry.parent_key) if entry.parent_key else None)
        return [entry for entry in entries if _values(entry) != before[entry.pk]]

    def pass_down(self, parents: list[Entry], *, resolved: list[int]) -> list[int]:
        """Call this once the parents are saved. Returns the ids of the entries that followed."""
        followed: list[int] = []
        # Parents that form a ring would pass an owner round for ever.
        for _ in range(100):
            by_key = {parent.name_key: parent for parent in parents}
            # Those that were resolved beside their parents need not be read again.
            beside = ~Q(id__any=resolved) if not followed else Q()
            children = _slim_entries(beside, parent_key__any=list(by_key)) if by_key else []
            if not children:
                break
            self._load_teams(children, parents)
            moved: dict[tuple[Any, ...], list[Entry]] = defaultdict(list)
            for child in children:
                before = _values(child)
                self._resolve(child, by_key.get(child.parent_key) if child.parent_key else None)
                if _values(child) != before:
                    moved[_values(child)].append(child)
            for values, alike in moved.items():
                rows = Entry.objects.filter(pk__in=[child.pk for child in alike])
                rows.update(**dict(zip(_RESOLVED, values, strict=True)))
            parents = [child for alike in moved.values() for child in alike]
            followed += [child.pk for child in parents]
        return followed

    def _resolve(self, entry: Entry, parent: Entry | None) -> None:
        if parent and entry.pk in (parent.pk, parent.inherited_from_id):
            parent = None
        entry.team_id, entry.owner_rule, entry.inherited_from_id, team = None, "", None, ""
        if own := winning(entry.claims):
            team = own["team"]
            entry.team_id, entry.owner_rule = self._team_ids[team_key(team)], own["rule"]
        elif parent and parent.team_id:
            team = self._teams[parent.team_id].name
            entry.team_id, entry.owner_rule = parent.team_id, parent.owner_rule
            entry.inherited_from_id = parent.inherited_from_id or parent.pk
        if paged := on_call_claim(entry.claims, team):
            entry.on_call = paged["on_call"]
        else:
            entry.on_call = parent.on_call if parent and parent.team_id in (None, entry.team_id) else ""
        if entry.team_id and not entry.on_call:
            entry.on_call = self._teams[entry.team_id].on_call

    def _load_teams(self, entries: list[Entry], parents: list[Entry]) -> None:
        named = {
            team_key(own["team"]): own["team"]
            for entry in reversed(entries)
            if (own := winning(entry.claims))
        }
        teams = list(Owner.objects.filter(key__in=named.keys() - self._team_ids.keys()))
        missing = named.keys() - self._team_ids.keys() - {team.key for team in teams}
        teams += Owner.objects.bulk_create(Owner.called(named[key]) for key in sorted(missing))
        teams += Owner.objects.filter(
            pk__in={each.team_id for each in parents if each.team_id} - self._teams.keys()
        )
        self._team_ids |= {team.key: team.pk for team in teams}
        self._teams |= {team.pk: team for team in teams}


def _parents_first(entries: dict[uuid.UUID, Entry]) -> Iterator[Entry]:
    waiting = dict(entries)
    while waiting:
        chain = [waiting.popitem()[1]]
        while (key := chain[-1].parent_key) and key in waiting:
            chain.append(waiting.pop(key))
        yield from reversed(chain)
