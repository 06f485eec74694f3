"""Field-by-field changes to an aspect's data. A field in a nested record has a dotted name."""

from typing import Any

from portal.outbox.merge import Comparison, compare

Data = dict[str, Any]


def value_at(data: Data, field: str) -> Any:
    value: Any = data
    for step in field.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def is_blank(value: Any) -> bool:
    return value is None or value in ("", [], {})


def same(one: Any, other: Any) -> bool:
    return one == other or (is_blank(one) and is_blank(other))


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _copied(member) for name, member in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def applied(data: Data, changes: Data) -> Data:
    result = _copied(data)
    for field, value in changes.items():
        _set(result, field.split("."), value)
    return result


def _set(record: Data, steps: list[str], value: Any) -> None:
    step, *deeper = steps
    if deeper:
        inner = record[step] if isinstance(record.get(step), dict) else {}
        _set(inner, deeper, value)
        value = inner or None
    if value is None:
        record.pop(step, None)
    else:
        record[step] = _copied(value)


def merged(value: Any, patch: Any) -> Any:
    """JSON Merge Patch: mappings are merged, null clears, and anything else replaces."""
    if not (isinstance(patch, dict) and isinstance(value, dict)):
        return patch
    result = value | {name: merged(value.get(name), member) for name, member in patch.items()}
    return {name: member for name, member in result.items() if member is not None}


def real_changes(data: Data, changes: Data) -> Data:
    return {field: value for field, value in changes.items() if not same(value, value_at(data, field))}


def combined(earlier: Data, later: Data) -> Data:
    """Returns one set of changes with the effect of both.

    No field in it lies inside another, so order is free.
    """
    result = dict(earlier)
    for field, value in later.items():
        result = {name: kept for name, kept in result.items() if not name.startswith(f"{field}.")}
        outer = next((name for name in result if field.startswith(f"{name}.")), None)
        if outer is None:
            result[field] = value
        else:
            record = result[outer] if isinstance(result[outer], dict) else {}
            result[outer] = applied(record, {field.removeprefix(f"{outer}."): value}) or None
    return result


def compare_changes(base: Data, changes: Data, theirs: Data, tried: Data | None = None) -> Comparison:
    if base and not theirs and applied(base, changes):
        # They removed the whole aspect. Sending only our fields would make half of one.
        return Comparison({}, sorted(changes))
    before, remote = ({field: value_at(data, field) for field in changes} for data in (base, theirs))
    return compare(before, dict(sorted(changes.items())), remote, tried=tried, same=same)
