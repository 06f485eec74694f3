"""Tells in one quick pass whether all the lines of text files are spelt as usual.

RE2 is given many lines at once, which takes half as long as a match of each line in DuckDB.
"""

import threading
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import re2

from catalog_app.discovery.text_files import unpacked

# Together they stay under the longest line that DuckDB reads.
_BLOCK_BYTES, _LONGEST_LINE = 500_000, 1_000_000
_OPTIONS = re2.Options()
_OPTIONS.never_capture, _OPTIONS.log_errors = True, False
# With less room for its states, RE2 takes a far slower way through wide lines.
_OPTIONS.max_mem = 64_000_000


class UsualLines(NamedTuple):
    """A line is usual if it matches `pattern` and not `unless`. Neither may match a line break."""

    pattern: str
    unless: str = ""
    has_header: bool = False


class _Block(NamedTuple):
    # Whole lines, after a line feed that stands for the end of the line before.
    text: bytes
    # That of the file's first line.
    ending: str


def has_only(usual: UsualLines, paths: Iterable[Path], compression: str, threads: int) -> bool:
    """A file that is damaged, is not UTF-8 or mixes line endings is not usual."""
    blocks = (block for path in paths for block in _blocks_of(path, compression, usual.has_header))
    reading, found_unusual = threading.Lock(), threading.Event()

    def next_block() -> _Block | None:
        with reading:
            return None if found_unusual.is_set() else next(blocks, None)

    def check(_: int) -> None:
        try:
            if not all(_is_usual(block, usual) for block in iter(next_block, None)):
                found_unusual.set()
        except (OSError, EOFError, zlib.error, UnicodeError, re2.error):
            found_unusual.set()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(check, range(threads)))
    blocks.close()
    return not found_unusual.is_set()


def _blocks_of(path: Path, compression: str, has_header: bool) -> Iterator[_Block]:
    with unpacked(path, compression) as file:
        first = file.readline(_LONGEST_LINE)
        ending = "\r\n" if first.endswith(b"\r\n") else "\n"
        # A header is passed over only if it is a whole line.
        is_skipped = has_header and first.endswith(b"\n")
        start = b"" if is_skipped else first
        while (lines := file.read(_BLOCK_BYTES)) or start:
            rest = file.readline(_LONGEST_LINE)
            is_cut = len(rest) == _LONGEST_LINE
            # The last line may lack its ending. One that was cut gets none, and so does not match.
            missing = b"" if is_cut or (rest or lines or start).endswith(b"\n") else ending.encode()
            yield _Block(b"".join((b"\n", start, lines, rest, missing)), ending)
            start = b""


def _is_usual(block: _Block, usual: UsualLines) -> bool:
    text, ending = block
    if not text.isascii():
        text.decode()
    if not re2.fullmatch(f"\n(({usual.pattern}){ending})*".encode(), text, _OPTIONS):
        return False
    return not (usual.unless and re2.search(f"\n({usual.unless}){ending}".encode(), text, _OPTIONS))
