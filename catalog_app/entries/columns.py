"""The columns in a schema aspect."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from portal.google.unverified import NESTED_COLUMN_SEPARATOR, NESTED_COLUMNS_KEY


class Column(NamedTuple):
    path: str
    name: str
    depth: int
    data_type: str
    mode: str
    description: str

    @property
    def aspect_path(self) -> str:
        return f"Schema.{self.path}"


def columns_of(schema: dict[str, Any] | None) -> list[Column]:
    """Depth first, so a record is followed by its members."""
    return list(_walk((schema or {}).get("fields"), "", 0))


def _walk(fields: Any, prefix: str, depth: int) -> Iterator[Column]:
    for field in fields if isinstance(fields, list) else []:
        if not isinstance(field, dict):
            continue
        name = str(field.get("name") or "")
        data_type = str(field.get("dataType") or field.get("metadataType") or "")
        yield Column(
            prefix + name,
            name,
            depth,
            data_type,
            str(field.get("mode") or ""),
            str(field.get("description") or ""),
        )
        if members := field.get(NESTED_COLUMNS_KEY):
            yield from _walk(members, prefix + name + NESTED_COLUMN_SEPARATOR, depth + 1)
