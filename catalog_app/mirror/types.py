"""Entry types and aspect types: listed, fetched from other projects, or inferred from their use."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.entries.models import Entry, EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.project_numbers import project_ids
from catalog_app.entries.refresh_queue import refresh_later
from catalog_app.mirror import dataplex
from catalog_app.mirror.projects import learn_project_ids
from catalog_app.mirror.snapshots import Snapshot
from portal.db.locks import lock_catalog
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.outbox.models import OutboxItem

Type = TypeVar("Type", AspectType, EntryType)
_TRUSTED_FOR = timedelta(hours=1)


def types_named(model: type[Type], names: Iterable[TypeName]) -> dict[TypeName, Type]:
    """Adds those that are not known, as inferred. The caller holds the catalog lock."""
    wanted = {str(name): name for name in names}
    found = list(model.objects.filter(key__in=wanted))
    missing = wanted.keys() - {row.key for row in found}
    found += model.objects.bulk_create([model(key=key, **wanted[key]._asdict()) for key in sorted(missing)])
    return {row.name: row for row in found}


@transaction.atomic
def store_type(model: type[Type], asked_as: str, reply: dict[str, Any]) -> Type:
    """`asked_as` is the project as the request spelt it."""
    lock_catalog()
    name = TypeName.parse(reply.get("name", ""))
    if name is None:
        raise PortalError(
            "Google sent a type whose name the portal cannot read.", detail=str(reply.get("name"))
        )
    # One uid under two spellings of its project gives the number's id away.
    spellings = {asked_as, name.project}
    if uid := reply.get("uid"):
        twins = model.objects.filter(uid=uid, location=name.location, type_id=name.type_id)
        spellings.update(twins.values_list("project", flat=True))
    ids = [each for each in spellings if not each.isdigit()]
    evidence = {each: ids[0] for each in spellings if each.isdigit()} if len(ids) == 1 else {}
    known = learn_project_ids(evidence)
    name = name.with_project_id(known)
    row = types_named(model, [name])[name]
    # A sync never overwrites an unsent edit.
    if OutboxItem.objects.filter(lane=row.lane, closed_at=None).exists():
        model.objects.filter(pk=row.pk).update(checked_at=timezone.now())
        return row
    indexed = how_it_is_indexed(row)
    row.uid, row.labels = reply.get("uid", "")[:100], reply.get("labels", {})
    row.display_name, row.description = reply.get("displayName", ""), reply.get("description", "")
    row.origin, row.checked_at, row.deleted_at = row.Origin.DATAPLEX, timezone.now(), None
    if isinstance(row, AspectType):
        row.template = reply.get("metadataTemplate", {})
        row.holds_data = reply.get("dataClassification") == "METADATA_AND_DATA"
    else:
        required = filter(
            None, (TypeName.parse(each.get("type", "")) for each in reply.get("requiredAspects", []))
        )
        row.required_aspects = [str(each.with_project_id(known)) for each in required]
        row.aliases = reply.get("typeAliases", [])
    row.save()
    if how_it_is_indexed(row) != indexed:
        refresh_later(entries_having(row))
    return row


def how_it_is_indexed(row: AspectType | EntryType) -> tuple[Any, ...]:
    return (
        (row.title, row.holds_data, row.marks_sensitive)
        if isinstance(row, AspectType) and row.is_curated
        else ()
    )


def entries_having(row: AspectType | EntryType) -> set[int]:
    if isinstance(row, EntryType):
        return set(Entry.objects.filter(entry_type=row).values_list("pk", flat=True))
    remote = RemoteAspect.objects.filter(type=row, removed_at=None).values_list("entry", flat=True)
    return {*remote, *AspectEdit.objects.unsent().filter(type=row).values_list("entry", flat=True)}


def store_listed_types(model: type[Type], project: str, location: str, replies: list[dict[str, Any]]) -> None:
    listed = [store_type(model, project, reply).pk for reply in replies]
    here = model.objects.filter(
        project=project, location=location, origin=model.Origin.DATAPLEX, deleted_at=None
    )
    here.exclude(pk__in=listed).update(deleted_at=timezone.now())


def fetch_types_used_by(snapshots: list[Snapshot], *, since: datetime | None = None) -> list[PortalError]:
    """Get the types that no listing showed lately: Google's own, and those shared from other projects."""
    since = since or timezone.now() - _TRUSTED_FOR
    aspect_types = {name for snapshot in snapshots for name, _ in snapshot.aspects or {}}
    entry_types = {snapshot.type_name for snapshot in snapshots if snapshot.type_name}
    return [
        *_fetch(AspectType, "aspectTypes", aspect_types, since),
        *_fetch(EntryType, "entryTypes", entry_types, since),
    ]


def _fetch(model: type[Type], collection: str, names: set[TypeName], since: datetime) -> list[PortalError]:
    warnings = []
    for spelt in sorted(names):
        name = spelt.with_project_id(project_ids())
        if model.objects.filter(key=str(name), checked_at__gte=since).exists():
            continue
        try:
            store_type(model, name.project, dataplex.read_type(name, collection))
        except GoogleRefusal as refusal:
            message = f"The type {name} cannot be read, so its fields are inferred from its use."
            warnings.append(PortalError(message, detail=refusal.detail, remedy=refusal.remedy))
            with transaction.atomic():
                lock_catalog()
                row = types_named(model, [name])[name]
                model.objects.filter(pk=row.pk).update(checked_at=timezone.now())
    return warnings
