"""Reads a JSON array of objects as if it had an object on each line, without holding all of it."""

import json
import re
from collections.abc import Iterator
from typing import IO

from catalog_app.discovery.findings import Unreadable
from catalog_app.discovery.text_files import LONGEST_FIRST_ROWS

STARTS_AN_ARRAY = re.compile(r"\s*\[\s*\{")
_CHUNK = 1_000_000
_AFTER_AN_ELEMENT = re.compile(r"\s*([,\]])\s*")
# Only the end of an element is wanted, so numbers are left as they are.
_decoder = json.JSONDecoder(parse_float=str, parse_int=str)


def lines_of_array(file: IO[str]) -> Iterator[str]:
    text, place, number = file.read(_CHUNK).partition("[")[2].lstrip(), 0, 1
    while True:
        end, mark = _element_at(text, place)
        if mark is None or mark.end() == len(text):
            if len(text) - place > LONGEST_FIRST_ROWS:
                raise Unreadable(f"has a mistake in element {number:,} of its array, or that is too long")
            if more := file.read(_CHUNK):
                text, place = text[place:] + more, 0
                continue
        if mark is None or text[place] != "{":
            raise Unreadable(f"has no JSON object in element {number:,} of its array, or ends there")
        yield text[place:end].replace("\n", " ") + "\n"
        if mark[1] == "]":
            if text[mark.end() :].strip("\x1a"):
                raise Unreadable("goes on after the end of its array")
            return
        place, number = mark.end(), number + 1


def _element_at(text: str, place: int) -> tuple[int, re.Match[str] | None]:
    """Returns where it ends and the mark after it, which is None if the text stops or goes wrong before."""
    try:
        end = _decoder.raw_decode(text, place)[1]
    except (ValueError, RecursionError):
        return place, None
    return end, _AFTER_AN_ELEMENT.match(text, end)
