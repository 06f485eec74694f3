"""What failing rows have in common, in words. It is given no masked value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import orjson

from quality_app.reports import plural

_FEW_VALUES, _ENOUGH_ROWS, _MOST_TRAITS = 3, 5, 4
_MOSTLY = 0.9
_LONGEST_VALUE = 80


def cell_text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, datetime):
        return value.isoformat(" ").replace("+00:00", " UTC")
    if isinstance(value, dict | list):
        return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
    return (
        value.hex()
        if isinstance(value, bytes)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def _said(text: str | None) -> str:
    if text is None:
        return "NULL"
    shown = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    # Or a stray space, which is often the fault, could not be seen.
    return shown if text and text == text.strip() and text != "NULL" else f"“{shown}”"


def _span(values: Sequence[Any]) -> str:
    ordered = [each for each in values if isinstance(each, int | float | Decimal | date) and each == each]
    if len(ordered) < len(values) or isinstance(ordered[0], bool):
        return ""
    low, high = (
        f"{each:,}" if isinstance(each, int | Decimal) else cell_text(each)
        for each in (min(ordered), max(ordered))
    )
    return f"from {low} to {high}"


def _of_the_offender(name: str, values: Sequence[Any]) -> str:
    counts = Counter(map(cell_text, values)).most_common()
    if len(counts) == 1:
        return f"{'all ' * (len(values) > 1)}with {name} {_said(counts[0][0])}"
    if len(counts) > _FEW_VALUES and (span := _span(values)):
        return f"with {name} {span}"
    listed = ", ".join(f"{_said(text)} ({count:,})" for text, count in counts[:_FEW_VALUES])
    rest = f" and {plural(len(counts) - _FEW_VALUES, 'other value')}" if len(counts) > _FEW_VALUES else ""
    return f"with {name} {listed}{rest}"


def pattern_of(total: int, columns: Mapping[str, Sequence[Any]], offenders: list[str]) -> list[str]:
    """Returns a headline, then other traits.

    `columns` has the values of all rows, or of the first of them.
    """
    seen = max(map(len, columns.values()), default=0)
    if not seen:
        return [plural(total, "row")]
    first = next((name for name in offenders if name in columns), None)
    start = plural(total, "row") + (f"; of the first {seen:,}" if seen < total else "")
    lines = [f"{start}, {_of_the_offender(first, columns[first])}" if first else plural(total, "row")]
    common, times = [], []
    for name, values in columns.items() if seen >= _ENOUGH_ROWS else ():
        [(text, count)] = Counter(map(cell_text, values)).most_common(1)
        if name != first and count >= _MOSTLY * seen:
            common.append(
                (count, f"{'All' if count == seen else f'{100 * count // seen}%'} have {name} {_said(text)}")
            )
        elif name != first and isinstance(values[0], date) and (span := _span(values)):
            times.append(f"{name} runs {span}")
    return lines + [*(text for _, text in sorted(common, key=lambda each: -each[0])), *times][:_MOST_TRAITS]
