"""Checks the template of an aspect type, and numbers its fields."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from catalog_app.aspects.values import Shape

_TYPES = ("string", "int", "double", "bool", "datetime", "enum", "record", "array", "map")
STRING_TYPES = ("richText", "markdown", "url", "resource")
DEEPEST_TEMPLATE = 8
MOST_FIELDS = 500
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,99}")
_KEYS = ["name", "type", "index", "typeId", "typeRef", "constraints", "annotations"]
_KEYS += ["recordFields", "enumValues", "arrayItems", "mapItems"]
_NOTES = ("displayName", "description", "deprecated", "displayOrder", "stringType", "stringValues")


class BadTemplate(ValueError):
    pass


def checked_template(template: Any, earlier: Shape | None = None) -> Shape:
    """Checks a template, and returns it in Dataplex's form.

    Fields keep the index that they have in `earlier`. Raises BadTemplate.
    """
    if not isinstance(template, dict):
        raise BadTemplate("A template is a record with recordFields.")
    root = _field({"name": "template", "type": "record", **template}, earlier or {}, [])
    if root["type"] != "record":
        raise BadTemplate("A template is a record with recordFields.")
    fields = dict(_all_fields(root, ""))
    if len(fields) > MOST_FIELDS:
        raise BadTemplate(f"A type has at most {MOST_FIELDS} fields.")
    named = {each.get("typeId") for each in fields.values()}
    for path, each in fields.items():
        if each.get("typeRef") and each["typeRef"] not in named:
            raise BadTemplate(f"{path}: No record has the typeId {each['typeRef']}.")
    return root


def _mapping(value: Any, known: tuple[str, ...] | list[str], where: str) -> dict[str, Any]:
    """Returns the mapping with its keys in camelCase and without nulls."""
    if not isinstance(value, dict):
        raise BadTemplate(f"{where}: Give a mapping of {', '.join(known)}.")
    result = {
        re.sub(r"_([a-z])", lambda m: m[1].upper(), key): each
        for key, each in value.items()
        if each is not None
    }
    for key in result.keys() - {*known}:
        close = difflib.get_close_matches(key, known, 1)
        raise BadTemplate(f"{where}: {key} is not known." + (f" Did you mean {close[0]}?" if close else ""))
    return result


def _text(value: Any, where: str) -> str:
    if isinstance(value, list | dict) or "\x00" in str(value) or len(str(value)) > 2000:
        raise BadTemplate(f"{where}: Give text of at most 2,000 characters.")
    return "".join(str(value))


def _whole(value: Any, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(value)):
        raise BadTemplate(f"{where}: {str(value)[:50]} is not a whole number.")
    return int(str(value))


def _list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list) or len(value) > MOST_FIELDS:
        raise BadTemplate(f"{where}: Give a list of at most {MOST_FIELDS}.")
    return value


def _field(given: Any, earlier: Shape, path: list[str]) -> Shape:
    where = ".".join(path) or "template"
    given = _mapping(given, _KEYS, where)
    if len(path) > DEEPEST_TEMPLATE:
        raise BadTemplate(f"{where}: Fields are nested at most {DEEPEST_TEMPLATE} deep.")
    kind = _text(given.get("type") or ("record" if given.get("typeRef") else ""), where)
    if kind not in _TYPES:
        raise BadTemplate(f"{where}: The type is {kind or 'missing'}. There are: {', '.join(_TYPES)}.")
    field: Shape = {
        key: _text(given[key], where) for key in ("name", "typeId", "typeRef") if given.get(key)
    } | {"type": kind}
    if "index" in given:
        field["index"] = _whole(given["index"], where)
    required = str(
        _mapping(given.get("constraints", {}), ["required"], where).get("required", "false")
    ).lower()
    if required not in ("true", "false"):
        raise BadTemplate(f"{where}: required is true or false.")
    if required == "true":
        field["constraints"] = {"required": True}
    if notes := _notes(given.get("annotations", {}), where):
        field["annotations"] = notes
    for key, owner in (
        ("recordFields", "record"),
        ("enumValues", "enum"),
        ("arrayItems", "array"),
        ("mapItems", "map"),
    ):
        if given.get(key) and kind != owner:
            raise BadTemplate(f"{where}: Only a field of the type {owner} has {key}.")
    if kind == "record" and given.get("recordFields"):
        field["recordFields"] = _members(
            _list(given["recordFields"], where), earlier.get("recordFields", []), path
        )
    elif kind == "enum":
        field["enumValues"] = _choices(
            _list(given.get("enumValues", []), where), earlier.get("enumValues", []), where
        )
    elif kind in ("array", "map"):
        item = _field(given.get(f"{kind}Items") or {}, earlier.get(f"{kind}Items", {}), [*path, "items"])
        if item["type"] in ("array", "map"):
            raise BadTemplate(f"{where}: Its items are plain values or records.")
        field[f"{kind}Items"] = {"name": "item"} | item
    return field


def _notes(given: Any, where: str) -> dict[str, Any]:
    notes: dict[str, Any] = {}
    for key, value in _mapping(given, _NOTES, where).items():
        if key == "stringValues":
            notes[key] = [_text(each, where) for each in _list(value, where)]
        else:
            notes[key] = _whole(value, where) if key == "displayOrder" else _text(value, where)
    return {key: value for key, value in notes.items() if value}


def _members(given: list[Any], earlier: list[Shape], path: list[str]) -> list[Shape]:
    known, members = {each.get("name"): each for each in earlier}, []
    for number, each in enumerate(given, 1):
        name = str(each.get("name") or "") if isinstance(each, dict) else ""
        if not _NAME.fullmatch(name):
            where = f"Field {number}" + (f" of {'.'.join(path)}" if path else "")
            raise BadTemplate(f"{where}: A name starts with a letter, and has only letters, digits, _ and -.")
        members.append(_field(each, known.get(name, {}), [*path, name]))
    return _numbered(members, earlier, ".".join(path) or "template")


def _choices(given: list[Any], earlier: list[Shape], where: str) -> list[Shape]:
    if not given:
        raise BadTemplate(f"{where}: An enum needs its values.")
    choices = []
    for each in given:
        choice = _mapping(
            each if isinstance(each, dict) else {"name": each}, ["name", "index", "deprecated"], where
        )
        choices.append(
            {
                key: _whole(value, where) if key == "index" else _text(value, where)
                for key, value in choice.items()
                if value != ""
            }
        )
        if not choices[-1].get("name"):
            raise BadTemplate(f"{where}: A value needs a name.")
    return _numbered(choices, earlier, where)


def _numbered(items: list[Shape], earlier: list[Shape], where: str) -> list[Shape]:
    """An index never changes, and is never used again."""
    names = [each["name"] for each in items]
    if twice := [name for at, name in enumerate(names) if name in names[:at]]:
        raise BadTemplate(f"{where}: {twice[0]} comes twice.")
    fixed = {each.get("name"): each["index"] for each in earlier if each.get("index")}
    taken = set(fixed.values())
    for each in items:
        if each["name"] not in fixed and (not each.get("index") or each["index"] in taken):
            each["index"] = max([0, *taken, *(other.get("index", 0) for other in items)]) + 1
        each["index"] = fixed.get(each["name"], each.get("index"))
        taken.add(each["index"])
    return items


def _all_fields(field: Shape, path: str) -> Iterator[tuple[str, Shape]]:
    yield path or "template", field
    for member in field.get("recordFields", []):
        yield from _all_fields(member, f"{path}.{member.get('name')}".lstrip("."))
    for item in filter(None, [field.get("arrayItems"), field.get("mapItems")]):
        yield from _all_fields(item, f"{path}.items")


def check_keeps_data(earlier: Shape, template: Shape) -> None:
    """Refuses a change to a type in use that would make stored aspects invalid."""
    now = dict(_all_fields(template, ""))
    for path, was in _all_fields(earlier | {"type": "record"}, ""):
        if path not in now or now[path]["type"] != was.get("type", "record"):
            raise BadTemplate(
                f"{path}: The type is in use, so this field stays as it is. It can be deprecated."
            )
        if gone := {each["name"] for each in was.get("enumValues", [])} - {
            each["name"] for each in now[path].get("enumValues", [])
        }:
            raise BadTemplate(f"{path}: The type is in use, so the value {min(gone)} stays.")
