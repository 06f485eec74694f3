"""A form generated from a template. It holds text only: catalog_app.aspects.values does the checking.

An input's name is its path, with slashes between the steps. A row of a list or a map is a number.
"""

from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from catalog_app.aspects.fields import as_text, choices_of, label_of
from catalog_app.aspects.merge import Data, is_blank
from catalog_app.aspects.values import DEEPEST_VALUE, MOST_ITEMS, Shape, Shapes, is_required

_LONG_TEXTS = ("richText", "markdown")
_PLACEHOLDERS = {
    "datetime": "2026-03-01 or 2026-03-01T09:30:00Z",
    "int": "A whole number",
    "double": "A number",
}


@dataclass
class Input:
    """A field with one value, or a group of inputs."""

    name: str
    label: str
    kind: str  # text, long, choice, record, array, map, or closed for a record that is not filled in
    required: bool = False
    hint: str = ""
    error: str = ""
    value: str = ""
    placeholder: str = ""
    choices: list[str] = field(default_factory=list)
    children: list["Input"] = field(default_factory=list)
    # In a map's row.
    key: "Input | None" = None
    takes_focus: bool = False


class Pairs(list[tuple[str, Any]]):
    """A map as it was typed, in which a key may be blank or come twice."""


class GeneratedForm:
    def __init__(
        self, template: Shape, initial: Data, posted: QueryDict | None = None, prefix: str = "f"
    ) -> None:
        self._shapes, self._prefix, self._posted = Shapes(template), prefix, posted
        self._added = posted.get("add_row", "") if posted else ""
        self._removed = posted.get("remove_row", "") if posted else ""
        self._groups = {name[:at] for name in posted or () for at, letter in enumerate(name) if letter == "/"}
        self._typed = initial if posted is None else self._read(self._shapes.root, prefix, initial) or {}
        self.problems: dict[str, str] = {}

    @property
    def is_being_reshaped(self) -> bool:
        """A row was added or removed, and the form is to be shown again."""
        return bool(self._added or self._removed)

    def data(self) -> Data:
        return self._as_data(self._typed, [])

    def _as_data(self, typed: Any, path: list[str]) -> Any:
        if isinstance(typed, Pairs):
            pairs = [(key, value) for key, value in typed if key or not is_blank(value)]
            for at, (key, _) in enumerate(pairs):
                if key in dict(pairs[:at]):
                    self.problems[".".join([*path, key])] = "This key comes twice."
            typed = dict(pairs)
        if isinstance(typed, dict):
            return {name: self._as_data(value, [*path, name]) for name, value in typed.items()}
        if isinstance(typed, list):
            return [self._as_data(item, [*path, str(at)]) for at, item in enumerate(typed)]
        return typed

    def _read(self, member: Shape, name: str, initial: Any) -> Any:
        shape, posted = self._shapes.of(member), self._posted or QueryDict()
        kind = shape.get("type")
        if kind not in ("record", "array", "map"):
            return posted.get(name, "").replace("\r\n", "\n")
        if (name not in self._groups and name != self._added) or name.count("/") > 2 * DEEPEST_VALUE:
            return None
        if kind == "record":
            # What the template does not know has no input, and stays.
            known = initial if isinstance(initial, dict) else {}
            members = self._shapes.members(shape).items()
            return known | {key: self._read(each, f"{name}/{key}", known.get(key)) for key, each in members}
        count = posted.get(f"{name}/rows", "")
        rows = range(min(int(count), MOST_ITEMS + 1) if count.isdecimal() and len(count) < 6 else 0)
        kept = [at for at in rows if f"{name}/{at}" != self._removed]
        new = {} if self._shapes.of(shape.get(f"{kind}Items", {})).get("type") == "record" else ""
        if kind == "array":
            before = (
                dict(enumerate(initial)) if isinstance(initial, list) and len(initial) == len(rows) else {}
            )
            items = [self._read(shape.get("arrayItems", {}), f"{name}/{at}", before.get(at)) for at in kept]
            return items + ([new] if name == self._added else [])
        pairs = [
            (
                posted.get(f"{name}/{at}-key", "").strip(),
                self._read(shape.get("mapItems", {}), f"{name}/{at}", None),
            )
            for at in kept
        ]
        return Pairs(pairs + ([("", new)] if name == self._added else []))

    def inputs(self) -> list[Input]:
        self._unplaced = dict(self.problems)
        return self._input(self._shapes.root, self._prefix, self._typed or {}, [], "").children

    def other_problems(self) -> list[str]:
        """Returns the problems that belong to no input. Call `inputs` first."""
        return [f"{path}: {cause}" for path, cause in self._unplaced.items()]

    def _input(self, member: Shape, name: str, typed: Any, path: list[str], label: str) -> Input:
        shape, notes = self._shapes.of(member), member.get("annotations", {})
        kind = shape.get("type", "string")
        made = Input(name, label, kind, is_required(member), notes.get("description", ""))
        made.error = self._unplaced.pop(".".join(path), "")
        if kind == "record" and member.get("typeRef") and not isinstance(typed, dict):
            # It may hold itself, so it opens only on request.
            made.kind = "closed"
        elif kind == "record":
            values = typed if isinstance(typed, dict) else {}
            members = sorted(self._shapes.members(shape).items(), key=lambda each: _display_order(each[1]))
            made.children = [
                self._input(each, f"{name}/{key}", values.get(key), [*path, key], label_of(each))
                for key, each in members
                if not (each.get("annotations", {}).get("deprecated") and is_blank(values.get(key)))
            ]
        elif kind in ("array", "map"):
            made.children = self._rows(shape, name, typed, path, label)
        else:
            made.value, made.placeholder = as_text(typed), _PLACEHOLDERS.get(kind, "")
            if kind in ("enum", "bool"):
                allowed = choices_of(shape) if kind == "enum" else ("true", "false")
                made.kind, made.choices = "choice", list(dict.fromkeys(["", *allowed, made.value]))
            else:
                is_long = notes.get("stringType") in _LONG_TEXTS or "\n" in made.value
                made.kind, made.choices = "long" if is_long else "text", notes.get("stringValues", [])
        return made

    def _rows(self, shape: Shape, name: str, typed: Any, path: list[str], label: str) -> list[Input]:
        is_map = shape["type"] == "map"
        item = shape.get("mapItems" if is_map else "arrayItems", {})
        if is_map:
            pairs = (
                list(typed.items())
                if isinstance(typed, dict)
                else list(typed)
                if isinstance(typed, Pairs)
                else []
            )
        else:
            pairs = [(str(at), value) for at, value in enumerate(typed if isinstance(typed, list) else [])]
        rows = []
        for at, (key, value) in enumerate(pairs):
            rows.append(
                self._input(
                    item,
                    f"{name}/{at}",
                    value or ({} if item.get("typeRef") else value),
                    [*path, key],
                    f"{label} {at + 1}",
                )
            )
            rows[-1].key = (
                Input(f"{name}/{at}-key", f"Key of {label} {at + 1}", "text", value=key, placeholder="Key")
                if is_map
                else None
            )
        if rows and name == self._added:
            first = rows[-1].key or rows[-1]
            while first.children:
                first = first.children[0]
            first.takes_focus = True
        return rows


def _display_order(member: Shape) -> int:
    return member.get("annotations", {}).get("displayOrder") or 2**31
