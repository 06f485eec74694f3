"""Who marked a column as sensitive and when, as the audit log has it."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from catalog_app.aspects.models import AspectType
from catalog_app.aspects.sensitivity import marks_sensitive
from catalog_app.entries.models import Entry
from lineage_app.graph.cards import top_level
from portal.audit.models import AuditRecord


class Mark(NamedTuple):
    by: str
    at: datetime


def marks_on(entry_ids: Collection[int]) -> dict[tuple[int, str], Mark]:
    """The oldest mark that still holds, by entry and column. A mark that came with the table has none."""
    records = AuditRecord.objects.filter(
        subject_type=Entry._meta.label_lower, subject_id__in=entry_ids, context__aspect__icontains="@"
    )
    types = AspectType.objects.in_bulk(field_name="key") if entry_ids else {}
    holding: dict[tuple[int, str, str], Mark] = {}
    for record in records.order_by("id"):
        key, _, path = record.context["aspect"].partition("@")
        place, is_there = (record.subject_id, path, key), record.after or record.action == "aspect.attached"
        if key in types and is_there and marks_sensitive(types[key], record.after or {}):
            by = record.actor_name or ("a command" if record.origin == "portal" else record.origin)
            holding.setdefault(place, Mark(by, record.at))
        else:
            holding.pop(place, None)
    return {
        (entry_id, top_level(path.removeprefix("Schema."))): mark
        for (entry_id, path, _), mark in reversed(holding.items())
    }
