"""A comparison of two versions in words, for a terminal or as one comment on a pull request."""

from collections.abc import Callable, Iterator
from typing import Any

from lineage_app.impact.reports import escaped

Report = dict[str, Any]
# The worst first.
OUTCOMES = ("breaks", "alters", "unknown")
# A comment holds 65,536 characters.
_MOST_LISTED, _LONGEST_LINE = 30, 300
_CHANGES = {
    "rows": "may have other rows",
    "computed": "is computed differently",
    "unknown": "has changed in a way that cannot be told",
}


def fails(report: Report, outcome: str) -> bool:
    counted = [*OUTCOMES[: OUTCOMES.index(outcome) + 1], *(["unread"] if outcome == "unknown" else [])]
    return any(report[each] for each in counted)


def _sections(report: Report) -> Iterator[tuple[str, list[str]]]:
    sections = {
        "Breaks": [f"{each}: {report['reasons'][each]}" for each in report["breaks"]],
        "May be altered": report["alters"],
        "Unknown": report["unknown"],
        "Edited files that name no table, or cannot be read": report["unread"],
        "Changes": [
            f"{'.'.join(filter(None, [each['table'], each['column']]))} "
            f"{_CHANGES.get(each['kind']) or 'is ' + each['kind']}"
            for each in report["changes"]
        ],
    }
    for title, lines in sections.items():
        if lines:
            more = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
            yield f"{title} ({len(lines):,})", [each[:_LONGEST_LINE] for each in lines[:_MOST_LISTED]] + more


def _written(report: Report, heading: str, line: str, safe: Callable[[str], str]) -> str:
    parts = [
        "\n".join([heading.format(title), *(line.format(safe(each)) for each in lines)])
        for title, lines in _sections(report)
    ]
    return "\n\n".join(parts) or "No table changes."


def as_text(report: Report) -> str:
    return _written(report, "{}", "  {}", str)


def as_markdown(report: Report) -> str:
    return "### Impact of this change\n\n" + _written(report, "**{}**\n", "- {}", escaped)
