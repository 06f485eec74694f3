"""The ownership type that the portal offers: to create in Dataplex, or to use until there is one."""

from typing import Any

from catalog_app.aspects.models import AspectType
from catalog_app.ownership.rules import PORTAL_TYPE

_FIELDS = {
    "team": ("Team", "The team that answers for this data."),
    "on_call": ("On-call", "Whom to page: a rota, a channel or an address."),
    "classification": ("Classification", "Such as public, internal or confidential."),
    "retention": ("Retention", "How long rows are kept."),
}
DEFINITION: dict[str, Any] = {
    "displayName": "Ownership",
    "description": "Who owns this data, and whom to page.",
    "metadataTemplate": {
        "name": "Ownership",
        "type": "record",
        "recordFields": [
            {
                "name": name,
                "index": index,
                "type": "string",
                "annotations": {"displayName": label, "description": hint},
            }
            for index, (name, (label, hint)) in enumerate(_FIELDS.items(), start=1)
        ],
    },
}


def portal_ownership_type() -> AspectType:
    """Saved only when somebody first edits with it."""
    return AspectType.objects.filter(key=str(PORTAL_TYPE)).first() or AspectType(
        key=str(PORTAL_TYPE),
        **PORTAL_TYPE._asdict(),
        origin=AspectType.Origin.PORTAL,
        display_name=DEFINITION["displayName"],
        template=DEFINITION["metadataTemplate"],
    )
