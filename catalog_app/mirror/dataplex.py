"""The Dataplex catalog calls that the portal makes. Replies come back as JSON, as in an export."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from catalog_app.entries.names import EntryName, TypeName
from catalog_app.mirror.snapshots import BadEntry, Snapshot, read_snapshot, read_time, snake_case, tidied
from portal.errors import PassingError, PortalError
from portal.google.calls import call
from portal.google.clients import catalog_client
from portal.google.errors import READ_ROLE, WRITE_ROLE, GoogleRefusal
from portal.google.limiter import Quota
from portal.google.operations import LONGEST_OPERATION_SECONDS

Json = dict[str, Any]
ENTRIES_PER_PAGE = 100
_RESOURCES_PER_PAGE = 1000
_MOST_ASPECTS_IN_A_REPLY = 100
# Keeps the address of a CUSTOM request short.
_PATHS_PER_REQUEST = 50


def as_json(message: Any) -> Json:
    from google.protobuf.json_format import MessageToDict

    return MessageToDict(type(message).pb(message))


def list_locations(project: str) -> list[str]:
    name, token = f"projects/{project}", ""
    found: list[str] = []
    while True:
        request = {"name": name, "page_token": token}
        page = call(catalog_client(name).list_locations, request, resource=name, quota=Quota.TYPE_READS)
        found += [each.location_id or each.name.rpartition("/")[2] for each in page.locations]
        if not (token := page.next_page_token):
            return found


def list_all(collection: str, parent: str) -> Iterator[Json]:
    """`collection` is entry_groups, entry_types or aspect_types."""
    return listed_by(
        getattr(catalog_client(parent), f"list_{collection}"), collection, parent, Quota.TYPE_READS
    )


def check_is_whole(reply: Any) -> None:
    """A reply with a hole in it must not pass for a finished one."""
    if holes := getattr(reply, "unreachable_locations", None) or getattr(reply, "unreachable", None):
        raise PassingError(f"Google could not reach {', '.join(holes)}.")


def listed_by(
    method: Callable[..., Any],
    collection: str,
    parent: str,
    quota: Quota,
    *,
    role: str = READ_ROLE,
    **more: Any,
) -> Iterator[Json]:
    token = ""
    while True:
        request = {"parent": parent, "page_size": _RESOURCES_PER_PAGE, "page_token": token, **more}
        page = call(method, request, resource=parent, quota=quota, role=role)
        check_is_whole(page)
        yield from (tidied(as_json(each)) for each in getattr(page, collection))
        if not (token := page.next_page_token):
            return


def list_entries(group: str, token: str) -> tuple[list[Json], str]:
    """Returns one page, and the next page's token."""
    request = {"parent": group, "page_size": ENTRIES_PER_PAGE, "page_token": token}
    page = call(catalog_client(group).list_entries, request, resource=group, quota=Quota.ENTRY_READS)
    return [as_json(entry) for entry in page.entries], page.next_page_token


def read_type(name: TypeName, collection: str) -> Json:
    """`collection` is entryTypes or aspectTypes."""
    client = catalog_client(resource := name.resource(collection))
    method: Any = client.get_entry_type if collection == "entryTypes" else client.get_aspect_type
    return tidied(as_json(call(method, {"name": resource}, resource=resource, quota=Quota.TYPE_READS)))


def get_entry(name: str, view: str, **filters: list[str]) -> Json:
    client, request = catalog_client(name), {"name": name, "view": view, **filters}
    method: Any = client.get_entry
    if _has_dot_segments(name):
        method, request = (
            client.lookup_entry,
            request | {"name": name.partition("/entryGroups/")[0], "entry": name},
        )
    return as_json(call(method, request, resource=name, quota=Quota.ENTRY_READS))


def _has_dot_segments(name: str) -> bool:
    """No address can hold such a name in its path."""
    return not {".", ".."}.isdisjoint(name.split("/"))


def read_entry(name: str) -> Snapshot | None:
    """Reads an entry with every aspect. Returns None only if Google answers 404."""
    try:
        entry = get_entry(name, "ALL")
        if len(entry.get("aspects", {})) >= _MOST_ASPECTS_IN_A_REPLY:
            _fetch_remaining_aspects(name, entry["aspects"])
        return read_snapshot(entry)
    except GoogleRefusal as refusal:
        if refusal.status == 404:
            return None
        raise
    except BadEntry as error:
        raise PortalError(
            "Google sent an entry that the portal cannot read.", detail=f"{name}: {error}"
        ) from error


def _fetch_remaining_aspects(name: str, aspects: Json) -> None:
    """The FULL view has every key. A key whose data no reply brings stays, and counts as hidden."""
    missing: dict[TypeName, list[str]] = defaultdict(list)
    for key, aspect in get_entry(name, "FULL").get("aspects", {}).items():
        if key in aspects:
            continue
        aspects[key] = aspect
        type_text, _, path = key.partition("@")
        if not aspect.get("data") and (type_name := TypeName.parse(type_text)):
            aspect.pop("data", None)
            missing[type_name].append(path)
    for type_name, paths in missing.items():
        types = [type_name.resource("aspectTypes")]
        for start in range(0, len(paths), _PATHS_PER_REQUEST):
            batch = paths[start : start + _PATHS_PER_REQUEST]
            aspects.update(get_entry(name, "CUSTOM", aspect_types=types, paths=batch).get("aspects", {}))


def write_aspect(name: str, key: str, data: Json | None) -> datetime | None:
    """Replace one aspect, or with None delete it. Returns the entry's new updateTime."""
    return read_time(write_aspects(name, {key: data}), "updateTime")


def write_aspects(name: str, aspects: dict[str, Json | None]) -> Json:
    from google.cloud.dataplex_v1 import Aspect

    kept = {key: Aspect(data=data) for key, data in aspects.items() if data is not None}
    more = {"aspect_keys": list(aspects), "delete_missing_aspects": len(kept) < len(aspects)}
    return _update_entry(name, "aspects", {"aspects": kept}, **more)


def write_display_name(name: str, display_name: str) -> Json:
    return _update_entry(name, "entry_source.display_name", {"entry_source": {"display_name": display_name}})


def _update_entry(name: str, path: str, fields: Json, **more: Any) -> Json:
    from google.cloud.dataplex_v1 import Entry, UpdateEntryRequest

    if _has_dot_segments(name):
        raise PortalError("Google's API cannot change an entry whose id has a part that is only dots.")
    request = UpdateEntryRequest(entry=Entry(name=name, **fields), update_mask={"paths": [path]}, **more)
    # One try only: after a pause the remote value must be read again, which the outbox does.
    method = catalog_client(name).update_entry
    reply = call(method, request, resource=name, quota=Quota.ENTRY_WRITES, role=WRITE_ROLE, tries=1)
    return as_json(reply)


def to_its_end(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a call that starts an operation, so that it waits and returns the operation's result."""

    def start_and_wait(**arguments: Any) -> Any:
        try:
            return method(**arguments).result(timeout=LONGEST_OPERATION_SECONDS)
        except TimeoutError as error:
            raise PassingError("Dataplex is still at work on it.") from error

    return start_and_wait


def _run_operation(method: str, request: Json, resource: str) -> None:
    start_and_wait = to_its_end(getattr(catalog_client(resource), method))
    call(start_and_wait, request, resource=resource, quota=Quota.TYPE_WRITES, role=WRITE_ROLE)


@contextlib.contextmanager
def _fine_if_it_exists() -> Iterator[None]:
    try:
        yield
    except GoogleRefusal as refusal:
        if refusal.status != 409:
            raise


def _type_message(collection: str, definition: Json) -> tuple[str, Any]:
    from google.cloud.dataplex_v1 import AspectType, EntryType

    kind, message = ("entry_type", EntryType) if collection == "entryTypes" else ("aspect_type", AspectType)
    return kind, message.from_json(json.dumps(definition))


def create_type(name: TypeName, collection: str, definition: Json) -> Json:
    """Returns the type as Dataplex has it, also if it was there already."""
    kind, message = _type_message(collection, definition)
    parent = f"projects/{name.project}/locations/{name.location}"
    with _fine_if_it_exists():
        _run_operation(
            f"create_{kind}", {"parent": parent, f"{kind}_id": name.type_id, kind: message}, parent
        )
    return read_type(name, collection)


def update_type(name: TypeName, collection: str, changes: Json, etag: str) -> Json:
    resource = name.resource(collection)
    kind, message = _type_message(collection, changes | {"name": resource, "etag": etag})
    mask = {"paths": [snake_case(field) for field in changes]}
    _run_operation(f"update_{kind}", {kind: message, "update_mask": mask}, resource)
    return read_type(name, collection)


def check_type(name: TypeName, collection: str, definition: Json) -> None:
    """Raises if Dataplex would not take the definition. It changes nothing."""
    resource = name.resource(collection)
    try:
        stored = read_type(name, collection)
    except GoogleRefusal as refusal:
        if refusal.status != 404:
            raise
        kind, message = _type_message(collection, definition)
        verb, request = "create", {"parent": resource.rsplit("/", 2)[0], f"{kind}_id": name.type_id}
    else:
        kind, message = _type_message(
            collection, definition | {"name": resource, "etag": stored.get("etag", "")}
        )
        verb, request = "update", {"update_mask": {"paths": list(map(snake_case, definition))}}  # type: ignore[dict-item]
    method = getattr(catalog_client(resource), f"{verb}_{kind}")
    checking = request | {kind: message, "validate_only": True}
    call(method, checking, resource=resource, quota=Quota.TYPE_WRITES, role=WRITE_ROLE, tries=1)


def create_entry(name: EntryName, body: Json) -> None:
    """Creates the entry, and its group if that is missing.

    An entry that is there already is left as it is.
    """
    from google.cloud.dataplex_v1 import Entry

    client = catalog_client(place := f"projects/{name.project}/locations/{name.location}")
    group = f"{place}/entryGroups/{name.group}"
    try:
        call(client.get_entry_group, {"name": group}, resource=group, quota=Quota.TYPE_READS)
    except GoogleRefusal as refusal:
        if refusal.status != 404:
            raise
        with _fine_if_it_exists():
            _run_operation(
                "create_entry_group",
                {"parent": place, "entry_group_id": name.group, "entry_group": {}},
                place,
            )
    request = {"parent": group, "entry_id": name.entry_id, "entry": Entry.from_json(json.dumps(body))}
    with _fine_if_it_exists():
        call(client.create_entry, request, resource=group, quota=Quota.ENTRY_WRITES, role=WRITE_ROLE)
