"""The tables that a portal scan reads. All of them are in the catalog."""

from typing import Any

from django.conf import settings

from catalog_app.discovery.tables import TableFiles
from catalog_app.entries.models import Entry
from catalog_app.lakes.tables import entity_of, files_of
from portal.accounts.viewer import SYSTEM, Viewer
from portal.errors import PortalError
from portal.google.clients import endpoint_of
from portal.sources.models import Source
from quality_app.engine.bigquery import table_id_of
from quality_app.engine.isolation import InBigQuery, InFiles
from quality_app.scans.permissions import full_table_id
from quality_app.specs import sql
from quality_app.specs.model import Spec


def check_can_be_read(entry: Entry) -> None:
    if entry.deleted_at:
        raise PortalError(f"{entry.label} has been deleted.")
    is_of_files = entry.source.kind == Source.Kind.FILES and entry.is_table
    if not is_of_files and not (entry.source.is_google and entry.is_in_bigquery):
        raise PortalError(
            f"The portal cannot read the rows of {entry.label}.",
            remedy="It reads tables in its folders, and in the BigQuery of its Google sources.",
        )


def _names_read(spec: Spec) -> set[str]:
    trees: list[Any] = [sql.row_condition(spec.row_filter)] if spec.row_filter else []
    trees += [sql.of_rule(each) for each in spec.active_rules if each.sql]
    return {name for tree in trees for name in sql.other_tables(tree)}


def other_entries(spec: Spec, entry: Entry, user: Viewer) -> dict[str, Entry]:
    """Finds the other tables that the rules read, by the name that the SQL uses.

    A table that is hidden from the user is missing like any other.
    """
    found = {}
    for name in sorted(_names_read(spec)):
        table_id = full_table_id(name, entry.table_id)
        other = Entry.objects.visible_to(user).live().holding(table_id).select_related("source").first()
        if other is None:
            raise PortalError(f"Its SQL reads {table_id[:300]}, which is not a table in the catalog.")
        check_can_be_read(other)
        if other.source.is_google != entry.source.is_google:
            raise PortalError(f"Its SQL reads {table_id}, and a scan reads files or BigQuery, not both.")
        found[name] = other
    return found


def _files(entry: Entry) -> TableFiles:
    if (entity := entity_of(entry)) is None:
        raise PortalError(f"The files of {entry.label} are gone.")
    return files_of(entity)


def place_of(spec: Spec, entry: Entry | None, table: str = "") -> InFiles | InBigQuery:
    """`table` is the id that a scan names, which may be one shard of the entry."""
    if entry is None:
        raise PortalError("Its table is not in the catalog.")
    check_can_be_read(entry)
    others = other_entries(spec, entry, SYSTEM)
    if entry.source.is_google:
        table_id = table_id_of(table if entry.is_sharded and table else entry.table_id)
        project = settings.PORTAL_BILLING_PROJECT or table_id[0]
        return InBigQuery(
            table_id, project, endpoint_of("bigquery", entry.location), settings.PORTAL_SCAN_MAX_BYTES
        )
    entries = {each.table_id: each for each in (entry, *others.values())}
    names = {name: each.table_id for name, each in others.items()}
    return InFiles({table_id: _files(each) for table_id, each in entries.items()}, names)
