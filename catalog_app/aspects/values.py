"""Checks an aspect's data against its type's template: the one check for pages, the API, files and bulk."""

import difflib
import json
import re
from collections.abc import Callable
from typing import Any

from catalog_app.aspects.fields import Field, as_text, choices_of, fitted_item
from catalog_app.aspects.merge import Data, is_blank

Shape = dict[str, Any]
LARGEST_ASPECT = 120_000
DEEPEST_VALUE = 24
MOST_ITEMS = 1000


class Shapes:
    """A template, with the records that it reuses by typeRef."""

    def __init__(self, template: Shape) -> None:
        self.root: Shape = template | {"type": "record"}
        self._named: dict[str, Shape] = {}
        waiting = [self.root]
        while waiting:
            field = waiting.pop()
            if field.get("typeId"):
                self._named[field["typeId"]] = field
            waiting += [
                *field.get("recordFields", []),
                *filter(None, [field.get("arrayItems"), field.get("mapItems")]),
            ]

    def of(self, field: Shape) -> Shape:
        return self._named.get(field.get("typeRef", ""), field)

    def members(self, field: Shape) -> dict[str, Shape]:
        return {member.get("name", ""): member for member in self.of(field).get("recordFields", [])}


def is_required(field: Shape) -> bool:
    return bool(field.get("constraints", {}).get("required"))


class Checker:
    """`problems` goes by dotted path, with a list's items counted from 0.

    A value that is the same as the current one passes, even if the type no longer allows it. `loosely`
    gives the value of a field that the template lacks; without it, such a field is a problem.
    """

    def __init__(self, template: Shape, *, loosely: Callable[[Any], Any] | None = None) -> None:
        self._shapes, self._loosely = Shapes(template), loosely
        self.problems: dict[str, str] = {}

    def fitted(self, data: Any, current: Data) -> Data:
        return self._record(self._shapes.root, data, current, []) or {}

    def _refuse(self, path: list[str], cause: str) -> None:
        self.problems.setdefault(".".join(path) or "data", cause)

    def _value(self, field: Shape, value: Any, current: Any, path: list[str]) -> Any:
        if is_blank(value) or (isinstance(value, str) and not value.strip()):
            return current if is_blank(current) else None
        if len(path) > DEEPEST_VALUE:
            return self._refuse(path, f"A value is nested at most {DEEPEST_VALUE} deep.")
        shape = self._shapes.of(field)
        kind = shape.get("type", "string")
        if kind in ("record", "array", "map"):
            walk = {"record": self._record, "array": self._array, "map": self._map}[kind]
            return walk(shape, value, current, path)
        if not isinstance(value, list | dict) and _lines(as_text(value)) == _lines(as_text(current)):
            return current
        try:
            return fitted_item(Field("", "", kind, choices=choices_of(shape)), value, LARGEST_ASPECT)
        except ValueError as error:
            return self._refuse(path, str(error))

    def _opened(self, value: Any, kind: type, path: list[str]) -> Any:
        """A cell of a spreadsheet holds JSON, or for a list of plain values, those with commas between."""
        if isinstance(value, str) and path:
            try:
                is_json = kind is dict or value.lstrip().startswith("[")
                value = json.loads(value, parse_constant=str) if is_json else re.split(r"[,\n]", value)
                json.dumps(value, ensure_ascii=False).encode()
            except (ValueError, RecursionError):
                value = None
        if not isinstance(value, kind):
            return self._refuse(
                path, "Give a list." if kind is list else 'Give names and values, as in {"name": 1}.'
            )
        if isinstance(value, list | dict) and len(value) > MOST_ITEMS:
            return self._refuse(path, f"Give at most {MOST_ITEMS:,} values.")
        return value

    def _record(self, shape: Shape, value: Any, current: Any, path: list[str]) -> Data | None:
        if (given := self._opened(value, dict, path)) is None:
            return None
        members, current = self._shapes.members(shape), current if isinstance(current, dict) else {}
        known_problems, record = len(self.problems), {}
        for name, member in given.items():
            if name in members:
                record[name] = self._value(members[name], member, current.get(name), [*path, name])
            elif member is None or member == current.get(name):
                record[name] = member
            elif self._loosely and re.fullmatch(r"[\w-]+", name) and "\\u0000" not in json.dumps(member):
                record[name] = self._loosely(member)
            else:
                close = difflib.get_close_matches(name, members, 1)
                hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(members) or 'none'}."
                self._refuse([*path, name], f"The type has no such field. {hint}")
        record = {name: member for name, member in record.items() if member is not None}
        # A record that is left out needs none of its members.
        if record or not path or len(self.problems) > known_problems:
            for name, member in members.items():
                if is_required(member) and is_blank(record.get(name)):
                    self._refuse([*path, name], "This field is required.")
        return record or None

    def _array(self, shape: Shape, value: Any, current: Any, path: list[str]) -> list[Any] | None:
        before = current if isinstance(current, list) else []
        items = [
            self._value(
                shape.get("arrayItems", {}), item, before[at] if at < len(before) else None, [*path, str(at)]
            )
            for at, item in enumerate(self._opened(value, list, path) or [])
        ]
        return [item for item in items if item is not None] or None

    def _map(self, shape: Shape, value: Any, current: Any, path: list[str]) -> Data | None:
        before, items = current if isinstance(current, dict) else {}, {}
        for key, item in (self._opened(value, dict, path) or {}).items():
            if not key.strip() or "\x00" in key:
                self._refuse([*path, key], "Give this value a key.")
            items[key] = self._value(shape.get("mapItems", {}), item, before.get(key), [*path, key])
        return {key: item for key, item in items.items() if item is not None} or None


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def changes_between(template: Shape, before: Data, after: Data) -> Data:
    """Returns the new values by dotted name. A list or a map changes as a whole."""
    shapes = Shapes(template)

    def walk(field: Shape, old: Data, new: Data, prefix: str) -> Data:
        changes: Data = {}
        members = shapes.members(field)
        for name in [*new, *(name for name in old if name not in new)]:
            was, now = old.get(name), new.get(name)
            is_record = shapes.of(members.get(name, {})).get("type") == "record"
            if is_record and all(
                isinstance(each or {}, dict) and "." not in "".join(each or {}) for each in (was, now)
            ):
                changes |= walk(members[name], was or {}, now or {}, f"{prefix}{name}.")
            elif was != now:
                changes[prefix + name] = now
        return changes

    return walk(shapes.root, before, after, "")
