"""The aspect types that the portal brings along. One is saved when somebody first edits with it."""

from collections.abc import Iterable
from typing import Any

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import CERTIFIED, DEPRECATED
from catalog_app.entries.names import TypeName
from portal.sources.services import PORTAL_SOURCE

TAGS, DESCRIPTION, STATUS, PRODUCT = "tags", "portal-description", "portal-status", "portal-product"
# It overrules a label or a tag that says otherwise.
NEITHER = "neither"
_STATES = [{"name": name, "index": index} for index, name in enumerate((CERTIFIED, DEPRECATED, NEITHER), 1)]
_TEXT = {"type": "string"}
_FIELDS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {
    TAGS: ("Tags", {TAGS: {"type": "array", "arrayItems": {"name": "tag", "type": "string"}}}),
    DESCRIPTION: ("Description", {"text": _TEXT | {"annotations": {"stringType": "markdown"}}}),
    STATUS: (
        "Status",
        {
            "state": {"type": "enum", "enumValues": _STATES},
            "reason": _TEXT,
            "date": _TEXT,
            "replacement": _TEXT,
        },
    ),
    PRODUCT: ("Promise", {"refresh": _TEXT}),
}


def unsaved_type(type_id: str) -> AspectType:
    name, (title, fields) = TypeName(PORTAL_SOURCE, "global", type_id), _FIELDS[type_id]
    members = [{"name": field, "index": index} | fields[field] for index, field in enumerate(fields, 1)]
    return AspectType(
        key=str(name),
        **name._asdict(),
        origin=AspectType.Origin.PORTAL,
        display_name=title,
        template={"name": title, "type": "record", "recordFields": members},
    )


def unsaved_types() -> list[AspectType]:
    return list(map(unsaved_type, _FIELDS))


def own_type(type_id: str) -> AspectType:
    """Once a Google project has the type too, that one is used, so that its aspects can be written back."""
    stored = AspectType.objects.filter(type_id=type_id, location="global", deleted_at=None).order_by("id")
    return min(stored, key=lambda each: each.project == PORTAL_SOURCE, default=None) or unsaved_type(type_id)


def own_aspect(aspects: Iterable[Aspect], type_id: str) -> Aspect | None:
    return next(
        (each for each in aspects if each.type.type_id == type_id and not each.path and each.data), None
    )


def written_descriptions(aspects: Iterable[Aspect]) -> dict[str, str]:
    """Returns what people have written, by the column's path in lower case. The entry's own has no path."""
    return {
        each.path.removeprefix("Schema.").lower(): text
        for each in aspects
        if each.type.type_id == DESCRIPTION and isinstance(text := each.data.get("text"), str) and text
    }
