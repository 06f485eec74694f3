"""Dataplex's BusinessGlossaryService and its entry links, as strict as Google documents them."""

import re

from google.cloud import dataplex_v1 as types
from google.longrunning import operations_pb2

from tests.google_stand_in import catalog
from tests.google_stand_in.catalog import AT, PAGED, Route, page_of
from tests.google_stand_in.errors import Refusal, denied
from tests.google_stand_in.estate import READ_GLOSSARY, SYSTEM, USE_TERMS, WRITE

LARGEST_DESCRIPTION = 1024
DEEPEST_CATEGORY = 3
SOURCE, TARGET = (types.EntryLink.EntryReference.Type[name].value for name in ("SOURCE", "TARGET"))
_ID = r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?"
_NOUNS = {"glossaries": "glossary", "categories": "category", "terms": "term"}


def _inside(estate, collection):
    return [name for name in estate.glossaries if name.rpartition("/")[0] == collection]


def list_nodes(estate, call):
    parent, _, collection = call.name.rpartition("/")
    if collection != "glossaries":
        _existing(estate, parent)
    elif parent.split("/")[3] not in ("global", "us", "eu", *estate.regions):
        raise Refusal(400, "Invalid location.")
    names, more = page_of(call, _inside(estate, call.name), 1000, usual=50)
    return {collection: [estate.glossaries[name] for name in names], **more}


def _existing(estate, name):
    if name not in estate.glossaries:
        noun = _NOUNS[name.split("/")[-2]].capitalize()
        raise Refusal(404, f"{noun}: {estate.with_number(name)} not found.")
    return estate.glossaries[name]


def get_node(estate, call):
    return _existing(estate, call.name)


def _check(estate, name, node):
    if len(node.get("description", "").encode()) > LARGEST_DESCRIPTION:
        raise Refusal(400, "The description is larger than 1 KB.")
    for key, value in node.get("labels", {}).items():
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", f"{key}={value}"):
            raise Refusal(400, f"The label {key} is not valid.")
    if name.split("/")[-2] == "glossaries":
        return
    glossary, parent, depth = name.rsplit("/", 2)[0], node.get("parent", ""), 1
    while parent != glossary:
        if parent not in estate.glossaries or not parent.startswith(f"{glossary}/categories/"):
            raise Refusal(400, "parent must be the glossary or one of its categories.")
        parent, depth = estate.glossaries[parent]["parent"], depth + 1
    if "/categories/" in name and depth > DEEPEST_CATEGORY:
        raise Refusal(400, "Categories nest at most 3 deep.")


def _answer(estate, name):
    """Only a glossary's own writes are operations."""
    if name.split("/")[-2] != "glossaries":
        return estate.glossaries.get(name, {})
    message = "cloud.dataplex.v1.Glossary" if name in estate.glossaries else "protobuf.Empty"
    response = {"@type": f"type.googleapis.com/google.{message}", **estate.glossaries.get(name, {})}
    return {"name": f"{name.rsplit('/', 2)[0]}/operations/glossary", "done": True, "response": response}


def create_node(estate, call):
    parent, _, collection = call.name.rpartition("/")
    resource_id = call.one(f"{_NOUNS[collection]}Id")
    if not re.fullmatch(_ID, resource_id):
        raise Refusal(400, "The id is not valid.")
    if collection != "glossaries":
        _existing(estate, parent)
    if (name := f"{call.name}/{resource_id}") in estate.glossaries:
        raise Refusal(409, f"Resource '{name}' already exists")
    _check(estate, name, call.body)
    estate.add_node(name, **call.body)
    return _answer(estate, name)


def _check_etag(stored, etag):
    if etag and etag != stored.get("etag"):
        raise Refusal(409, "The etag is stale.", status="ABORTED")


def update_node(estate, call):
    stored, fields = _existing(estate, call.name), call.one("updateMask").split(",")
    if not {*fields} <= {"displayName", "description", "labels", *stored.keys() & {"parent"}}:
        raise Refusal(400, "update_mask is required, and names fields that can be changed.")
    _check_etag(stored, call.body.get("etag"))
    changes = {key: call.body.get(key, {} if key == "labels" else "") for key in fields}
    _check(estate, call.name, stored | changes)
    estate.change_node(call.name, **changes)
    return _answer(estate, call.name)


def delete_node(estate, call):
    _check_etag(_existing(estate, call.name), call.one("etag"))
    if any(name.startswith(f"{call.name}/") for name in estate.glossaries):
        raise Refusal(400, "The glossary is not empty.", status="FAILED_PRECONDITION")
    estate.delete_node(call.name)
    return _answer(estate, call.name)


def _shown(estate, link):
    references = [
        each | {"name": "" if each["name"] in estate.unreadable else estate.with_number(each["name"])}
        for each in link["entryReferences"]
    ]
    kind = estate.with_number(link["entryLinkType"])
    return {"name": estate.with_number(link["name"]), "entryLinkType": kind, "entryReferences": references}


def lookup_links(estate, call):
    entry, location = estate.with_id(call.one("entry")), call.name.partition(":")[0].split("/")[3]
    if estate.find(entry) is None:
        raise Refusal(404, f"Entry `{entry}` does not exist.")
    if entry.split("/")[3] not in ("global", location):
        raise Refusal(400, "The location of the request must be that of the entry.")
    kinds = [estate.with_id(each) for each in call.query.get("entryLinkTypes", [])]
    fitting = [
        name
        for name, link in estate.links.items()
        if name.split("/")[3] == location
        and (not kinds or link["entryLinkType"] in kinds)
        and any(each["name"] == entry for each in link["entryReferences"])
    ]
    names, more = page_of(call, fitting, 10)
    return {"entryLinks": [_shown(estate, estate.links[name]) for name in names], **more}


def get_link(estate, call):
    if call.name not in estate.links:
        raise Refusal(404, f"EntryLink `{call.asked_name}` does not exist.")
    return _shown(estate, estate.links[call.name])


def create_link(estate, call):
    link_id, kind = call.one("entryLinkId"), call.body["entryLinkType"].rpartition("/")[2]
    references = [each | {"name": estate.with_id(each["name"])} for each in call.body["entryReferences"]]
    if not re.fullmatch(_ID, link_id) or len(references) != 2:
        raise Refusal(400, "A link needs a valid id and two references.")
    if not call.body["entryLinkType"].startswith(f"projects/{SYSTEM}/locations/global/entryLinkTypes/"):
        raise Refusal(400, "The entry link type is not known.")
    for each in references:
        if estate.find(each["name"]) is None:
            raise Refusal(404, f"Entry `{each['name']}` does not exist.")
    one, other = sorted(references, key=lambda each: each.get("type", 0))
    directions = [each.get("type", 0) for each in (one, other)]
    if directions != ([SOURCE, TARGET] if kind == "definition" else [0, 0]) or "/terms/" not in other["name"]:
        raise Refusal(400, f"The references do not fit a {kind} link.")
    if not one["name"].startswith(call.name.replace("/entryLinks", "/entries/")):
        raise Refusal(400, "The link must be in the entry group of its source.")
    if (
        other["name"].split("/")[3] not in ("global", one["name"].split("/")[3])
        and not estate.links_across_locations
    ):
        raise Refusal(400, "The entries of a link must be in one location, or the target must be global.")
    if USE_TERMS not in estate.project(other["name"].split("/")[1]).permissions:
        raise denied(USE_TERMS, other["name"])
    schema = estate.aspect_data(one["name"], f"{SYSTEM}.global.schema") or {}
    if one.get("path") and one["path"] not in catalog.column_paths(schema, "Schema"):
        raise Refusal(400, f"The entry has no column at the path {one['path']}.")
    column = one.get("path", "").removeprefix("Schema.")
    if f"{call.name}/{link_id}" in estate.links or estate.links_between(
        kind, one["name"], other["name"], column
    ):
        raise Refusal(409, "The entry link already exists.")
    return _shown(estate, estate.links[estate.add_link(kind, one["name"], other["name"], column, link_id)])


def delete_link(estate, call):
    shown = get_link(estate, call)
    del estate.links[call.name]
    return shown


def _routes_for(kind, plural, collection):
    noun, one = _NOUNS[collection.rpartition("/")[2]], f"{collection}/[^/]+"
    message = getattr(types, kind)
    written = operations_pb2.Operation if kind == "Glossary" else message
    reads, writes = (READ_GLOSSARY, "glossary reads"), (WRITE, "glossary writes")
    listed = getattr(types, f"List{plural}Response")
    return [
        Route(f"List{plural}", "GET", collection, list_nodes, listed, PAGED, *reads),
        Route(f"Get{kind}", "GET", one, get_node, message, (), *reads),
        Route(f"Create{kind}", "POST", collection, create_node, written, (f"{noun}Id",), *writes, message),
        Route(f"Update{kind}", "PATCH", one, update_node, written, ("updateMask",), *writes, message),
        Route(
            f"Delete{kind}", "DELETE", one, delete_node, written, ("etag",) * (kind == "Glossary"), *writes
        ),
    ]


_LINKS = f"{AT}/entryGroups/[^/]+/entryLinks"
_LINK_WRITES = (WRITE, "link writes")
ROUTES = [
    *_routes_for("Glossary", "Glossaries", f"{AT}/glossaries"),
    *_routes_for("GlossaryCategory", "GlossaryCategories", f"{AT}/glossaries/[^/]+/categories"),
    *_routes_for("GlossaryTerm", "GlossaryTerms", f"{AT}/glossaries/[^/]+/terms"),
    Route(
        "LookupEntryLinks",
        "GET",
        f"{AT}:lookupEntryLinks",
        lookup_links,
        types.LookupEntryLinksResponse,
        ("entry", "entryLinkTypes", *PAGED),
        quota="link reads",
    ),
    Route("GetEntryLink", "GET", f"{_LINKS}/[^/]+", get_link, types.EntryLink, quota="link reads"),
    Route(
        "CreateEntryLink",
        "POST",
        _LINKS,
        create_link,
        types.EntryLink,
        ("entryLinkId",),
        *_LINK_WRITES,
        types.EntryLink,
    ),
    Route("DeleteEntryLink", "DELETE", f"{_LINKS}/[^/]+", delete_link, types.EntryLink, (), *_LINK_WRITES),
]
QUOTAS = {"glossary reads": 200, "glossary writes": 100, "link reads": 400}
