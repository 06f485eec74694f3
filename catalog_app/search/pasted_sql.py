"""Finds the tables in SQL that was pasted into the search box."""

import re
from collections.abc import Callable

LONGEST_SQL = 250_000
_STARTS = re.compile(
    r"(?:[\s(\ufeff]|(?:--|#)[^\n]*+\n|/\*.*?\*/)*+"
    r"(?:(?:select|with|from|insert|merge|update|delete|create|declare|begin|export|set)\b|--|#|\{[{%#])",
    re.I | re.S,
)
_QUALIFIED = re.compile(r"\b(?:from|into|update|merge|table|view)\s+[`\[]?[\w-]+`?[.:]`?\w", re.I)
_SELECT, _FROM = (re.compile(rf"\b{word}\b", re.I) for word in ("select", "from"))
_NAMED = re.compile(r"(\bextract ?\( ?\w+ )?\b(?:from|join) \[?([\w`*$:-]+\.[\w`*$.:-]*[\w`*])", re.I)
_LINE_COMMENT = re.compile(r"--|#")

# lineage_app adds its tracer. It gives the tables that a script uses, and whether it could read all of it.
tracers: list[Callable[[str], tuple[set[str], bool]]] = []


def is_sql(text: str) -> bool:
    return bool(
        _STARTS.match(text) and (_QUALIFIED.search(text) or (_SELECT.search(text) and _FROM.search(text)))
    )


def tables_in(sql: str) -> list[str]:
    """Returns the tables that the SQL reads or writes, in the order in which it names them."""
    traces = [trace(sql) for trace in tracers]
    names = {name for found, _ in traces for name in found}
    plain = " ".join(sql.split())
    # A box of one line loses the line breaks, and a comment then seems to run to the end.
    lost_its_lines = "\n" not in sql.strip() and _LINE_COMMENT.search(sql)
    if lost_its_lines or not all(is_whole for _, is_whole in traces):
        names |= {name.replace("`", "") for is_date_part, name in _NAMED.findall(plain) if not is_date_part}
    unquoted = plain.replace("`", "").replace(":", ".")
    return sorted(names, key=lambda name: (unquoted.find(name.replace(":", ".").rstrip("*")), name))
