"""A discovered table, for those who want its rows or its DDL."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from catalog_app.discovery import external_table, opening
from catalog_app.discovery.grouping import discover_unit
from catalog_app.discovery.walking import lies_in, shown
from catalog_app.entries.models import Entry
from catalog_app.lakes.folders import walk_of
from catalog_app.lakes.identity import matched
from catalog_app.lakes.models import Entity
from catalog_app.lakes.surveying import context_of
from portal.errors import PortalError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


def entity_of(entry: Entry) -> Entity | None:
    if not entry.lake:
        return None
    return Entity.objects.filter(entry=entry).select_related("zone__lake__source", "asset").first()


def ddl_of(entity: Entity) -> str:
    """Empty if BigQuery cannot read it, or if Google's discovery publishes it."""
    if not entity.external_options:
        return ""
    return external_table.statement(
        entity.zone.resource_id, entity.name, entity.format, entity.schema, entity.external_options
    )


@contextlib.contextmanager
def open_table(connection: "DuckDBPyConnection", entity: Entity) -> Iterator["DuckDBPyRelation"]:
    """With the files that are there now. One that cannot be read is an error, and is never left out."""
    if entity.asset is None or not entity.zone.is_folder or entity.is_fileset:
        raise PortalError(f"{entity.name} is no table in a folder.")
    context, walk = context_of(entity.asset), walk_of(entity.asset)
    for unit in walk.units(only=entity.unit):
        found = discover_unit(unit, context)
        for place in matched([entity], [(unit.path, each) for each in found.tables]):
            unlisted = [each for each in walk.unread_folders if lies_in(each, unit.path)]
            if found.unread_files or unlisted:
                cause = f"{shown(unlisted[0])} cannot be listed." if unlisted else found.actions[0].message
                raise PortalError(f"Not all files of {entity.name} can be read.", detail=cause)
            schema = entity.schema if entity.user_schema else None
            with opening.opened(
                connection, context.root, found.tables[place], schema, entity.renames
            ) as rows:
                yield rows
            return
    raise PortalError(f"The files of {entity.name} are gone, or cannot be read.")
