"""What a file's name says about the table that it is a part of.

A file's family is its name without numbers, dates, months and writers' marks.
So sales_2026-03.csv and sales_april.csv are of one family, and countries.csv is of another.
"""

import functools
import re

WRITERS_PART = re.compile(
    r"(part|data|chunk)[-_.]([a-z]-)?(?!(19|20)\d\d\D)\d+([-_.].*)?|\d{6,}(_\d+)?(\..*)?|[0-9a-f-]{32,}[-_.].*",
    re.I,
)
# In a list of families that a person has joined, it stands for all in the folder.
EVERY_FAMILY = "*"
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{16}", re.I)
_SPLIT_PART = re.compile(r"xa[a-z]|(part|chunk)[-_.]a[a-z]")
# Another version of a table, or a second download of it, is no part of it.
_WORDS = re.compile(r"(?<![^\W\d_])v\d+|\(\d+\)$|(?<=\d)t(?=\d)|([^\W\d_]+)")
_MONTHS = "january february march april may june july august september october november december"
_SERIAL_WORDS = frozenset(
    [
        *_MONTHS.split(),
        *(each[:3] for each in _MONTHS.split()),
        *"sept q h w fy cw week month day utc part pt chunk batch shard page of data".split(),  # noqa: SIM905
    ]
)
_LONGEST_VAGUE_NAME = 3


@functools.lru_cache(maxsize=1000)
def _words_of(stem: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\d)Z$", "", stem)).casefold()
    words = (each[0] for each in _WORDS.finditer(spaced) if each[1] or each[0] != "t")
    return tuple(each for each in words if each not in _SERIAL_WORDS)


def family_of(stem: str, folder: str) -> str:
    """`stem` has no ending. The family is empty if the name has nothing else, or only the folder's name."""
    if WRITERS_PART.fullmatch(stem) or _SPLIT_PART.fullmatch(stem):
        return ""
    if random_id := _RANDOM_ID.search(stem):
        stem = re.split(r"\d", stem[: random_id.start()])[0]
    words = _words_of(stem)
    return "" if words == _words_of(folder.rpartition("/")[2]) else "_".join(words)


def is_telling(family: str) -> bool:
    """Says whether it reads as the name of a table, which `a` or `tmp` does not."""
    return len(family.encode()) > _LONGEST_VAGUE_NAME


def may_be_one_table(family: str, other: str) -> bool:
    return family == other or not (is_telling(family) and is_telling(other))
