"""Tables in one folder that a person could join, and those that somebody has."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import F, Q

from catalog_app.discovery.findings import TABLE_FORMATS
from catalog_app.discovery.schema import Mismatch, merged
from catalog_app.lakes.models import Entity, Zone, fields_in

_MOST_LISTED = 5


def joins_in(zone: Zone) -> dict[str, list[list[str]]]:
    joins = defaultdict(list)
    joined = zone.entities.exclude(joined_families=[]).order_by("pk")
    for unit, families in joined.values_list("unit", "joined_families"):
        joins[unit].append(families)
    return dict(joins)


def folder_of(entity: Entity) -> str:
    """A file that lies loose in a zone's folder is a unit of its own."""
    return entity.zone.path if entity.unit == entity.first_file else entity.unit


def neighbours_of(entity: Entity) -> list[Entity]:
    """Returns the other tables in its folder."""
    if entity.is_fileset or entity.format in TABLE_FORMATS or not entity.zone.is_folder:
        return []
    in_folder = Q(unit=folder_of(entity))
    if folder_of(entity) == entity.zone.path:
        in_folder |= Q(unit=F("first_file"))
    others = entity.zone.entities.filter(in_folder, is_gone=False, is_missing=False, is_fileset=False)
    return list(others.exclude(pk=entity.pk).exclude(format__in=TABLE_FORMATS))


def joinable_with(entity: Entity) -> list[Entity]:
    """Returns the tables in its folder that have its format and columns, and differ only by name."""

    def shape(each: Entity) -> object:
        columns = sorted(column["name"].casefold() for column in each.found_schema)
        return each.format, each.partition_keys, columns

    return [each for each in neighbours_of(entity) if shape(each) == shape(entity) and _merges(entity, each)]


def _merges(entity: Entity, other: Entity) -> bool:
    try:
        merged(fields_in(entity.found_schema), fields_in(other.found_schema))
    except Mismatch:
        return False
    return bool(entity.families and other.families)


def listed(families: Iterable[str]) -> str:
    names = [each.strip("/") or "numbered files" for each in families]
    more = len(names[_MOST_LISTED:])
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more else "")
