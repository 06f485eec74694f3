"""Dataplex's DataQualityResult as JSON. As there, a count is a string and a score counts rules."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from quality_app.specs.model import SEES_EVERYTHING, Spec
from quality_app.specs.shapes import Json

# The key of the note that says why a result is no whole verdict.
PARTIAL = "partial"
# The key of a result's notes on how its files were read.
READING_NOTES = "readingNotes"


@dataclass
class Outcome:
    # A DataQualityResult or a DataProfileResult.
    result: Json
    # Where the next incremental run starts.
    next_start: str = ""
    # By a rule's place, the statistic that it measured. These are row data, and no part of the result.
    observed: dict[int, Any] = field(default_factory=dict)


def partial_note(spec: Spec, hidden_part: Callable[[], str]) -> Json:
    """Returns what a result must say if a policy may have kept rows or values from its scan."""
    if spec.sees_everything or not (policy := hidden_part()):
        return {}
    return {
        PARTIAL: f"The table has {policy}, so the scan may have seen only a part of the data. "
        f'Let the account that scans see all. If it does, label the scan `{SEES_EVERYTHING}: "true"`.'
    }


def _status(results: list[Json]) -> Json:
    passed = sum(bool(each.get("passed")) for each in results)
    score = {"score": round(100 * passed / len(results), 2)} if results else {}
    return {"passed": passed == len(results)} | score


def _by_dimension(results: list[Json]) -> list[Json]:
    return [
        {"dimension": {"name": name}} | _status(own) for name, own in _grouped(results, "dimension").items()
    ]


def _grouped(results: list[Json], key: str) -> dict[str, list[Json]]:
    spellings: dict[str, str] = {}
    groups = defaultdict(list)
    for each in results:
        if name := each["rule"].get(key):
            groups[spellings.setdefault(name.casefold(), name)].append(each)
    return groups


def counted(results: list[Json]) -> list[Json]:
    return [each for each in results if not each.get("rule", {}).get("suspended")]


def without_empty_scores(result: Json) -> Json:
    """Rules that pass on no rows earn no score."""
    if "rules" not in result or "origin" in result or int(result.get("rowCount", 0)):
        return result
    return _unscored(result)


def _unscored(part: Json) -> Json:
    inner = {key: list(map(_unscored, part[key])) for key in ("dimensions", "columns") if key in part}
    return {key: each for key, each in part.items() if key != "score" or not part.get("passed")} | inner


def quality_result(results: list[Json], rows: int | None) -> Json:
    """`rows` is None for another tool's tests, which do not say how many rows they read."""
    active = counted(results)
    columns = [
        {"column": name} | _status(own) | {"dimensions": _by_dimension(own)}
        for name, own in _grouped(active, "column").items()
    ]
    result = _status(active) | {"dimensions": _by_dimension(active), "columns": columns, "rules": results}
    return result if rows is None else without_empty_scores(result | {"rowCount": str(rows)})


def reading_notes(notes: Sequence[str]) -> Json:
    return {READING_NOTES: list(notes)} if notes else {}
