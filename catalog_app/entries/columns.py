"""The columns in a schema aspect."""

from typing import Any, NamedTuple

from portal.google.facts import NESTED_COLUMN_SEPARATOR, NESTED_COLUMNS_KEY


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
    columns: list[Column] = []
    _add(columns, (schema or {}).get("fields"), "", 0)
    return columns


def _add(columns: list[Column], fields: Any, prefix: str, depth: int) -> None:
    for field in fields if isinstance(fields, list) else []:
        if not isinstance(field, dict):
            continue
        get = field.get
        name, data_type = str(get("name") or ""), str(get("dataType") or get("metadataType") or "")
        columns.append(
            Column(
                prefix + name, name, depth, data_type, str(get("mode") or ""), str(get("description") or "")
            )
        )
        if members := get(NESTED_COLUMNS_KEY):
            _add(columns, members, prefix + name + NESTED_COLUMN_SEPARATOR, depth + 1)


def column_count(fields: Any) -> int:
    """Counts the columns that `columns_of` would return, without making them."""
    records = [each for each in fields if isinstance(each, dict)] if isinstance(fields, list) else []
    return len(records) + sum(
        column_count(each[NESTED_COLUMNS_KEY]) for each in records if NESTED_COLUMNS_KEY in each
    )
