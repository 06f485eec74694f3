"""Reads other tools' JSON. A value of the wrong type is an error that names its place."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
import orjson

from portal.errors import PortalError
from portal.files.text import in_utf8

_WORDS: dict[type, str] = {str: "text", dict: "an object", list: "a list", bool: "true or false"}
_Unparsed = dict[str, msgspec.Raw]


def unpacked(content: bytes, most: int, what: str, encoding: str | None = None) -> bytes:
    """Unzips JSON text and gives it in UTF-8."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most + 1)
        except (zlib.error, gzip.BadGzipFile) as error:
            raise PortalError(f"{what} is a damaged gzip file.") from error
        except EOFError as error:
            raise PortalError(f"{what} is a gzip file that is cut short.") from error
    if len(content) > most:
        raise PortalError(f"{what} is over {most // 1_000_000} MB.")
    return in_utf8(content, encoding, what)


def parsed(content: bytes | memoryview, what: str) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise PortalError(f"{what} is not JSON: {error}.") from error


def parsed_lazily(content: bytes, what: str, large: Iterable[str]) -> "Fields":
    """Reads a large object. Its parts, and the members of those in `large`, are parsed when they are used."""
    try:
        parts: dict[str, Any] = msgspec.json.decode(content, type=_Unparsed)
        for key in large:
            if key in parts and memoryview(parts[key])[:1] == b"{":
                parts[key] = msgspec.json.decode(parts[key], type=_Unparsed)
    except msgspec.ValidationError as error:
        raise PortalError(f"{what} must be an object.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise PortalError(f"{what} is not JSON: {str(error).removeprefix('JSON is malformed: ')}.") from error
    return Fields(parts, what)


class Fields:
    """An object, which knows where it is. Null means absent."""

    __slots__ = ("path", "values")

    def __init__(self, values: Any, path: str = "") -> None:
        if not isinstance(values, dict):
            raise PortalError(f"{path or 'The document'} must be an object.")
        self.values: dict[str, Any] = values
        self.path = path

    def __bool__(self) -> bool:
        return bool(self.values)

    def _place(self, key: str) -> str:
        return f"{self.path}.{key[:200]}".lstrip(".")

    def count(self, key: str) -> int | None:
        """Returns None for anything but a count, since tools write -1 and the like for none."""
        value = self.values.get(key)
        return value if type(value) is int and 0 <= value < 2**62 else None

    def error(self, key: str, problem: str) -> PortalError:
        return PortalError(f"{self._place(key)} {problem}.")

    def get(self, key: str, kind: type, *, needed: bool = False) -> Any:
        if type(value := self.values.get(key)) is msgspec.Raw:
            value = parsed(memoryview(value), self._place(key))
        if needed and (value is None or value == ""):
            raise self.error(key, "is missing")
        if value is not None and not isinstance(value, kind):
            raise self.error(key, f"must be {_WORDS[kind]}")
        return kind() if value is None else value

    def text(self, key: str, *, needed: bool = False, most: int = 2000) -> str:
        if len(value := self.get(key, str, needed=needed)) > most:
            raise self.error(key, f"has over {most:,} characters")
        return storable(value)

    def prose(self, key: str) -> str:
        return storable(self.get(key, str))

    def texts(self, key: str) -> list[str]:
        """Reads a list of texts, or one text alone."""
        value = self.values.get(key)
        listed = [value] if isinstance(value, str) else self.get(key, list)
        return [storable(each) for each in listed if isinstance(each, str) and each]

    def time(self, key: str, *, needed: bool = False) -> datetime | None:
        """UTC unless it has an offset."""
        if not (text := self.text(key, needed=needed, most=100).strip()):
            return None
        try:
            moment = datetime.fromisoformat(text.upper())
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            moment = None
        if moment is None or not 1900 < moment.year < 9000:
            raise self.error(key, f"is {text!r}, and not a time such as 2026-03-01T09:30:00Z")
        return moment

    def object(self, key: str, *, needed: bool = False) -> "Fields":
        return Fields(self.get(key, dict, needed=needed), self._place(key))

    def objects(self, key: str) -> list["Fields"]:
        return [
            Fields(each, f"{self._place(key)}[{place}]") for place, each in enumerate(self.get(key, list))
        ]

    def members(self) -> Iterator[tuple[str, "Fields"]]:
        return ((storable(key), self.object(key)) for key in self.values)


def typed(argument: str) -> str:
    """A command's argument, or a file's name, which may be in another encoding."""
    return argument.encode(errors="replace").decode()


def storable(text: str) -> str:
    return text.replace("\x00", "\N{REPLACEMENT CHARACTER}")
