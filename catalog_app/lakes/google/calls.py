"""The calls to Dataplex's lake, metadata and scan services."""

from typing import Any

from catalog_app.mirror.dataplex import Json, as_json, listed_by
from catalog_app.mirror.snapshots import tidied
from portal.google.calls import call
from portal.google.clients import entity_client, lake_client, scan_client
from portal.google.errors import GoogleRefusal
from portal.google.limiter import Quota

LAKE_ROLE, SCAN_ROLE = "roles/dataplex.viewer", "roles/dataplex.dataScanDataViewer"
ENTITY_ROLE = "roles/dataplex.metadataReader"
_ENTITIES_PER_PAGE = 500


def list_inside(collection: str, parent: str) -> list[Json]:
    """`collection` is lakes, zones or assets."""
    method = getattr(lake_client(parent), f"list_{collection}")
    return list(listed_by(method, collection, parent, Quota.LAKE_READS, role=LAKE_ROLE))


def list_actions(noun: str, parent: str) -> list[Json]:
    method = getattr(lake_client(parent), f"list_{noun}_actions")
    return list(listed_by(method, "actions", parent, Quota.LAKE_READS, role=LAKE_ROLE))


def list_entities(zone: str) -> list[Json]:
    """Lists a zone's entities, without their schemas."""
    method, quota = entity_client(zone).list_entities, Quota.ENTITY_READS
    return [
        each
        for view in ("TABLES", "FILESETS")
        for each in listed_by(
            method, "entities", zone, quota, role=ENTITY_ROLE, view=view, page_size=_ENTITIES_PER_PAGE
        )
    ]


def list_scans(parent: str) -> list[Json]:
    """Lists scans of every type, without their specs and results."""
    return list(
        listed_by(scan_client(parent).list_data_scans, "data_scans", parent, Quota.SCAN_READS, role=SCAN_ROLE)
    )


def _read(method: Any, name: str, quota: Quota, role: str, **more: str) -> Json | None:
    """Reads one resource. Returns None only if Google answers 404."""
    try:
        return tidied(as_json(call(method, {"name": name, **more}, resource=name, quota=quota, role=role)))
    except GoogleRefusal as refusal:
        if refusal.status == 404:
            return None
        raise


def is_gone(noun: str, name: str) -> bool:
    return _read(getattr(lake_client(name), f"get_{noun}"), name, Quota.LAKE_READS, LAKE_ROLE) is None


def read_entity(name: str) -> Json | None:
    return _read(entity_client(name).get_entity, name, Quota.ENTITY_READS, ENTITY_ROLE, view="SCHEMA")


def read_scan(name: str) -> Json | None:
    return _read(scan_client(name).get_data_scan, name, Quota.SCAN_READS, SCAN_ROLE, view="FULL")
