"""A node's fields in the form in which Dataplex holds them. Remote values and bases are kept in this form.

Dataplex has no place for some of them. Deprecation goes into labels, and synonyms that are only words into
the last paragraph of the overview.
"""

import html
import re
from collections.abc import Iterable
from typing import Any

import orjson

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.html import has_tags, markdown_as_html, overview_content
from catalog_app.entries.names import TypeName, system_type
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror.snapshots import Snapshot
from catalog_app.terms.models import Category, Node, Status, Term, Values
from catalog_app.terms.text import items_in, listed, one_line
from portal.outbox import merge

Json = dict[str, Any]
EXISTS = merge.EXISTS
ENTRY_FIELDS = ("overview", "synonyms", "contacts")
OVERVIEW, CONTACTS = system_type("overview"), system_type("contacts")
STATUS_LABEL, REPLACEMENT_LABEL = "portal-status", "portal-replaced-by"
_LABEL_VALUE = re.compile(r"[a-z0-9_-]{1,63}")
_SYNONYMS = "<p><em>Also known as:</em> {}</p>"
_SYNONYMS_FOUND = re.compile(r"\n?<p[^<>]*><(?:em|i)>Also known as:</(?:em|i)>([^<]*)</p>")
_PROPERTIES = {
    "name": "displayName",
    "definition": "description",
    "category": "parent",
    "status": "labels",
    "replacement": "labels",
}


def fields_of(node: Node) -> list[str]:
    return [*node.attributes, *(["synonyms"] if isinstance(node, Term) else [])]


def last_part(name: str) -> str:
    return name.rpartition("/")[2]


def read_resource(model: type[Node], reply: Json) -> Values:
    labels, parent = reply.get("labels", {}), reply.get("parent", "")
    is_deprecated = labels.get(STATUS_LABEL) == Status.DEPRECATED
    fields = {
        "name": reply.get("displayName") or last_part(reply["name"]),
        "definition": reply.get("description", ""),
        "category": last_part(parent) if "/categories/" in parent else "",
        "status": Status.DEPRECATED.value if is_deprecated else "",
        "replacement": labels.get(REPLACEMENT_LABEL, "") if is_deprecated else "",
    }
    return {name: value for name, value in fields.items() if name in model.attributes}


def read_entry(snapshot: Snapshot) -> Values:
    content = overview_content(snapshot.data_of(OVERVIEW) or {})
    identities = (snapshot.data_of(CONTACTS) or {}).get("identities")
    words = [word for found in _SYNONYMS_FOUND.findall(content) for word in items_in(html.unescape(found))]
    return {
        "overview": _SYNONYMS_FOUND.sub("", content).strip(),
        "synonyms": list(dict.fromkeys(words)),
        "contacts": [_contact(each) for each in identities or [] if isinstance(each, dict)],
    }


def _contact(identity: Json) -> dict[str, str]:
    role, name, address = (one_line(as_text(identity.get(key))) for key in ("role", "name", "id"))
    return {"role": role, "name": "" if name == address else name, "id": address}


def written(workspace: Workspace, node: Node, fields: Iterable[str]) -> Values:
    """These of the values that people see."""
    return {name: _written(workspace, node, name) for name in fields}


def _written(workspace: Workspace, node: Any, name: str) -> Any:
    match name:
        case "exists":
            return node.is_published
        case "category":
            return workspace.get(Category, node.category_id).resource_id if node.category_id else ""
        case "status":
            return node.status if node.status == Status.DEPRECATED else ""
        case "replacement":
            value = workspace.get(Term, node.replacement_id).resource_id if node.replacement_id else ""
            return value if _LABEL_VALUE.fullmatch(value) else ""
        case "overview":
            # Dataplex's HTML may hold more than Markdown can, and is kept while its text is unchanged.
            known = (node.unsent.get(name), (node.remote or {}).get(name))
            kept = (each for each in known if each and as_markdown(each) == node.overview)
            return next(kept, None) or markdown_as_html(node.overview)
    return getattr(node, name)


def as_markdown(overview: str) -> str:
    if not has_tags(overview):
        return overview
    from markdownify import markdownify

    try:
        return markdownify(overview, heading_style="ATX", bullets="-", escape_underscores=False).strip()
    except RecursionError:
        return html.unescape(re.sub(r"<[^<>]*>", " ", overview)).strip()


def resource_body(node: Node, fields: Values, changed: Iterable[str], labels: Json) -> Json:
    """Returns the properties that hold the changed fields. `labels` are those that it has now."""
    category, glossary = fields.get("category"), node.home.resource
    ours = {STATUS_LABEL: fields.get("status"), REPLACEMENT_LABEL: fields.get("replacement")}
    body = {
        "displayName": fields["name"],
        "description": fields["definition"],
        "parent": f"{glossary}/categories/{category}" if category else glossary,
        "labels": {key: value for key, value in (labels | ours).items() if value or key not in ours},
    }
    return {_PROPERTIES[name]: body[_PROPERTIES[name]] for name in changed if name in _PROPERTIES}


def aspects(fields: Values, changed: Iterable[str], snapshot: Snapshot) -> dict[str, Json | None]:
    """Returns the aspects that hold the changed fields, with whatever else they hold now.

    None removes one.
    """
    identities = [each | {"name": each["name"] or each["id"]} for each in fields["contacts"]]
    ours: dict[TypeName, Json] = {
        OVERVIEW: {"content": _content(fields["overview"], fields["synonyms"])},
        CONTACTS: {"identities": [{key: each[key] for key in each if each[key]} for each in identities]},
    }
    types = {CONTACTS if name == "contacts" else OVERVIEW for name in changed if name in ENTRY_FIELDS}
    merged = {str(each): (snapshot.data_of(each) or {}) | ours[each] for each in types}
    if "contentType" in (overview := merged.get(str(OVERVIEW), {})):
        overview["contentType"] = "HTML" if overview["content"] else ""
    return {key: {name: each for name, each in data.items() if each} or None for key, data in merged.items()}


def _content(overview: str, synonyms: list[str]) -> str:
    also = _SYNONYMS.format(html.escape(listed(synonyms), quote=False)) if synonyms else ""
    return f"{overview}\n{also}".strip()


def overview_size(term: Term) -> int:
    content = _content(markdown_as_html(term.overview), term.synonyms)
    return len(orjson.dumps({"content": content.encode(errors="replace").decode()}))
