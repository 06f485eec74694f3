"""A comparison of two versions in words, for a terminal or as one comment on a pull request."""

from collections.abc import Callable, Iterator
from typing import Any

from catalog_app.entries.owner_names import listed_names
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


def _about(outsider: Report) -> str:
    """Says whose a table outside the project is, and how much it is used."""
    owners = listed_names(outsider["owners"]) or "no owner"
    reads = f", {outsider['reads']:,} recent reads" if outsider["reads"] else ""
    return f" (outside this project; {owners}{reads})"


def _sections(report: Report) -> Iterator[tuple[str, list[str]]]:
    outside = {each["label"]: _about(each) for each in report.get("outside", ())}

    def named(outcome: str) -> list[tuple[str, str]]:
        """Other people's tables come first, since their owners do not see the change."""
        return [
            (each, each + outside.get(each, ""))
            for each in sorted(report[outcome], key=lambda each: each not in outside)
        ]

    sections = {
        "Breaks": [f"{text}: {report['reasons'][table]}" for table, text in named("breaks")],
        "Rules on a column or a table that goes": [
            f"{each['rule']}, in the scan {each['scan']} of {each['table']}"
            for each in report.get("rules", ())
        ],
        "Personal data reaches a new place": [
            f"{each['table']}.{each['column']}, from {each['from']}"
            for each in report.get("personal_data", ())
        ],
        "May be altered": [text for _, text in named("alters")],
        "Unknown": [text for _, text in named("unknown")],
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
    if unlisted := report.get("outside_count", 0) - len(report.get("outside", ())):
        parts.append(f"It reaches {unlisted:,} more tables outside this project.")
    return "\n\n".join(parts) or "No table changes."


def as_text(report: Report) -> str:
    return _written(report, "{}", "  {}", str)


def as_markdown(report: Report) -> str:
    return "### Impact of this change\n\n" + _written(report, "**{}**\n", "- {}", escaped)
