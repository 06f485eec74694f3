"""A template as the rows that an admin fills in. The rows' own form is generated like any other."""

import re
from typing import Any

from catalog_app.aspects.values import Shape, is_required
from catalog_app.types.templates import STRING_TYPES

Row = dict[str, Any]
_KINDS = {
    "text": "string",
    "rich text": "richText",
    "markdown": "markdown",
    "link": "url",
    "resource name": "resource",
    "whole number": "int",
    "number": "double",
    "true or false": "bool",
    "date and time": "datetime",
    "choice": "enum",
    "record": "record",
}
_AMOUNTS = {"one value": "", "a list": "array", "values by key": "map"}


def _input(name: str, label: str, hint: str = "", **shape: Any) -> Shape:
    return {
        "name": name,
        "type": "string",
        "annotations": {"displayName": label, "description": hint},
        **shape,
    }


def _choice(name: str, label: str, choices: dict[str, str]) -> Shape:
    return _input(name, label, type="enum", enumValues=[{"name": each} for each in choices])


_ROW = [
    _input("name", "Name", "As in retention_days.", constraints={"required": True}),
    _input("label", "Label"),
    _choice("kind", "Kind", _KINDS),
    _choice("amount", "Holds", _AMOUNTS),
    _input("required", "Required", type="bool"),
    _input("choices", "Choices", "With commas between."),
    _input("description", "Hint"),
    _input("deprecated", "Deprecated because"),
    _input("fields", "Fields of a record", type="array", arrayItems={"type": "record", "typeRef": "row"}),
]
ROWS_TEMPLATE = {
    "type": "record",
    "recordFields": [
        _input(
            "fields",
            "Fields",
            type="array",
            arrayItems={"type": "record", "typeId": "row", "recordFields": _ROW},
        )
    ],
}


def _item_of(field: Shape) -> Shape:
    return field.get("arrayItems") or field.get("mapItems") or field


def rows_of(record: Shape) -> list[Row]:
    rows = []
    for field in record.get("recordFields", []):
        item, notes = _item_of(field), field.get("annotations", {})
        kind = item.get("annotations", {}).get("stringType") or item.get("type", "record")
        row = {
            "name": field.get("name"),
            "label": notes.get("displayName"),
            "kind": next((name for name in _KINDS if _KINDS[name] == kind), "text"),
            "amount": next((name for name in _AMOUNTS if _AMOUNTS[name] == field.get("type")), "one value"),
            "required": is_required(field),
            "choices": ", ".join(each["name"] for each in item.get("enumValues", [])),
            "description": notes.get("description"),
            "deprecated": notes.get("deprecated"),
            "fields": rows_of(item),
        }
        rows.append({key: value for key, value in row.items() if value})
    return rows


def record_from(rows: list[Row], earlier: Shape) -> Shape:
    """What the rows cannot say, such as a typeRef, stays as `earlier` has it."""
    known = {each.get("name"): each for each in earlier.get("recordFields", [])}
    return earlier | {
        "type": "record",
        "recordFields": [_field_from(row, known.get(row["name"], {})) for row in rows],
    }


def _field_from(row: Row, earlier: Shape) -> Shape:
    kind, amount = _KINDS[row.get("kind", "text")], _AMOUNTS[row.get("amount", "one value")]
    was = _item_of(earlier)
    item: Shape = {
        key: was[key]
        for key in ("name", "typeId", "typeRef", "annotations")
        if key in was and (amount == "") == (was is earlier)
    }
    item["type"] = "string" if kind in STRING_TYPES else kind
    item["annotations"] = item.get("annotations", {}) | {"stringType": kind if kind in STRING_TYPES else None}
    if kind == "record":
        item["recordFields"] = record_from(row.get("fields", []), was)["recordFields"]
    elif kind == "enum":
        choices = {each["name"]: each for each in was.get("enumValues", [])}
        typed = row.get("choices", "")
        names = (
            list(choices)
            if typed == ", ".join(choices)
            else filter(None, map(str.strip, re.split(r"[,\n]", typed)))
        )
        item["enumValues"] = [choices.get(name, {"name": name}) for name in names]
    field: Shape = (
        {
            "type": amount,
            f"{amount}Items": item,
            "annotations": earlier.get("annotations", {}) if was is not earlier else {},
        }
        if amount
        else item
    )
    notes = {
        "displayName": row.get("label"),
        "description": row.get("description"),
        "deprecated": row.get("deprecated"),
    }
    return field | {
        "name": row["name"],
        "constraints": {"required": row.get("required", False)},
        "annotations": field["annotations"] | notes,
    }
