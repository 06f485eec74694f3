"""A discovered table, for those who want its rows or its DDL."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

from catalog_app.discovery import external_table, tables
from catalog_app.discovery.groups import discover_unit
from catalog_app.discovery.walk import lies_in
from catalog_app.entries.models import Entry
from catalog_app.lakes.folders import walk_of
from catalog_app.lakes.identity import matched
from catalog_app.lakes.jobs import context_of
from catalog_app.lakes.models import Entity
from portal.errors import PortalError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


def entity_of(entry: Entry) -> Entity | None:
    if not entry.lake:
        return None
    return Entity.objects.filter(entry=entry).select_related("zone__lake__source", "asset").first()


def ddl_of(entity: Entity) -> str:
    """Returns its CREATE EXTERNAL TABLE, unless BigQuery cannot read it or Google publishes it."""
    if not entity.external_options:
        return ""
    return external_table.statement(
        entity.zone.resource_id, entity.name, entity.format, entity.schema, entity.external_options
    )


def files_of(entity: Entity, *, may_be_split: bool = False) -> tables.TableFiles:
    """Returns the entity's files as they are now.

    One that cannot be read is an error, and is never left out. Unless the folder `may_be_split`, so is one
    that does not fit the others: a scan must not pass over it.
    """
    if entity.asset is None or not entity.zone.is_folder or entity.is_fileset:
        raise PortalError(f"{entity.name} is no table in a folder.")
    context, walk = dataclasses.replace(context_of(entity.asset), is_curated=False), walk_of(entity.asset)
    for unit in walk.units(only=entity.unit):
        found = discover_unit(unit, context)
        # Were it matched alone, a table whose file is gone could take that of a look-alike.
        pairs = matched(
            list(entity.zone.entities.filter(unit=unit.path, is_gone=False)),
            [(unit.path, each) for each in found.tables],
        )
        table = next((found.tables[place] for place, each in pairs.items() if each == entity), None)
        problems = [each for each in walk.actions if lies_in(each.path, unit.path)]
        if table is None:
            problems += found.actions
        elif found.unread_files or not may_be_split:
            problems += table.omissions
        if problems:
            raise PortalError(f"Not all files of {entity.name} can be read.", detail=problems[0].message)
        if table:
            schema = entity.schema if entity.user_schema else None
            return tables.TableFiles(context.root, table, schema, entity.renames)
    raise PortalError(f"The files of {entity.name} are gone, or cannot be read.")


@contextlib.contextmanager
def open_table(connection: "DuckDBPyConnection", entity: Entity) -> Iterator["DuckDBPyRelation"]:
    with tables.opened(connection, *files_of(entity, may_be_split=True)) as rows:
        yield rows
