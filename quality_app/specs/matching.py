"""Finds the same rule in two lists. Names are optional, can repeat and can change, and rules have no ids."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable

from quality_app.specs.model import Rule


def _terms(rule: Rule) -> Hashable:
    written = {key: each for key, each in rule.terms.items() if key != "resolvedSql"}
    return rule.kind, rule.column.lower(), json.dumps(written, sort_keys=True)


def _name(rule: Rule) -> str:
    return rule.body.get("name", "")


# The surest first. None does not match.
_LIKENESSES: tuple[Callable[[Rule], Hashable | None], ...] = (
    lambda rule: (_name(rule), _terms(rule), rule.threshold),
    lambda rule: (_name(rule), _terms(rule)),
    lambda rule: _terms(rule) if rule.column or rule.sql else None,
    lambda rule: (_name(rule), rule.kind, rule.column.lower()) if _name(rule) else None,
    lambda rule: _name(rule) or None,
    lambda rule: (rule.kind, rule.column.lower()) if rule.column and not _name(rule) else None,
)


def matched(rules: list[Rule], known: list[Rule], *, exactly: bool = False) -> dict[int, int]:
    """Places in `known`, by places in `rules`. Those that are alike pair off in order."""
    pairs: dict[int, int] = {}
    for likeness in _LIKENESSES[:1] if exactly else _LIKENESSES:
        if len(pairs) == len(rules):
            break
        free, taken = defaultdict(list), set(pairs.values())
        for place, rule in enumerate(known):
            if place not in taken and (key := likeness(rule)) is not None:
                free[key].append(place)
        for place, rule in enumerate(rules):
            if place not in pairs and (places := free.get(likeness(rule))):
                pairs[place] = places.pop(0)
    return pairs
