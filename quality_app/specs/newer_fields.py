"""Keeps the fields of a scan that the portal does not know, when it writes that scan."""

from typing import Any

from quality_app.specs.matching import matched
from quality_app.specs.model import Rule
from quality_app.specs.shapes import DATA_SCAN, RULE, Json


def with_newer_fields(ours: Json, theirs: Json) -> Json:
    """`theirs` is the scan as Dataplex has it. What stands at its top is protected by the update mask."""
    return {key: _merged(value, theirs.get(key), DATA_SCAN.get(key)) for key, value in ours.items()}


def _merged(ours: Any, theirs: Any, shape: Any) -> Any:
    if shape == [RULE] and isinstance(theirs, list):
        pairs = matched(*([Rule.of(each, 0) for each in rules] for rules in (ours, theirs)))
        # A rule without a name or a column is known only by its SQL, or else by its place.
        if len(ours) == len(theirs):
            pairs = {place: place for place in range(len(ours)) if place not in pairs.values()} | pairs
        return [
            _merged(each, theirs[pairs[place]], RULE) if place in pairs else each
            for place, each in enumerate(ours)
        ]
    if not (isinstance(shape, dict) and isinstance(theirs, dict)):
        return ours
    if shape is RULE and Rule(ours, "").kind != Rule(theirs, "").kind:
        return ours
    newer = {key: value for key, value in theirs.items() if key not in shape}
    return newer | {key: _merged(value, theirs.get(key), shape.get(key)) for key, value in ours.items()}
