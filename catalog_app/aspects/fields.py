"""The fields of an aspect type's template, and values that fit them."""

import functools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

LONGEST_TEXT = 1000
_PRIMITIVES = ("string", "int", "double", "bool", "datetime", "enum")
_MOST_INFERRED_FIELDS = 200
_DEEPEST_RECORD = 8
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    type: str
    is_list: bool = False
    required: bool = False
    choices: tuple[str, ...] = ()
    description: str = ""

    @property
    def takes_text(self) -> bool:
        return self.type in _PRIMITIVES


def label_of(field: dict[str, Any]) -> str:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_-]+", " ", field.get("name", "")).strip()
    return field.get("annotations", {}).get("displayName") or name.capitalize()


def fields_of(template: dict[str, Any]) -> dict[str, Field]:
    """Returns every field by its dotted name, including those of nested records."""
    return dict(_fields_in(orjson.dumps(template)))


@functools.lru_cache(maxsize=200)
def _fields_in(template: bytes) -> dict[str, Field]:
    return {field.name: field for field in _walk(orjson.loads(template), "", True, {})}


def _walk(record: dict[str, Any], prefix: str, required: bool, named: dict[str, Any]) -> Iterator[Field]:
    for field in record.get("recordFields", []):
        if field.get("typeId"):
            named[field["typeId"]] = field
        name = prefix + field.get("name", "")
        needed = required and bool(field.get("constraints", {}).get("required"))
        shape = named.get(field.get("typeRef"), field)
        if shape.get("type") == "record" and name.count(".") < _DEEPEST_RECORD:
            # A record that refers to itself is opened once.
            inner = {key: value for key, value in named.items() if value is not shape}
            yield from _walk(shape, f"{name}.", needed, inner)
            continue
        item = shape.get("arrayItems", shape)
        yield Field(
            name=name,
            label=label_of(field),
            type="record" if item.get("typeRef") else item.get("type", "string"),
            is_list=shape.get("type") == "array",
            required=needed,
            choices=choices_of(item),
            description=field.get("annotations", {}).get("description", ""),
        )


def choices_of(field: dict[str, Any]) -> tuple[str, ...]:
    return tuple(each["name"] for each in field.get("enumValues", []) if not each.get("deprecated"))


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        return "; ".join(f"{name}: {as_text(member)}" for name, member in value.items())
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def fitted(field: Field, value: Any) -> Any:
    """Returns the value to store for what a person typed or a program sent.

    Raises ValueError with the cause.
    """
    if not field.takes_text:
        raise ValueError(f"A {field.type} field cannot be edited here.")
    if not field.is_list:
        return fitted_item(field, value)
    items = value if isinstance(value, list) else re.split(r"[,\n]", as_text(value))
    if len(items) > 100:
        raise ValueError("Give at most 100 values.")
    return [fit for item in items if (fit := fitted_item(field, item)) is not None] or None


def fitted_item(field: Field, value: Any, longest: int = LONGEST_TEXT) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("Give one value.")
    text = as_text(value).strip()
    if not text:
        return None
    if len(text) > longest or "\x00" in text:
        raise ValueError(f"Give at most {longest:,} characters, and no NUL.")
    if field.type == "enum":
        spelt = {choice.lower(): choice for choice in field.choices} | {
            choice: choice for choice in field.choices
        }
        if choice := spelt.get(text) or spelt.get(text.lower()):
            return choice
        raise ValueError(f"{text!r} is not one of {', '.join(field.choices)}.")
    if field.type == "bool":
        if text.lower() not in _TRUTH:
            raise ValueError(f"{text!r} is not true or false.")
        return _TRUTH[text.lower()]
    if field.type in ("int", "double"):
        return _number(text, whole=field.type == "int")
    return _moment(text) if field.type == "datetime" else text


def _number(text: str, *, whole: bool) -> int | float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    # Aspect numbers travel as doubles, which are exact up to here.
    exact = number.is_integer() and abs(number) < 2**53
    if not math.isfinite(number) or (whole and not exact):
        raise ValueError(f"{text!r} is not a {'whole ' if whole else ''}number.")
    return int(number) if exact else number


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date such as 2026-03-01 or 2026-03-01T09:30:00Z.") from None
    return moment.replace(tzinfo=None).isoformat() + "Z"


def widen_template(record: dict[str, Any], data: dict[str, Any]) -> bool:
    """Add the fields that this data shows to an inferred template. True if there were any."""
    record.setdefault("type", "record")
    fields = record.setdefault("recordFields", [])
    known = {field["name"]: field for field in fields}
    widened = False
    for name, value in data.items():
        if value is None or "." in name:
            continue
        if name not in known and len(fields) < _MOST_INFERRED_FIELDS:
            known[name] = {"name": name, "index": len(fields) + 1, **_shape_of(value)}
            fields.append(known[name])
            widened = True
        if isinstance(value, dict) and known.get(name, {}).get("type") == "record":
            widened |= widen_template(known[name], value)
    return widened


def _shape_of(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"type": "array", "arrayItems": _shape_of(value[0] if value else "")}
    types = {bool: "bool", int: "double", float: "double", dict: "record"}
    return {"type": types.get(type(value), "string")}
