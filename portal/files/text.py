"""Turns people's files into text: by their byte-order mark, or else in the stated encoding."""

import codecs
import contextlib
import io
import re
from argparse import ArgumentParser
from typing import IO

import webencodings

from portal.errors import PortalError

UTF8 = "utf-8"
_STATE_IT = (
    "Save it as UTF-8, or state its encoding, such as windows-1252: "
    "with --encoding, or under Encoding on the page."
)


def checked_encoding(name: str) -> str:
    """Returns Python's name for it."""
    try:
        "a".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise PortalError(
            f"{name[:80]!r} is not an encoding such as utf-8, utf-16 or windows-1252."
        ) from None


def add_encoding_option(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", default=UTF8, help="of files without a byte-order mark (utf-8)")


def encoding_of(start: bytes, stated: str | None) -> str:
    """`start` is the beginning of the file."""
    name = checked_encoding(stated or UTF8)
    given = webencodings.Encoding(name, codecs.lookup(name))
    _, found = webencodings.decode(start[:3], given, errors="ignore")
    # Python's utf-16 reads the mark itself, in either order of bytes.
    return name if found is given else found.name.removesuffix("le").removesuffix("be")


def as_text(stream: IO[bytes], encoding: str, errors: str = "strict") -> io.TextIOWrapper:
    """`encoding` is what `encoding_of` gave."""
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == UTF8 else encoding, errors)


def encoding_fault(stream: IO[bytes], encoding: str) -> str:
    """Ends the sentence "The file ..." with the first line that is no text in this encoding."""
    lines, number = enumerate(as_text(stream, encoding, "replace"), 1), 1
    with contextlib.suppress(UnicodeError):
        number = next((place for place, line in lines if re.search("[\0\ufffd]", line)), 1)
    return f"is not {encoding.upper()} text in line {number:,}"


def decoded(content: bytes, stated: str | None = UTF8, what: str = "The file") -> str:
    """Returns the text with every line ending as \\n. `stated` is None where no encoding can be stated."""
    encoding = encoding_of(content, stated)
    with contextlib.suppress(UnicodeError):
        # UTF-16 without its mark is valid UTF-8, with a NUL in every other place.
        if "\0" not in (text := content.decode(encoding).removeprefix("\ufeff")):
            return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    raise _no_text(content, encoding, stated, what)


def in_utf8(content: bytes, stated: str | None, what: str) -> bytes:
    """Converts a piece at a time, since Python's text of a large file can take four times its size."""
    encoding, converted = encoding_of(content, stated), io.BytesIO()
    with contextlib.suppress(UnicodeError), as_text(io.BytesIO(content), encoding) as text:
        converted.writelines(each.encode() for each in iter(lambda: text.read(1_000_000), ""))
        if b"\0" not in converted.getvalue():
            return converted.getvalue()
    raise _no_text(content, encoding, stated, what)


def _no_text(content: bytes, encoding: str, stated: str | None, what: str) -> PortalError:
    remedy = "Save it as UTF-8." if stated is None else _STATE_IT
    return PortalError(f"{what} {encoding_fault(io.BytesIO(content), encoding)}.", remedy=remedy)
