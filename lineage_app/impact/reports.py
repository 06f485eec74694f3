"""An impact, as the API gives it, in words. It needs no Django."""

import re
from collections.abc import Iterator
from typing import Any

from catalog_app.entries.owner_names import listed_names

USES = DIRECT, INDIRECT, UNKNOWN = "direct", "indirect", "unknown"
UNAFFECTED = "unaffected"
CSV_HEADER = ("team", "on_call", "table", "fqn", "use", "hops", "columns", "owners")
NONE_RECORDED = "No lineage is recorded downstream of {}. That does not mean that nothing depends on it."
Impact = dict[str, Any]
_NO_OWNER = "No owner"


def subject_of(impact: Impact) -> str:
    return ".".join(filter(None, [impact["node"]["label"], impact["column"]]))


def headline(impact: Impact) -> str:
    counts, subject = impact["counts"], subject_of(impact)
    if not impact["recorded"]:
        return NONE_RECORDED.format(impact["node"]["label"])
    reached = counts[DIRECT] + counts[INDIRECT]
    ways = ", ".join(f"{counts[use]:,} {use}ly" for use in (DIRECT, INDIRECT) if counts[use])
    said = f"A change to {subject} reaches " + (
        f"{reached:,} table{'s' * (reached != 1)}: {ways}." if reached else "no table that is known."
    )
    if counts[UNKNOWN]:
        said += f" For {counts[UNKNOWN]:,} it is unknown, because their columns are not traced."
    if spared := counts[UNAFFECTED]:
        said += f" {spared:,} {'is' if spared == 1 else 'are'} unaffected."
    return said


def _heading(group: dict[str, Any]) -> str:
    return (listed_names(group["owners"]) or _NO_OWNER) + (
        f" ({group['on_call']})" if group["on_call"] else ""
    )


def _rest(group: dict[str, Any]) -> list[str]:
    return [f"and {more:,} more"] if (more := group["count"] - len(group["tables"])) else []


def as_text(impact: Impact) -> str:
    lines = [headline(impact)]
    for group in impact["teams"]:
        lines += ["", _heading(group)]
        for each in group["tables"]:
            columns = f": {', '.join(each['columns'])}" if each["columns"] else ""
            hops = f"{each['depth']} hop{'s' * (each['depth'] != 1)}"
            lines.append(f"  {each['use']:<8}  {hops:<7}  {each['label']}{columns}")
        lines += [f"  {each}" for each in _rest(group)]
    return "\n".join(lines)


def escaped(text: str) -> str:
    # The joiner keeps @name and #1 from becoming a mention or a reference.
    return re.sub(r"[@#]", "\\g<0>&zwj;", re.sub(r"[\\`*_\[\]<>|~&!$]", r"\\\g<0>", " ".join(text.split())))


def as_markdown(impact: Impact) -> str:
    lines = [f"### Impact of {escaped(subject_of(impact))}", "", escaped(headline(impact))]
    for group in impact["teams"]:
        lines += [
            "",
            f"**{escaped(_heading(group))}**",
            "",
            "| Table | Use | Hops | Columns |",
            "|---|---|--:|---|",
        ]
        for each in group["tables"]:
            cells = [
                escaped(each["label"]),
                each["use"],
                str(each["depth"]),
                escaped(", ".join(each["columns"])),
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines += [f"| {each} | | | |" for each in _rest(group)]
    return "\n".join([*lines, "", f"[In the portal](<{impact['url']}>)"])


def csv_rows(impact: Impact) -> Iterator[list[Any]]:
    listed = [each for group in impact["teams"] for each in group["tables"]]
    for each in listed + impact[UNAFFECTED]:
        reach = [each.get("use", UNAFFECTED), each.get("depth"), ", ".join(each.get("columns", ()))]
        yield [
            each["team"],
            each["on_call"],
            each["label"],
            each["fqn"],
            *reach,
            listed_names(each["owners"]),
        ]


def fails(impact: Impact, least: str) -> bool:
    """Says whether anything is reached as surely as `least`. With no lineage at all, it is unknown."""
    uses = USES[: USES.index(least) + 1]
    return any(impact["counts"][use] for use in uses) or (least == UNKNOWN and not impact["recorded"])
