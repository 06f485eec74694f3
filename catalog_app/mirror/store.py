"""Stores snapshots: the one place where what Dataplex or an export says becomes rows."""

import uuid
from collections import Counter
from collections.abc import Iterator, Mapping

from django.db import transaction
from django.db.models import Q

from catalog_app.aspects.current import Aspect, aspects_by_entry
from catalog_app.aspects.models import AspectEdit
from catalog_app.derived import deriving
from catalog_app.entries.models import Entry, EntryType
from catalog_app.entries.names import BIGQUERY_GROUP, LAKES_GROUP, TableName, key_of
from catalog_app.entries.refresh_queue import Cause
from catalog_app.mirror.groups import groups_holding
from catalog_app.mirror.history import UpstreamHistory
from catalog_app.mirror.projects import learn_project_ids
from catalog_app.mirror.snapshots import Snapshot, is_about_the_catalog
from catalog_app.mirror.store_aspects import AspectWriter
from catalog_app.mirror.types import types_named
from portal.accounts.scopes import scopes_under
from portal.db.locks import lock_catalog
from portal.db.rows import copy_rows, new_row, reserve_ids
from portal.sources.models import Source

Pair = tuple[Entry, Snapshot]


@transaction.atomic
def store_snapshots(
    source: Source,
    snapshots: list[Snapshot],
    *,
    write_counts: Mapping[uuid.UUID, int] | None = None,
    own_edit: AspectEdit | None = None,
    unindexed: list[int] | None = None,
) -> Counter[str]:
    """Counts entries as created, updated or unchanged.

    `write_counts` holds each entry's write_count from before it was read. `own_edit` is the edit that
    the snapshot reflects, which history has already. With `unindexed`, new entries get no search
    document, and their ids are added to that list.
    """
    lock_catalog()
    ids = learn_project_ids(
        {number: name for each in snapshots for number, name in each.project_numbers.items()}
    )
    counts: Counter[str] = Counter()
    assets = [each.with_project_ids(ids) for each in snapshots if not is_about_the_catalog(each.type_name)]
    for distinct in _without_repeats(assets):
        history = UpstreamHistory("dataplex" if source.is_google else source.kind, own_edit)
        new, changed = _sort_out(source, distinct, write_counts)
        if new or changed:
            _write(source, new, changed, history, index_new=unindexed is None)
        if unindexed is not None:
            unindexed += [entry.pk for entry, _ in new]
        counts.update(
            created=len(new), updated=len(changed), unchanged=len(distinct) - len(new) - len(changed)
        )
    return counts


def _without_repeats(snapshots: list[Snapshot]) -> Iterator[list[Snapshot]]:
    """The same order, cut wherever a name or an FQN would come twice."""
    batch: list[Snapshot] = []
    seen: set[object] = set()
    for snapshot in snapshots:
        names = {snapshot.name, snapshot.fqn, snapshot.details["table_id"]} - {""}
        if names & seen:
            yield batch
            batch, seen = [], set()
        batch.append(snapshot)
        seen |= names
    if batch:
        yield batch


def _fqn_key(snapshot: Snapshot) -> uuid.UUID | None:
    # By table id where there is one, because backticks give one table several FQNs.
    if table_id := snapshot.details["table_id"]:
        project, dataset, table = table_id.rsplit(".", 2)
        return key_of(TableName(project, dataset, table).fqn)
    if snapshot.name.group == LAKES_GROUP and (zone := snapshot.details["dataset"]):
        return key_of(TableName(snapshot.name.project, zone, "").fqn)
    return key_of(snapshot.fqn) if snapshot.fqn else None


def _sort_out(
    source: Source, snapshots: list[Snapshot], write_counts: Mapping[uuid.UUID, int] | None
) -> tuple[list[Pair], list[Pair]]:
    keys = [(key_of(str(snapshot.name)), _fqn_key(snapshot)) for snapshot in snapshots]
    matching = Q(name_key__any=[name for name, _ in keys]) | Q(fqn_key__any=[fqn for _, fqn in keys if fqn])
    stored = list(Entry.objects.filter(matching))
    by_name = {entry.name_key: entry for entry in stored}
    by_fqn = {entry.fqn_key: entry for entry in stored if entry.fqn_key}
    google_sources = set(Source.objects.filter(kind=Source.Kind.GOOGLE).values_list("pk", flat=True))
    new, changed = [], []
    for snapshot, (name_key, fqn_key) in zip(snapshots, keys, strict=True):
        holder = by_fqn.get(fqn_key) if fqn_key else None
        is_bigquery = snapshot.name.group == BIGQUERY_GROUP
        holder_is_bigquery = bool(holder and holder.is_in_bigquery)
        # A table that comes back in another location has a new name, and is still the same table.
        entry = by_name.get(name_key) or (holder if is_bigquery and holder_is_bigquery else None)
        if entry and not _brings_news(
            source, entry, snapshot, write_counts, entry.source_id in google_sources
        ):
            continue
        if holder and holder is not entry:
            if holder.deleted_at or (is_bigquery and not holder_is_bigquery):
                holder.fqn_key, holder.table_id = None, ""
                holder.save(update_fields=["fqn_key", "table_id"])
            else:
                fqn_key = None
        if entry is None:
            entry = new_row(Entry, source_id=source.pk)
            new.append((entry, snapshot))
        else:
            # Google adopts what an export made, and never the other way round.
            if source.is_google or entry.source_id not in google_sources:
                entry.source_id = source.pk
            changed.append((entry, snapshot))
        entry.name_key, entry.fqn_key = name_key, fqn_key
    return new, changed


def _brings_news(
    source: Source,
    entry: Entry,
    snapshot: Snapshot,
    write_counts: Mapping[uuid.UUID, int] | None,
    google_owns: bool,
) -> bool:
    if entry.is_term:
        return False
    stored, read = entry.remote_updated_at, snapshot.updated_at
    if entry.is_draft or (source.is_google and not google_owns):
        return True
    if write_counts is not None and write_counts.get(entry.name_key, entry.write_count) != entry.write_count:
        return False
    if stored and read and read < stored:
        return False
    if (
        google_owns
        and not source.is_google
        and not (stored and read and read > stored and not entry.deleted_at)
    ):
        return False
    if snapshot.digest != entry.digest or entry.deleted_at:
        return True
    if read != stored:
        Entry.objects.filter(pk=entry.pk).update(remote_updated_at=read)
    return False


def _write(
    source: Source, new: list[Pair], changed: list[Pair], history: UpstreamHistory, *, index_new: bool
) -> None:
    for (entry, _), pk in zip(new, reserve_ids(Entry, len(new)), strict=True):
        entry.pk = pk
    for entry, snapshot in changed:
        history.compare_entry(entry, snapshot)
    _copy_details(source, new + changed)

    writer = AspectWriter([snapshot for _, snapshot in new + changed], history)
    aspects: dict[int, list[Aspect]] = {entry.pk: writer.add(entry, snapshot) for entry, snapshot in new}
    writer.update(changed)
    # Foreign keys are checked at commit, so aspects may go in before their entries.
    writer.save()
    if changed:
        aspects |= aspects_by_entry(entry.pk for entry, _ in changed)

    entries = [entry for entry, _ in new + changed]
    stored, cause = [entry.pk for entry, _ in changed], Cause(f"sync of {source.name}")
    with deriving(entries, aspects, stored=stored, cause=cause, index_new=index_new):
        for entry, _ in changed:
            entry.save()
        copy_rows([entry for entry, _ in new])
    history.save()


def _copy_details(source: Source, pairs: list[Pair]) -> None:
    snapshots = [snapshot for _, snapshot in pairs]
    groups = groups_holding((snapshot.name for snapshot in snapshots), source)
    types = types_named(EntryType, {snapshot.type_name for snapshot in snapshots if snapshot.type_name})
    for entry, snapshot in pairs:
        name = snapshot.name
        entry.__dict__.update(snapshot.details)
        entry.name, entry.project, entry.location, entry.fqn = (
            str(name),
            name.project,
            name.location,
            snapshot.fqn,
        )
        entry.table_id = entry.table_id if entry.fqn_key else ""
        entry.parent_key = key_of(str(snapshot.parent)) if snapshot.parent else None
        entry.group_id = groups[name[:3]]
        entry.entry_type_id = types[snapshot.type_name].pk if snapshot.type_name else None
        entry.is_draft = entry.borrows_description = False
        entry.remote_updated_at, entry.digest, entry.deleted_at = snapshot.updated_at, snapshot.digest, None
    _assign_scopes([entry for entry, _ in pairs])


def _assign_scopes(entries: list[Entry]) -> None:
    owning = Source.objects.filter(pk__in={entry.source_id for entry in entries})
    for source_id, source_scope, kind in owning.values_list("pk", "scope", "kind"):
        its = [entry for entry in entries if entry.source_id == source_id]
        keys = {entry.pk: f"bigquery:{entry.project}.{entry.dataset}" for entry in its if entry.dataset}
        # A dbt model must not take its dataset out of a restricted project.
        scopes = scopes_under(source_scope, keys.values(), adopt=kind != Source.Kind.DBT)
        for entry in its:
            entry.scope_id = scopes[keys[entry.pk]] if entry.pk in keys else source_scope
