"""The text of CSV and JSON files, whatever their compression and encoding."""

import bz2
import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from catalog_app.discovery.findings import Unreadable
from portal.files.text import as_text, encoding_fault, encoding_of

GZIP, BZIP2 = "gzip", "bzip2"
LONGEST_FIRST_ROWS = 8_000_000
_TAIL = 32_000


class NotInEncoding(Unreadable):
    pass


class Sample(NamedTuple):
    # Whole lines, which end in \n.
    head: str
    # The last lines of a file that is larger, since a column often changes towards the end.
    tail: str
    is_whole: bool
    encoding: str
    compression: str
    has_one_line_ending: bool


def compression_of(start: bytes) -> str:
    return GZIP if start.startswith(b"\x1f\x8b") else BZIP2 if re.match(rb"BZh\d1AY&SY", start) else ""


def unpacked(path: Path, compression: str) -> IO[bytes]:
    return {GZIP: gzip.open, BZIP2: bz2.open, "": open}[compression](path, "rb")  # type: ignore[operator]


@contextlib.contextmanager
def _explaining_damage(compression: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise Unreadable(f"is damaged or cut short, as {compression}") from error


def encoding_at(path: Path, compression: str, stated: str) -> str:
    with _explaining_damage(compression), unpacked(path, compression) as file:
        return encoding_of(file.read(4), stated)


@contextlib.contextmanager
def open_text(path: Path, compression: str, encoding: str) -> Iterator[IO[str]]:
    """Raises NotInEncoding when the reading comes to a byte that does not fit."""
    try:
        with _explaining_damage(compression), as_text(unpacked(path, compression), encoding) as text:
            yield text
    except UnicodeError:
        raise _not_in_encoding(path, compression, encoding) from None


def _not_in_encoding(path: Path, compression: str, encoding: str) -> NotInEncoding:
    with unpacked(path, compression) as file:
        cause = encoding_fault(file, encoding)
    remedy = "Save it as UTF-8, or state its encoding in the zone's settings or with --encoding."
    return NotInEncoding(cause, remedy)


def sample_of(path: Path, start: bytes, most: int, encoding: str) -> Sample:
    """Reads about `most` bytes, or more if those hold too few lines."""
    compression, tail = compression_of(start), b""
    with _explaining_damage(compression), unpacked(path, compression) as file:
        head = file.read(most)
        while (
            len(head) < LONGEST_FIRST_ROWS
            and head.count(b"\n") + head.count(b"\r") < 6
            and (more := file.read(most))
        ):
            head += more
        is_whole = not file.read(1)
        encoding = encoding_of(head, encoding)
        wide = encoding.startswith(("utf-16", "utf-32"))
        if not (is_whole or compression or wide):
            file.seek(max(len(head), file.seek(0, io.SEEK_END) - _TAIL))
            tail = file.read().partition(b"\n")[2]
    if not is_whole and not wide:
        head = head[: head.rfind(b"\n") + 1 or head.rfind(b"\r") + 1]
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head, final=is_whole).removeprefix("\ufeff")
        last = tail.decode(encoding)
    except UnicodeError:
        raise _not_in_encoding(path, compression, encoding) from None
    if "\x00" in text:
        raise _not_in_encoding(path, compression, encoding)
    is_regular = text.count("\r") in (0, text.count("\r\n")) and text.count("\r\n") in (0, text.count("\n"))
    is_regular &= not text.endswith("\x1a")
    text, last = (re.sub(r"\r+\n?", "\n", each) if "\r" in each else each for each in (text, last))
    if not is_whole and not (text := text[: text.rfind("\n") + 1]):
        raise Unreadable(f"has a line of over {LONGEST_FIRST_ROWS // 1_000_000} MB")
    return Sample(text.rstrip("\x1a"), last, is_whole, encoding, compression, is_regular)


def sample_of_lines(
    lines: Iterator[str], most: int, encoding: str = "utf-8", compression: str = ""
) -> Sample:
    """Takes about `most` characters of text that is made from a file of another form."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        if (size := size + len(line)) > most and len(head) > 5:
            break
    return Sample(
        "".join(head), "", next(lines, None) is None, encoding, compression, has_one_line_ending=False
    )
