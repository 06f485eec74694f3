"""Completes a preview with the entries that a change moves without naming them."""

from typing import Any

from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.entries.models import LABEL_FIELDS, Entry
from catalog_app.ownership.selectors import followers_of
from catalog_app.ownership.shards import shards_stating
from portal.db.rows import copy_rows, new_row, update_rows

State = BulkRow.State


def add_rows_to_check(change: BulkChange) -> bool:
    """Call this when every row is checked. Returns whether that has led to more to check."""
    return _add_other_shards(change) or (
        change.origin == change.Origin.FILE and _pin_what_would_follow(change)
    )


def _pin_what_would_follow(change: BulkChange) -> bool:
    """If the file moves a dataset, a table that it leaves with the old team must name that team itself."""
    naming = change.rows.filter(wanted__owner__has_key="team")
    moved = naming.filter(state=State.READY, wanted__has_key="moves_to").values("entry")
    staying = naming.filter(state__in=[State.READY, State.UNCHANGED], entry__inherited_from__in=moved)
    rows = list(staying.exclude(wanted__has_key="pinned"))
    for row in rows:
        row.wanted["pinned"], row.state, row.steps = True, State.UNCHECKED, []
    update_rows(rows, ["wanted", "state", "steps"])
    return bool(rows)


def _add_other_shards(change: BulkChange) -> bool:
    """The shards of one table move together, so those that name an owner themselves get the same change."""
    changing = change.rows.filter(state=State.READY, column="", entry__family__isnull=False)
    leading = changing.filter(wanted__has_key="rules").exclude(wanted__has_key="with_shards")
    by_family = {row.entry.family: (row, row.entry) for row in leading.select_related("entry") if row.entry}
    own_rows = change.rows.filter(column="", entry__family__any=list(by_family)).exclude(state=State.LEFT)
    known = {row.entry_id: row for row in own_rows} if by_family else {}
    added: dict[int, BulkRow] = {}
    for leader, entry in by_family.values():
        wanted = _about_owners(leader.wanted) | {"with_shards": True}
        stating = [shard for rule in leader.wanted["rules"].values() for shard in shards_stating(entry, rule)]
        for shard in stating:
            if shard.pk not in known and not shard.deleted_at:
                added[shard.pk] = BulkRow(change_id=change.pk, entry_id=shard.pk, wanted=wanted)
            elif (row := known.get(shard.pk)) and row.state == State.UNCHANGED:
                row.wanted, row.state = row.wanted | wanted, State.UNCHECKED
    for row in known.values():
        row.wanted["with_shards"] = True
    update_rows(list(known.values()), ["wanted", "state"])
    copy_rows(added.values())
    return bool(added) or any(row.state == State.UNCHECKED for row in known.values())


def _about_owners(wanted: dict[str, Any]) -> dict[str, Any]:
    """Returns the part of what a row asks for that concerns owners.

    Other aspects belong to one shard alone.
    """
    aspects = {key: fields for key, fields in wanted.get("aspects", {}).items() if key in wanted["rules"]}
    shared = wanted.keys() & {"owner", "leaver", "headers", "keep_on_call"}
    return {key: wanted[key] for key in shared} | {"aspects": aspects}


def list_followers(change: BulkChange) -> None:
    """Adds a row for each entry that will follow a dataset, or a shard of the same table."""
    moving = change.rows.filter(state=State.READY, wanted__has_key="moves_to").select_related("entry")
    leaders = {row.entry: row.wanted["moves_to"] for row in moving if row.entry}
    if not leaders:
        return
    stays = change.rows.filter(state=State.READY, wanted__has_key="rules").values_list("entry", flat=True)
    needed = (*LABEL_FIELDS, "name_key", "parent_key", "family", "owners")
    visible, seen = Entry.objects.visible_to(change.actor).live().only(*needed), set(stays)
    by_name: dict[object, Entry] = {entry.name_key: entry for entry in leaders}
    by_family: dict[object, Entry] = {entry.family: entry for entry in leaders if entry.family}
    following: list[tuple[Entry, Entry]] = []
    for shard in visible.filter(family__any=list(by_family)).exclude(pk__any=seen).order_by("id"):
        following.append((shard, by_family[shard.family]))
    for child in followers_of(leaders, visible.exclude(pk__any=seen | {shard.pk for shard, _ in following})):
        following.append((child, by_name.setdefault(child.name_key, by_name[child.parent_key])))
    copy_rows(
        new_row(
            BulkRow,
            change_id=change.pk,
            entry_id=entry.pk,
            state=State.FOLLOWS,
            name=entry.unique_label,
            team_before=entry.owners[0]["name"] if entry.owners else "",
            owners_before=entry.owners,
            message=f"It follows {leader.label}" + (f" to {leaders[leader]}." if leaders[leader] else "."),
        )
        for entry, leader in following
    )
