"""Project numbers and their ids. A number may be stored long before anything reveals its id."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.entries.names import EntryName, key_of
from catalog_app.entries.project_numbers import ProjectNumber, project_ids
from catalog_app.entries.refresh_queue import refresh_later
from catalog_app.ownership.models import OwnershipPolicy
from portal.db.locks import lock_catalog


def learn_project_ids(evidence: dict[str, str]) -> dict[str, str]:
    """Rename what was stored under these numbers. Returns every known id, by number."""
    known = project_ids()
    for number in evidence.keys() - known.keys():
        with transaction.atomic():
            lock_catalog()
            row, new = ProjectNumber.objects.get_or_create(
                number=number, defaults={"project_id": evidence[number]}
            )
            if new:
                _rename_aspect_types(number, row.project_id)
                _rename_entry_types(number, row.project_id)
                _rename_entries(number, row.project_id)
        known[number] = row.project_id
    return known


def _twin_or_rename(row: AspectType | EntryType, project_id: str) -> int | None:
    """Returns the key of the same type under the project's id. If there is none, this row takes that name."""
    row.project = project_id
    row.key = str(row.name)
    twin = type(row).objects.filter(key=row.key).first()
    if twin is None:
        row.save()
        return None
    if twin.origin != twin.Origin.DATAPLEX and row.origin == row.Origin.DATAPLEX:
        definition = {
            field.name: getattr(row, field.name) for field in row._meta.fields if not field.primary_key
        }
        type(row).objects.filter(pk=twin.pk).update(**definition)
    return twin.pk


def _rename_aspect_types(number: str, project_id: str) -> None:
    for row in AspectType.objects.filter(project=number):
        if twin := _twin_or_rename(row, project_id):
            ours, theirs = RemoteAspect.objects.filter(type=row), RemoteAspect.objects.filter(type=twin)
            same_place = {"entry": OuterRef("entry"), "path": OuterRef("path")}
            # An entry that was read under both spellings has one live row, and that one stays.
            theirs.filter(Exists(ours.filter(**same_place)), removed_at__isnull=False).delete()
            ours.filter(Exists(theirs.filter(**same_place))).delete()
            ours.update(type=twin)
            refresh_later(theirs.values_list("entry", flat=True))
            AspectEdit.objects.filter(type=row).update(type=twin)
            OwnershipPolicy.objects.filter(aspect_type=row).update(aspect_type=twin)
            row.delete()


def _rename_entry_types(number: str, project_id: str) -> None:
    for row in EntryType.objects.filter(project=number):
        if twin := _twin_or_rename(row, project_id):
            refresh_later(Entry.objects.filter(entry_type=row).values_list("pk", flat=True))
            Entry.objects.filter(entry_type=row).update(entry_type=twin)
            row.delete()


def _rename_entries(number: str, project_id: str) -> None:
    for group in EntryGroup.objects.filter(project=number):
        place = {"project": project_id, "location": group.location, "group_id": group.group_id}
        renamed, _ = EntryGroup.objects.get_or_create(**place, defaults={"source": group.source})
        refresh_later(group.entries.values_list("pk", flat=True))
        for pk, old_name, old_key in group.entries.values_list("pk", "name", "name_key"):
            parsed = EntryName.parse(old_name)
            name = str(parsed._replace(project=project_id)) if parsed else old_name
            if not Entry.objects.filter(name_key=key_of(name)).exists():
                Entry.objects.filter(pk=pk).update(
                    name=name, name_key=key_of(name), project=project_id, group=renamed
                )
                Entry.objects.filter(parent_key=old_key).update(parent_key=key_of(name))
        if not group.entries.exists():
            group.delete()
