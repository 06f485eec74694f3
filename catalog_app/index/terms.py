"""The terms of the index, and conditions on them.

A term is a letter that says what it is, then its text. Filters are terms too, so one index answers a
whole search without reading the rows that fail it.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

ANYWHERE, IN_NAME, IN_PLACE, IN_DESCRIPTION = "w", "n", "p", "d"
# A name's words run together, and the same without its layer or its shard's date.
WHOLE_NAME, NEAR_NAME = "x", "y"
COLUMN, LABEL, LABEL_VALUE, ASPECT, ASPECT_VALUE, CONTACT = "c", "b", "v", "a", "g", "h"
KIND, ENTRY_TYPE, PROJECT, DATASET, PARENT, SYSTEM, LOCATION = "k", "e", "j", "s", "q", "o", "l"
TEAM, STATE, LAKE, ZONE = "t", "f", "u", "U"
# A glossary term's key. Its own document has this, and those of the assets that are linked to it.
GLOSSARY_TERM = "m"
# A document has this for its level of merit and for each level below.
MERIT = "r"
# One document in sixteen has this. Where very many match, those are enough to choose from.
SAMPLE, SAMPLED_ONE_IN = "i", 16
NO_TEAM = "-"
OLDER_SHARD = STATE + "older"
MERIT_PER_LEVEL = 4
# No document has this term.
NOTHING = "'z'"
_LONGEST_TERM = 400


def term(tag: str, text: object) -> str:
    text = str(text)
    return tag + (text if len(text) <= _LONGEST_TERM else hashlib.sha256(text.encode()).hexdigest())


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def has(tag: str, *texts: object) -> str:
    return any_of(quoted(term(tag, text)) for text in texts)


def any_of(queries: Iterable[str]) -> str:
    kept = [query for query in dict.fromkeys(queries) if query != NOTHING]
    return f"({'|'.join(kept)})" if len(kept) > 1 else kept[0] if kept else NOTHING


def all_of(queries: Iterable[str]) -> str:
    """Joins the queries with AND. Returns an empty text if there are none."""
    kept = [query for query in dict.fromkeys(queries) if query]
    return NOTHING if NOTHING in kept else f"({'&'.join(kept)})" if len(kept) > 1 else "".join(kept)


@dataclass(frozen=True)
class Condition:
    """A document meets it if it matches the tsquery and the SQL. Either may be empty."""

    query: str = ""
    sql: str = ""
    parameters: tuple[Any, ...] = ()
    # It leaves a small part of any large catalog, as one team does.
    is_narrow: bool = False

    def as_sql(self) -> tuple[str, tuple[Any, ...]]:
        # The subquery hides the terms from the planner, whose guesses of how they go together would
        # sometimes make it read the whole table.
        parts = (["terms @@ (SELECT %s::tsquery)"] if self.query else []) + ([self.sql] if self.sql else [])
        return f"({' AND '.join(parts) or 'true'})", ((self.query,) if self.query else ()) + self.parameters


def every(conditions: Iterable[Condition]) -> Condition:
    conditions = list(conditions)
    return Condition(
        all_of(each.query for each in conditions),
        " AND ".join(each.sql for each in conditions if each.sql),
        tuple(parameter for each in conditions for parameter in each.parameters),
        any(each.is_narrow for each in conditions),
    )


def either(conditions: Iterable[Condition]) -> Condition:
    conditions = list(conditions)
    query = any_of(each.query for each in conditions) if all(each.query for each in conditions) else ""
    if not any(each.sql for each in conditions):
        return Condition(query)
    whole = [each.as_sql() for each in conditions]
    sql = f"({' OR '.join(text for text, _ in whole)})"
    return Condition(query, sql, tuple(parameter for _, parameters in whole for parameter in parameters))


def negated(condition: Condition) -> Condition:
    if condition.query and not condition.sql:
        return Condition("" if condition.query == NOTHING else f"!({condition.query})")
    sql, parameters = condition.as_sql()
    return Condition("", f"{sql} IS NOT TRUE", parameters)
