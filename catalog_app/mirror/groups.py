"""Entry groups: listed by a sync, or inferred from the names in an export."""

from collections.abc import Iterable
from typing import Any

from django.utils import timezone

from catalog_app.entries.models import EntryGroup
from catalog_app.entries.names import LAKES_GROUP, EntryName
from catalog_app.mirror.projects import learn_project_ids
from portal.sources.models import Source


def groups_holding(names: Iterable[EntryName], source: Source) -> dict[tuple[str, ...], int]:
    """Group ids by project, location and group."""
    found = {}
    for project, location, group_id in {name[:3] for name in names}:
        group, _ = EntryGroup.objects.get_or_create(
            project=project, location=location, group_id=group_id, defaults={"source": source}
        )
        found[project, location, group_id] = group.pk
    return found  # type: ignore[return-value]


def store_listed_groups(source: Source, location: str, replies: list[dict[str, Any]]) -> list[EntryGroup]:
    groups = []
    for reply in replies:
        _, project, _, _, _, group_id = reply["name"].split("/")
        if project.isdigit():
            learn_project_ids({project: source.name})
        group, _ = EntryGroup.objects.update_or_create(
            project=source.name,
            location=location,
            group_id=group_id,
            defaults={
                "source": source,
                "display_name": reply.get("displayName", ""),
                "description": reply.get("description", ""),
                "labels": reply.get("labels", {}),
                "deleted_at": None,
            },
        )
        groups.append(group)
    here = EntryGroup.objects.filter(source=source, location=location, deleted_at=None).exclude(
        group_id=LAKES_GROUP
    )
    here.exclude(pk__in=[group.pk for group in groups]).update(deleted_at=timezone.now())
    return groups
