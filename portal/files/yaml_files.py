"""YAML as people mean it: `no`, `007` and `1.10` stay as typed, and every mapping knows its lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from portal.errors import PortalError
from portal.files.text import decoded

LARGEST_FILE = 20_000_000
DEEPEST_NESTING = 40
_MOST_VALUES = 2_000_000
_NULLS = ("", "~", "null", "Null", "NULL")
# JSON writes an emoji as two escapes, which YAML does not take.
_ESCAPES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.I)
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BASE_DUMPER: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Unquoted(str):
    """A value without quotation marks. Where nothing says what type it has, its look does."""

    def guessed(self) -> Any:
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d{1,2})?", self):
            return int(self) if self.lstrip("-").isdigit() else float(self)
        return str(self)


class LocatedError(PortalError):
    """An error whose message starts with the file and the line."""


class Located(dict[str, Any]):
    def __init__(self, file: str, line: int) -> None:
        super().__init__()
        self.file, self.line = file, line
        self.lines: dict[str, int] = {}

    def error(self, cause: str, key: str = "") -> LocatedError:
        return LocatedError(f"{self.file}, line {self.lines.get(key, self.line)}: {cause}")


class _Builder:
    """Builds from the parser's events, so that depth and size are bounded before anything recurses."""

    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self._file, self._events = file, events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _error(self, event: Any, cause: str) -> LocatedError:
        return LocatedError(f"{self._file}, line {event.start_mark.line + 1}: {cause}")

    def _value(self, event: Any, depth: int) -> Any:
        before = self._values
        self._values += 1
        if depth > DEEPEST_NESTING or self._values > _MOST_VALUES:
            raise self._error(
                event, f"It is nested over {DEEPEST_NESTING} deep, or has over {_MOST_VALUES:,} values."
            )
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"No anchor is called {event.anchor}.")
            value, size = self._anchors[event.anchor]
            self._values += size
            return value
        if isinstance(event, yaml.ScalarEvent):
            if re.search("[\x00\ud800-\udfff]", event.value):
                raise self._error(event, "It holds a character that cannot be stored.")
            value = event.value if event.style else None if event.value in _NULLS else Unquoted(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth + 1) for each in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, start: Any, depth: int) -> Located:
        mapping = Located(self._file, start.start_mark.line + 1)
        for event in self._until(yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent) or "\x00" in event.value:
                raise self._error(event, "A key must be plain text.")
            key, value = event.value, self._value(next(self._events), depth + 1)
            if key == "<<" and not event.style:
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._error(event, "<< takes mappings.")
                    mapping.update({name: merged[name] for name in merged if name not in mapping})
            elif key in mapping.lines:
                raise self._error(event, f"{key} is given twice, first on line {mapping.lines[key]}.")
            else:
                mapping[key], mapping.lines[key] = value, line
        return mapping


def read_documents(path: Path, shown_as: str, encoding: str | None = None) -> list[Located]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise PortalError(f"It is over {LARGEST_FILE // 1_000_000} MB.")
        content = path.read_bytes()
    except (OSError, PortalError) as error:
        raise PortalError(
            f"{shown_as}: {getattr(error, 'strerror', None) or getattr(error, 'message', error)}"
        ) from error
    return documents_in(decoded(content, encoding, shown_as), shown_as)


def documents_in(text: str, shown_as: str) -> list[Located]:
    if text.lstrip().startswith("{"):
        text = _ESCAPES.sub(lambda escape: json.loads(f'"{escape[0]}"') if escape[1] else escape[0], text)
    try:
        documents = [
            each for each in _Builder(shown_as, yaml.parse(text, _LOADER)).documents() if each is not None
        ]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        if "".join(text.split("\n")[line - 1 : line]).lstrip(" ").startswith("\t"):
            cause = "it is indented with a tab, and YAML takes only spaces"
        elif "\xa0" in "".join(text.split("\n")[max(0, line - 2) : line]):
            cause = "this line or the one before has a no-break space"
        raise PortalError(f"{shown_as}, line {line}: This is not YAML: {cause}.") from error
    if not all(isinstance(each, Located) for each in documents):
        raise PortalError(f"{shown_as}: A document must be a mapping, with keys such as `kind` or `rules`.")
    return documents


class _Dumper(_BASE_DUMPER):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    looks_typed = text in _NULLS or Unquoted(text).guessed() != text
    style = "|" if "\n" in text else "'" if looks_typed else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def as_yaml(document: dict[str, Any] | list[Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def plain(value: Any) -> Any:
    """Guesses the types in a value for which nothing declares them."""
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.guessed() if isinstance(value, Unquoted) else value
