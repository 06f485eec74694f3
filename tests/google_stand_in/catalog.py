"""Dataplex's CatalogService, as strict as Google documents it."""

import base64
import json
import re
from collections.abc import Callable
from typing import NamedTuple

from google.cloud import dataplex_v1 as types
from google.cloud.location import locations_pb2
from google.longrunning import operations_pb2

from tests.google_stand_in import templates
from tests.google_stand_in.errors import Refusal, denied
from tests.google_stand_in.estate import (
    LIST_LOCATIONS,
    READ,
    READ_DATA,
    SYSTEM,
    USE_TYPES,
    WRITE,
    type_resource,
)

BASIC, FULL, CUSTOM, ALL = "1", "2", "3", "4"
MOST_ASPECTS = 100
LARGEST_ASPECT = 120_000
_NEED_READ_DATA = [
    f"{SYSTEM}.global.data-{each}"
    for each in ("profile", "quality-scorecard", "rules", "quality-rule-template")
]
PAGED = ("pageSize", "pageToken")


class Route(NamedTuple):
    name: str
    method: str
    pattern: str
    handler: Callable
    reply_type: type | None
    parameters: tuple = ()
    permission: str = READ
    quota: str = "type reads"
    body_type: type | None = None


def page_of(call, names, most, usual=10, size_parameter="pageSize"):
    size = int(call.one(size_parameter, "0"))
    if size < 0:
        raise Refusal(400, "page_size must not be negative.")
    size, after = min(size or usual, most), ""
    if token := call.one("pageToken"):
        try:
            parent, after = json.loads(base64.urlsafe_b64decode(token))
        except ValueError:
            parent = None
        if parent != call.name:
            raise Refusal(400, "The page token is not valid for this request.")
    rest = sorted(name for name in names if name > after)
    token = (
        base64.urlsafe_b64encode(json.dumps([call.name, rest[size - 1]]).encode())
        if len(rest) > size
        else b""
    )
    return rest[:size], {"nextPageToken": token.decode()} if token else {}


def list_locations(estate, call):
    regions, more = page_of(call, estate.regions, 1000)
    return {"locations": [{"name": f"{call.name}/{each}", "locationId": each} for each in regions], **more}


def list_resources(estate, call):
    _, _, _, location, collection = call.name.split("/")
    if call.project.id == SYSTEM:
        raise Refusal(403, "System types can be read, but not listed.")
    if location not in ("global", "us", "eu", *estate.regions):
        raise Refusal(400, f"Invalid location: {location}.")
    listed = [
        name for name in estate.resources if name.startswith(f"{call.name}/") and estate.is_listed(name)
    ]
    names, more = page_of(call, listed, 1000)
    return {collection: [estate.resources[name] for name in names], **more}


def get_resource(estate, call):
    if call.name not in estate.resources:
        raise Refusal(404, f"Resource '{call.asked_name}' was not found")
    return estate.resources[call.name] | {"name": call.asked_name}


def list_entries(estate, call):
    group = call.name.removesuffix("/entries")
    if group not in estate.resources or not estate.is_listed(group):
        raise Refusal(404, f"Resource '{group}' was not found")
    names, more = page_of(call, estate.entries.get(group, {}), 100)
    return {
        "entries": [_shown(estate, estate.find(name), estate.with_number(name), {}) for name in names],
        **more,
    }


def _shown(estate, entry, name, aspects):
    """`aspects` says, by key, whether the data is shown."""
    shown = {}
    for key, with_data in aspects.items():
        type_key, _, path = key.partition("@")
        aspect = {"aspectType": estate.with_number(type_resource(type_key))} | (
            {"path": path} if path else {}
        )
        shown[estate.respell_key(key, "number")] = aspect | (entry["aspects"][key] if with_data else {})
    return entry | {"name": name, "entryType": estate.with_number(entry["entryType"]), "aspects": shown}


def _existing(estate, call):
    if entry := estate.find(call.name):
        return entry
    raise Refusal(404, f"Entry `{call.asked_name}` does not exist.")


def get_entry(estate, call):
    entry, view = _existing(estate, call), call.one("view", FULL)
    keys = sorted(entry["aspects"])
    wanted_types, paths = call.query.get("aspectTypes", []), call.query.get("paths", [])
    if view not in (BASIC, FULL, CUSTOM, ALL) or (view != CUSTOM and (wanted_types or paths)):
        raise Refusal(400, "aspect_types and paths need the CUSTOM view.")
    if not all(
        re.fullmatch(r"projects/[^/]+/locations/[^/]+/aspectTypes/[^/]+", each) for each in wanted_types
    ):
        raise Refusal(400, "aspect_types must be full resource names.")
    if view == CUSTOM:
        wanted = {estate.with_id(each) for each in wanted_types}
        keys = [key for key in keys if not wanted or type_resource(key.partition("@")[0]) in wanted]
        keys = [key for key in keys if not paths or key.partition("@")[2] in paths]
    if view == FULL:
        aspects = {key: key in estate.required_aspects(entry) for key in keys}
    else:
        aspects = dict.fromkeys([] if view == BASIC else keys[:MOST_ASPECTS], True)
    if READ_DATA not in call.project.permissions:
        aspects = {key: shown and not _holds_data(estate, key) for key, shown in aspects.items()}
    return _shown(estate, entry, call.asked_name, aspects)


def lookup_entry(estate, call):
    call.asked_name = call.one("entry")
    call.name = estate.with_id(call.asked_name)
    return get_entry(estate, call)


def search_entries(estate, call):
    """Takes only words, and OR, which binds less tightly than they do."""
    choices = [each.split() for each in call.one("query").split(" OR ")]
    names = (name for group in estate.entries.values() for name in group)
    found = [name for name in names if any(all(word in name for word in words) for words in choices)]
    return {"results": [{"dataplexEntry": {"name": name}} for name in found[:1]]}


def _holds_data(estate, key):
    aspect_type = estate.resources.get(type_resource(key.partition("@")[0]), {})
    return (
        key.partition("@")[0] in _NEED_READ_DATA
        or aspect_type.get("dataClassification") == "METADATA_AND_DATA"
    )


def update_entry(estate, call):
    entry = _existing(estate, call)
    if call.one("updateMask") == "entrySource.displayName" and "/entryGroups/@" not in call.name:
        entry["entrySource"] = entry.get("entrySource", {}) | call.body["entrySource"]
        entry["updateTime"] = estate.now()
        return _shown(estate, entry, call.asked_name, {})
    if call.one("updateMask") != "aspects":
        raise Refusal(400, "update_mask must be aspects; the stand-in changes no other field.")
    sent = {
        estate.respell_key(key, "id"): each.get("data", {})
        for key, each in call.body.get("aspects", {}).items()
    }
    patterns = [
        key if key.startswith("*") else estate.respell_key(key, "id")
        for key in call.query.get("aspectKeys", [])
    ]
    changes = {key: data for key, data in sent.items() if not patterns or _is_named(key, patterns)}
    if call.one("deleteMissingAspects") == "true":
        changes |= {key: None for key in entry["aspects"] if key not in sent and _is_named(key, patterns)}
    for key, data in changes.items():
        _check_aspect(estate, entry, key, data)
    for key, data in changes.items():
        estate.set_aspect(call.name, key, data)
    return _shown(
        estate, entry, call.asked_name, {key: True for key, data in changes.items() if data is not None}
    )


def _is_named(key, patterns):
    type_key, _, path = key.partition("@")
    return any(each in (key, f"{type_key}@*", f"*@{path}") for each in patterns)


def _check_aspect(estate, entry, key, data):
    type_key, _, path = key.partition("@")
    aspect_type = estate.resources.get(type_resource(type_key))
    if aspect_type is None:
        raise Refusal(
            403, f"Permission 'dataplex.aspectTypes.use' denied on {type_key}, or it does not exist."
        )
    if USE_TYPES not in estate.project(aspect_type["name"].split("/")[1]).permissions:
        raise denied(USE_TYPES, aspect_type["name"])
    if type_key in estate.required_aspects(entry):
        if data is None:
            raise Refusal(400, f"Missing required Aspect(s): {estate.with_number(aspect_type['name'])}")
        if path or "/entryGroups/@" in entry["name"]:
            raise Refusal(400, f"The required aspect {type_key} cannot be changed here.")
    if data is None:
        return
    if aspect_type["name"].split("/")[3] not in ("global", entry["name"].split("/")[3]):
        raise Refusal(400, f"Aspect type {type_key} must be global or in the entry's location.")
    schema = entry["aspects"].get(f"{SYSTEM}.global.schema", {}).get("data", {})
    if path and path not in column_paths(schema, "Schema"):
        raise Refusal(400, f"The entry has no column at the path {path}.")
    if len(json.dumps(data)) > LARGEST_ASPECT:
        raise Refusal(400, f"Aspect {key} is larger than 120 KB.")
    templates.check(aspect_type["metadataTemplate"], data, type_key)


def column_paths(record, prefix):
    for each in record.get("fields", []):
        yield f"{prefix}.{each['name']}"
        yield from column_paths(each, f"{prefix}.{each['name']}")


def _check_template(template):
    indexes = [each.get("index", 0) for each in template.get("recordFields", [])]
    if (
        not template.get("name")
        or not template.get("type")
        or 0 in indexes
        or len(set(indexes)) < len(indexes)
    ):
        raise Refusal(
            400, "Each part of metadata_template needs a name and a type, and fields distinct indexes."
        )
    for each in [
        *template.get("recordFields", []),
        *filter(None, map(template.get, ["arrayItems", "mapItems"])),
    ]:
        _check_template(each)


def _check_definition(estate, collection, body):
    if collection == "aspectTypes":
        if body.get("metadataTemplate", {}).get("type") != "record":
            raise Refusal(400, "metadata_template must be a record.")
        _check_template(body["metadataTemplate"])
    for each in body.get("requiredAspects", []):
        if estate.with_id(each["type"]) not in estate.resources:
            raise Refusal(400, f"The required aspect type {each['type']} does not exist.")


def _operation(name):
    """Not done yet, so the client has to poll."""
    place, collection, resource_id = name.rsplit("/", 2)
    return {"name": f"{place}/operations/{collection}-{resource_id}"}


def create_resource(estate, call):
    collection = call.name.rpartition("/")[2]
    resource_id = call.one(f"{collection[:-1]}Id")
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", resource_id):
        raise Refusal(400, "The id is not valid.")
    _check_definition(estate, collection, call.body)
    if (name := f"{call.name}/{resource_id}") in estate.resources:
        raise Refusal(409, f"Resource '{name}' already exists")
    if call.one("validateOnly") != "true":
        estate.add_resource(name, **call.body)
    return _operation(name)


def update_type(estate, call):
    stored = get_resource(estate, call)
    if call.body.get("etag") != stored["etag"]:
        raise Refusal(409, "The etag is stale.", status="ABORTED")
    fields = call.one("updateMask").split(",")
    changed = {key: value for key, value in stored.items() if key not in fields}
    changed |= {key: call.body[key] for key in fields if key in call.body}
    _check_definition(estate, call.name.split("/")[4], changed)
    if call.one("validateOnly") != "true":
        estate.resources[call.name] = changed | {"name": call.name, "etag": estate.now()}
    return _operation(call.name)


def get_operation(estate, call):
    place, _, operation = call.name.rsplit("/", 2)
    collection, _, resource_id = operation.partition("-")
    message = f"type.googleapis.com/google.cloud.dataplex.v1.{collection[0].upper()}{collection[1:-1]}"
    response = {"@type": message, **estate.resources[f"{place}/{collection}/{resource_id}"]}
    return {"name": call.asked_name, "done": True, "response": response}


def create_entry(estate, call):
    group, entry_type = call.name.removesuffix("/entries"), estate.with_id(call.body["entryType"])
    if group not in estate.resources or entry_type not in estate.resources or "/@" in group:
        raise Refusal(404, "The entry group or the entry type was not found.")
    if estate.find(name := f"{call.name}/{call.one('entryId')}"):
        raise Refusal(409, f"Entry `{name}` already exists.")
    aspects = {
        estate.respell_key(key, "id"): each.get("data", {})
        for key, each in call.body.get("aspects", {}).items()
    }
    draft = {"name": name, "entryType": entry_type, "aspects": {}}
    for key in aspects.keys() | estate.required_aspects(draft):
        _check_aspect(estate, draft, key, aspects.get(key))
    details = {key: call.body[key] for key in ("fullyQualifiedName", "entrySource") if key in call.body}
    estate.add_entry(name, ".".join(entry_type.split("/")[1::2]), aspects=aspects, **details)
    return _shown(estate, estate.find(name), name, dict.fromkeys(aspects, True))


AT = r"projects/[^/]+/locations/[^/]+"
_ENTRY = rf"{AT}/entryGroups/[^/]+/entries/.+"
ROUTES = [
    Route(
        "ListLocations",
        "GET",
        "projects/[^/]+/locations",
        list_locations,
        locations_pb2.ListLocationsResponse,
        PAGED,
        LIST_LOCATIONS,
    ),
    Route(
        "ListEntryGroups", "GET", f"{AT}/entryGroups", list_resources, types.ListEntryGroupsResponse, PAGED
    ),
    Route("ListEntryTypes", "GET", f"{AT}/entryTypes", list_resources, types.ListEntryTypesResponse, PAGED),
    Route(
        "ListAspectTypes", "GET", f"{AT}/aspectTypes", list_resources, types.ListAspectTypesResponse, PAGED
    ),
    Route("GetEntryType", "GET", f"{AT}/entryTypes/[^/]+", get_resource, types.EntryType),
    Route("GetAspectType", "GET", f"{AT}/aspectTypes/[^/]+", get_resource, types.AspectType),
    Route(
        "ListEntries",
        "GET",
        f"{AT}/entryGroups/[^/]+/entries",
        list_entries,
        types.ListEntriesResponse,
        PAGED,
        quota="entry reads",
    ),
    Route(
        "GetEntry",
        "GET",
        _ENTRY,
        get_entry,
        types.Entry,
        ("view", "aspectTypes", "paths"),
        quota="entry reads",
    ),
    Route(
        "LookupEntry",
        "GET",
        f"{AT}:lookupEntry",
        lookup_entry,
        types.Entry,
        ("entry", "view", "aspectTypes", "paths"),
    ),
    Route(
        "SearchEntries",
        "POST",
        f"{AT}:searchEntries",
        search_entries,
        types.SearchEntriesResponse,
        ("query", *PAGED),
    ),
    Route(
        "UpdateEntry",
        "PATCH",
        _ENTRY,
        update_entry,
        types.Entry,
        ("updateMask", "aspectKeys", "deleteMissingAspects"),
        WRITE,
        "entry writes",
        types.Entry,
    ),
    Route("GetEntryGroup", "GET", f"{AT}/entryGroups/[^/]+", get_resource, types.EntryGroup),
    Route(
        "CreateEntry",
        "POST",
        f"{AT}/entryGroups/[^/]+/entries",
        create_entry,
        types.Entry,
        ("entryId",),
        WRITE,
        "entry writes",
        types.Entry,
    ),
    *(
        Route(
            f"Create{kind}",
            "POST",
            f"{AT}/{name}s",
            create_resource,
            operations_pb2.Operation,
            (f"{name}Id", "validateOnly"),
            WRITE,
            "type writes",
            getattr(types, kind),
        )
        for kind, name in (
            ("AspectType", "aspectType"),
            ("EntryType", "entryType"),
            ("EntryGroup", "entryGroup"),
        )
    ),
    *(
        Route(
            f"Update{kind}",
            "PATCH",
            f"{AT}/{name}s/[^/]+",
            update_type,
            operations_pb2.Operation,
            ("updateMask", "validateOnly"),
            WRITE,
            "type writes",
            getattr(types, kind),
        )
        for kind, name in (("AspectType", "aspectType"), ("EntryType", "entryType"))
    ),
    Route("GetOperation", "GET", f"{AT}/operations/[^/]+", get_operation, operations_pb2.Operation),
]
# Calls a minute, per project and region, for one user.
QUOTAS = {"entry reads": 6000, "entry writes": 1500, "type reads": 100, "type writes": 10}
