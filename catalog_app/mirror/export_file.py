"""Reads Dataplex export files, also after an editor, a shell or a download has been at them."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson

from catalog_app.mirror.snapshots import BadEntry, Snapshot, read_snapshot
from portal.errors import PortalError
from portal.files.text import UTF8, as_text, encoding_fault, encoding_of

# Twice the largest entry that Dataplex holds.
LONGEST_LINE = 10_000_000
# An indented document or an array is parsed in one piece.
LARGEST_DOCUMENT = 20_000_000
_SUFFIXES = (".jsonl", ".json", ".ndjson")


class NotJson(BadEntry):
    pass


class Record(NamedTuple):
    number: int
    place: str
    result: Snapshot | BadEntry
    size: int


def export_files(path: Path) -> list[Path]:
    try:
        if path.is_file():
            return [path]
        if not path.is_dir():
            cause = "is not a regular file or a folder" if path.exists() else "does not exist"
            raise PortalError(f"{path} {cause}.")
        files = sorted(
            file
            for file in path.rglob("*")
            if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
            and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
            and file.is_file()
        )
    except OSError as error:
        raise PortalError(f"{path} cannot be read: {error.strerror}.") from error
    if not files:
        raise PortalError(f"{path} holds no {', '.join(_SUFFIXES)} file.")
    return files


class ExportFile:
    def __init__(self, path: Path, encoding: str = UTF8) -> None:
        self.path, self._encoding = path, encoding
        self.bytes_read = 0

    def records(self, after: int = 0) -> Iterator[Record]:
        """Raises PortalError where the file as a whole stops being readable."""
        try:
            with self.path.open("rb") as raw:
                yield from self._records_in(raw, after)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise PortalError(f"the compressed file is damaged or cut short ({error})") from error
        except OSError as error:
            raise PortalError(f"it cannot be read: {error.strerror}") from error

    def _records_in(self, raw: io.BufferedReader, after: int) -> Iterator[Record]:
        stream = _unpacked(raw)
        text = as_text(stream, encoding := encoding_of(stream.peek(4), self._encoding))
        try:
            for record in _read(text, after):
                self.bytes_read = raw.tell()
                yield record
        except UnicodeError:
            stream.seek(0)
            cause = encoding_fault(stream, encoding)
            raise PortalError(
                f"it {cause}; save it as UTF-8, or state its encoding with --encoding"
            ) from None


def _unpacked(raw: io.BufferedReader) -> Any:
    stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    if stream.peek(4)[:4] in (b"PK\x03\x04", b"PAR1", b"Obj\x01", b"%PDF"):
        raise PortalError("it is not text; an export is JSON Lines, plain or gzipped")
    return stream


def _read(text: IO[str], after: int) -> Iterator[Record]:
    first = ""
    while not first and (line := text.readline(1000)):
        first = line.strip()
    # UTF-16 without its mark is valid UTF-8, with a NUL in every other place.
    if "\0" in first[:2]:
        raise UnicodeError
    text.seek(0)
    if first == "{" or first.startswith("["):
        values = _whole_document(text)
        if values is not None:
            for number, value in enumerate(values[after:], after + 1):
                yield Record(number, f"entry {number}", _snapshot(value), 0)
            return
        text.seek(0)
    yield from _lines(text, after)


def _whole_document(text: IO[str]) -> list[Any] | None:
    """Parses one JSON document. Returns None for JSON Lines with a bad first line."""
    content = text.read(LARGEST_DOCUMENT + 1)
    if any(line.startswith('{"') and line.rstrip().endswith("}") for line in content.split("\n", 5)[1:5]):
        with contextlib.suppress(orjson.JSONDecodeError):
            return orjson.loads(content) if content.lstrip().startswith("[") else None
        return None
    if len(content) > LARGEST_DOCUMENT:
        raise PortalError(
            f"an indented file or an array may have {LARGEST_DOCUMENT:,} characters; use JSON Lines"
        )
    if content.lstrip().startswith("{"):
        # Indented objects one after another, as jq prints them.
        content = "[" + content.replace("\n}\n{", "\n},\n{") + "]"
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise PortalError(f"line {error.lineno}: not JSON ({error.msg})") from error


def _lines(text: IO[str], after: int) -> Iterator[Record]:
    number = 0
    while line := text.readline(LONGEST_LINE + 1):
        number += 1
        too_long = len(line) > LONGEST_LINE
        while too_long and line and not line.endswith("\n"):
            line = text.readline(LONGEST_LINE)
        if number <= after:
            continue
        if too_long:
            yield Record(number, f"line {number}", BadEntry(f"it is over {LONGEST_LINE:,} characters"), 0)
        # Files that were joined together have a byte-order mark in the middle.
        elif line := line.strip().lstrip("\ufeff").rstrip("\x1a,"):
            yield Record(number, f"line {number}", _parsed(line), len(line))


def _parsed(line: str) -> Snapshot | BadEntry:
    try:
        return _snapshot(orjson.loads(line))
    except orjson.JSONDecodeError as error:
        return NotJson(f"not JSON ({error.msg}, at column {error.colno})")


def _snapshot(value: Any) -> Snapshot | BadEntry:
    try:
        if isinstance(value, dict) and "dataplexEntry" in value:
            # A search result, whose aspects are always left empty.
            return read_snapshot(value["dataplexEntry"], with_aspects=False)
        if isinstance(value, dict) and "entryLink" in value:
            raise BadEntry("it is an entry link, and only entries are read")
        return read_snapshot(value.get("entry", value) if isinstance(value, dict) else value)
    except BadEntry as error:
        return error
