"""The Data Lineage API. Each location answers only for the jobs that ran there."""

from google.cloud import datacatalog_lineage_v1 as types

from tests.google_stand_in.catalog import AT, Route
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import READ_LINEAGE, WRITE_LINEAGE

_UPSTREAM = 2


def _location(call):
    return call.name.partition(":")[0].split("/")[3]


def _page(call, items):
    """The first page is empty, as one may be."""
    if not items or not (token := call.body.get("pageToken")):
        return [], {"nextPageToken": "0"} if items else {}
    start, size = int(token), min(call.body.get("pageSize", 10), 100)
    return items[start : start + size], {"nextPageToken": str(start + size)} if items[start + size :] else {}


def _ends(link, fields=((), ())):
    return {
        end: {"fullyQualifiedName": link[end], "field": list(field)}
        for end, field in zip(("source", "target"), fields, strict=True)
    }


def search_links(estate, call):
    [end] = call.body.keys() & {"source", "target"}
    found = [
        {"name": name, **_ends(link), **link["times"]}
        for name, link in estate.lineage_links.items()
        if (link[end], link["location"]) == (call.body[end]["fullyQualifiedName"], _location(call))
    ]
    links, more = _page(call, found)
    return {"links": links, **more}


def link_processes(estate, call):
    if len(call.body["links"]) > 100:
        raise Refusal(400, "At most 100 links may be given.")
    found = [
        {"process": link["process"], "links": [{"link": name, **link["times"]}]}
        for name in call.body["links"]
        for link in [estate.lineage_links[name]]
    ]
    links, more = _page(call, found)
    return {"processLinks": links, **more}


def search_columns(estate, call):
    roots = call.body["rootCriteria"]["entities"]["entities"]
    if (
        len(roots) > 20
        or call.body["direction"] != _UPSTREAM
        or {tuple(each["field"]) for each in roots} != {("*",)}
    ):
        raise Refusal(400, "The stand-in takes all columns of at most 20 roots, upstream.")
    return [
        {
            "links": [
                _ends(link, [each.split(".") for each in pair]) | {"depth": 1} for pair in link["columns"]
            ]
        }
        for link in estate.lineage_links.values()
        if link["location"] in call.body["locations"]
        and link["target"] in [each["fullyQualifiedName"] for each in roots]
    ]


def take_event(estate, call):
    if not {"run", "job", "producer"} <= call.body.keys():
        raise Refusal(400, "It is not a RunEvent.")
    estate.lineage_events[call.one("requestId")] = call.body
    return {}


_READ = {"permission": READ_LINEAGE, "quota": "lineage reads"}
ROUTES = [
    Route(name, "POST", f"{AT}:{name[0].lower()}{name[1:]}", handler, reply, body_type=body, **_READ)
    for name, handler, body, reply in (
        ("SearchLinks", search_links, types.SearchLinksRequest, types.SearchLinksResponse),
        (
            "BatchSearchLinkProcesses",
            link_processes,
            types.BatchSearchLinkProcessesRequest,
            types.BatchSearchLinkProcessesResponse,
        ),
        ("SearchLineageStreaming", search_columns, types.SearchLineageStreamingRequest, None),
    )
] + [
    Route(
        "GetProcess",
        "GET",
        f"{AT}/processes/[^/]+",
        lambda estate, call: estate.processes[call.asked_name],
        types.Process,
        **_READ,
    ),
    Route(
        "TakeEvent",
        "POST",
        f"{AT}:processOpenLineageRunEvent",
        take_event,
        None,
        ("requestId",),
        WRITE_LINEAGE,
        "events",
    ),
]
