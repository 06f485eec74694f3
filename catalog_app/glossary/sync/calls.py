"""The calls to Dataplex's glossary service, and those for entry links."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from catalog_app.entries.names import SYSTEM_PROJECT
from catalog_app.glossary.own_entries import project_numbers
from catalog_app.mirror.dataplex import Json, as_json, listed_by, to_its_end
from catalog_app.mirror.projects import learn_project_ids
from catalog_app.mirror.snapshots import snake_case, tidied
from catalog_app.terms.models import Category, Glossary, Node, Term
from portal.google.calls import call
from portal.google.clients import catalog_client, glossary_client
from portal.google.errors import WRITE_ROLE, GoogleRefusal
from portal.google.limiter import Quota

LINKS_PER_PAGE = 10
_COLLECTIONS = {Glossary: "glossaries", Category: "categories", Term: "terms"}


@contextlib.contextmanager
def unless(status: int) -> Iterator[None]:
    try:
        yield
    except GoogleRefusal as refusal:
        if refusal.status != status:
            raise


def _method(verb: str, node: Node) -> Any:
    if not isinstance(node, Glossary):
        return getattr(glossary_client(node.resource), f"{verb}_glossary_{node.noun}")
    method = getattr(glossary_client(node.resource), f"{verb}_glossary")
    return method if verb == "get" else to_its_end(method)


def list_nodes(model: type[Node], parent: str) -> list[Json]:
    collection = _COLLECTIONS[model]
    method = getattr(
        glossary_client(parent), "list_glossaries" if model is Glossary else f"list_glossary_{collection}"
    )
    return list(listed_by(method, collection, parent, Quota.GLOSSARY_READS))


def read_node(node: Node) -> Json | None:
    """Reads a node from Dataplex. Returns None only if Google answers 404."""
    with unless(404):
        name = node.resource
        return tidied(
            as_json(call(_method("get", node), {"name": name}, resource=name, quota=Quota.GLOSSARY_READS))
        )
    return None


def _write(verb: str, node: Node, request: Json) -> Any:
    # One try only: after a pause the remote value must be read again, which the outbox does.
    options: dict[str, Any] = {"quota": Quota.GLOSSARY_WRITES, "role": WRITE_ROLE, "tries": 1}
    return call(_method(verb, node), request, resource=node.resource, **options)


def _message(node: Node, body: Json) -> Any:
    from google.cloud import dataplex_v1

    kind = "Glossary" if isinstance(node, Glossary) else f"Glossary{node.noun.capitalize()}"
    return getattr(dataplex_v1, kind).from_json(json.dumps(body))


def create_node(node: Node, body: Json) -> Json:
    parent = node.resource.rsplit("/", 2)[0]
    request = {"parent": parent, f"{node.noun}_id": node.resource_id, node.noun: _message(node, body)}
    return tidied(as_json(_write("create", node, request)))


def update_node(node: Node, body: Json, etag: str) -> Json:
    """Only a glossary has an etag."""
    message = _message(node, body | {"name": node.resource} | ({"etag": etag} if etag else {}))
    request = {node.noun: message, "update_mask": {"paths": list(map(snake_case, body))}}
    return tidied(as_json(_write("update", node, request)))


def delete_node(node: Node, etag: str) -> None:
    with unless(404):
        _write("delete", node, {"name": node.resource} | ({"etag": etag} if etag else {}))


def project_number(glossary: Glossary) -> str:
    """The names of terms' entries need it. The glossary service tells it only in a 404."""
    project = glossary.source.name
    if project not in project_numbers():
        name = f"{glossary.resource}/terms/portal-asks-for-the-project-number"
        try:
            call(
                glossary_client(name).get_glossary_term,
                {"name": name},
                resource=name,
                quota=Quota.GLOSSARY_READS,
            )
        except GoogleRefusal as refusal:
            if refusal.status == 404 and (number := re.search(r"projects/(\d+)/", refusal.detail)):
                learn_project_ids({number[1]: project})
    return project_numbers().get(project, project)


def entry_name_of(term: Term) -> str:
    return str(term.term_name.entry_name(project_number(term.glossary)))


def link_type(kind: str) -> str:
    return f"projects/{SYSTEM_PROJECT}/locations/global/entryLinkTypes/{kind}"


def links_of(entry_name: str, location: str, kinds: list[str]) -> list[Json]:
    """Lists the entry's links that are stored in this location, in any project."""
    place = f"projects/{entry_name.split('/')[1]}/locations/{location}"
    request = {"name": place, "entry": entry_name, "page_size": LINKS_PER_PAGE}
    request["entry_link_types"] = list(map(link_type, kinds))
    links: list[Json] = []
    while True:
        page = call(catalog_client(place).lookup_entry_links, request, resource=place, quota=Quota.LINK_READS)
        links += (tidied(as_json(link)) for link in page.entry_links)
        if not page.next_page_token:
            return links
        request["page_token"] = page.next_page_token


def is_link_gone(name: str) -> bool:
    try:
        call(catalog_client(name).get_entry_link, {"name": name}, resource=name, quota=Quota.LINK_READS)
    except GoogleRefusal as refusal:
        return refusal.status == 404
    return False


def create_link(name: str, kind: str, references: list[Json]) -> None:
    group, _, link_id = name.partition("/entryLinks/")
    link = {"entry_link_type": link_type(kind), "entry_references": references}
    request = {"parent": group, "entry_link_id": link_id, "entry_link": link}
    call(
        catalog_client(group).create_entry_link,
        request,
        resource=group,
        quota=Quota.LINK_WRITES,
        role=WRITE_ROLE,
    )


def delete_link(name: str) -> None:
    with unless(404):
        method = catalog_client(name).delete_entry_link
        call(method, {"name": name}, resource=name, quota=Quota.LINK_WRITES, role=WRITE_ROLE)
