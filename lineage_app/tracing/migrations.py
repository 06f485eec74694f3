"""Scripts whose names start with a number run once each, in the order of their names."""

import re

_NUMBERED = re.compile(r"(^|/)[vV]?\d[^/]*$")


def is_numbered(script: str) -> bool:
    return bool(_NUMBERED.search(script))


def in_running_order(script: str) -> str:
    """Returns a key to sort by, with which V9 comes before V10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), script)


def runs_before(script: str, other: str) -> bool:
    return is_numbered(script) and is_numbered(other) and in_running_order(script) < in_running_order(other)
