"""Turns people's files into text: by their byte-order mark, or else in the stated encoding."""

import codecs
import io
import re
from argparse import ArgumentParser
from typing import IO

import webencodings

from portal.errors import PortalError

UTF8 = "utf-8"
SAVE_AS_UTF8 = "Save it as UTF-8."
STATE_IT = (
    "Save it as UTF-8, or state its encoding, such as windows-1252: "
    "with --encoding, or under Encoding on the page."
)


class WrongEncoding(PortalError):
    def __init__(self, line: int, encoding: str, remedy: str = STATE_IT) -> None:
        # It ends a sentence that starts with the name of the file.
        self.fault = f"is not {encoding.upper()} text in line {line:,}"
        super().__init__(f"The file {self.fault}.", remedy=remedy)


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


def encoding_of(start: bytes, stated: str) -> str:
    """`start` is the beginning of the file."""
    name = checked_encoding(stated or UTF8)
    given = webencodings.Encoding(name, codecs.lookup(name))
    _, found = webencodings.decode(start[:3], given, errors="ignore")
    # Python's utf-16 reads the mark itself, in either order of bytes.
    return name if found is given else found.name.removesuffix("le").removesuffix("be")


def as_text(stream: IO[bytes], encoding: str, errors: str = "strict") -> io.TextIOWrapper:
    """`encoding` is what `encoding_of` gave."""
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == UTF8 else encoding, errors)


def wrong_encoding(stream: IO[bytes], encoding: str, remedy: str = STATE_IT) -> WrongEncoding:
    """Returns the error that names the first line which is no text in this encoding."""
    lines = enumerate(as_text(stream, encoding, "replace"), 1)
    try:
        return WrongEncoding(
            next((n for n, line in lines if re.search("[\0\ufffd]", line)), 1), encoding, remedy
        )
    except UnicodeError:
        return WrongEncoding(1, encoding, remedy)


def decoded(content: bytes, stated: str = UTF8, remedy: str = STATE_IT) -> str:
    """Returns the text with every line ending as \\n."""
    encoding = encoding_of(content, stated)
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise wrong_encoding(io.BytesIO(content), encoding, remedy) from None
    # UTF-16 without its mark is valid UTF-8, with a NUL in every other place.
    if "\0" in text:
        raise wrong_encoding(io.BytesIO(content), encoding, remedy)
    return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
