"""Reads of Dataplex's DataplexService, MetadataService and DataScanService."""

import re

from google.cloud import dataplex_v1 as types

from tests.google_stand_in.catalog import AT, PAGED, Route, page_of
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import READ_ENTITIES, READ_LAKES

_LAKE = rf"{AT}/lakes/[^/]+"
_ZONE = rf"{_LAKE}/zones/[^/]+"
_ENTITY_VIEWS = {"1": "TABLE", "2": "FILESET"}


def _existing(estate, name):
    if name not in estate.lakes:
        raise Refusal(404, f"Resource '{name}' was not found")
    return estate.lakes[name]


def _shown(estate, name, *, in_full):
    resource = _existing(estate, name)
    left_out = [] if in_full else [key for key in resource if key == "schema" or re.match("data[DPQ]", key)]
    # Entities alone are named by the project's number.
    spelt = {"name": estate.with_number(name)} if "/entities/" in name else {}
    if "dataQualitySpec" in resource or "dataProfileSpec" in resource:
        spelt["type"] = "DATA_QUALITY" if "dataQualitySpec" in resource else "DATA_PROFILE"
        spelt |= estate.execution_status(name)
    return {key: value for key, value in resource.items() if key not in left_out} | spelt


def list_resources(estate, call):
    parent, _, collection = call.name.rpartition("/")
    if collection == "dataAssets":
        return {collection: estate.product_assets.get(parent, [])}
    if collection not in ("lakes", "dataScans"):
        _existing(estate, parent)
    elif parent.split("/")[3] not in (*estate.regions, *["us", "eu"] * (collection == "dataScans")):
        raise Refusal(400, "Invalid location.")
    names = [name for name in estate.lakes if name.rpartition("/")[0] == call.name]
    if collection == "entities":
        if call.one("view") not in _ENTITY_VIEWS:
            raise Refusal(400, "view is required.")
        names = [name for name in names if estate.lakes[name]["type"] == _ENTITY_VIEWS[call.one("view")]]
    names, more = page_of(call, names, 500 if collection == "entities" else 1000)
    return {collection: [_shown(estate, name, in_full=False) for name in names], **more}


def get_resource(estate, call):
    return _shown(estate, call.name, in_full=call.one("view") not in ("", "0", "1"))


def _route(name, pattern, reply_type, *parameters, permission=READ_LAKES):
    handler, paged = (list_resources, PAGED) if name.startswith("List") else (get_resource, ())
    return Route(name, "GET", pattern, handler, reply_type, (*paged, *parameters), permission, "lake reads")


ROUTES = [
    _route("ListLakes", f"{AT}/lakes", types.ListLakesResponse),
    _route("GetLake", _LAKE, types.Lake),
    _route("ListZones", f"{_LAKE}/zones", types.ListZonesResponse),
    _route("GetZone", _ZONE, types.Zone),
    _route("ListAssets", f"{_ZONE}/assets", types.ListAssetsResponse),
    _route("ListActions", f"{_LAKE}(/zones/[^/]+(/assets/[^/]+)?)?/actions", types.ListActionsResponse),
    _route("ListEntities", f"{_ZONE}/entities", types.ListEntitiesResponse, "view", permission=READ_ENTITIES),
    _route("GetEntity", f"{_ZONE}/entities/[^/]+", types.Entity, "view", permission=READ_ENTITIES),
    _route("ListDataAssets", f"{AT}/dataProducts/[^/]+/dataAssets", types.ListDataAssetsResponse),
    _route("ListDataScans", f"{AT}/dataScans", types.ListDataScansResponse),
    _route("GetDataScan", f"{AT}/dataScans/[^/]+", types.DataScan, "view"),
]
