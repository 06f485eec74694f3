"""Asks a portal what a comparison's changes reach outside the project, and where personal data newly goes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from lineage_app.comparison.changes import DROPPED, RENAMED, Comparison
from lineage_app.comparison.sides import Side
from portal.remote import PortalApi

Place = tuple[str, str]


def with_what_the_portal_knows(comparison: Comparison, portal: PortalApi) -> dict[str, Any]:
    """Returns the comparison's report. Tables outside the project join its lists."""
    report, gone = comparison.report(), defaultdict(list)
    for (table, column), kind in comparison.changes.items():
        if kind in (DROPPED, RENAMED):
            gone[table].append(column)
    sides = comparison.base, comparison.head
    change = {
        "own": sorted({table for side in sides for table in (*side.tables, *side.version.opaque)}),
        "gone": gone,
        "altered": {table: sorted(names) for table, names in comparison.altered.items() if names},
        "unknown": report["unknown"],
        "read": sorted({source for side in sides for each in side.tables.values() for source in each.flows}),
    }
    answer = portal.call("lineage/check", change, needs={"outside", "outside_count", "rules", "sensitive"})
    for each in answer["outside"]:
        report[each["outcome"]] = [*report[each["outcome"]], each["label"]]
        report["reasons"] |= {each["label"]: each["reason"]} if each["reason"] else {}
    before, after = (_copies(side, answer["sensitive"]) for side in sides)
    new = [
        {"table": table, "column": column, "from": after[table, column]}
        for table, column in after.keys() - before
    ]
    report["personal_data"] = sorted(new, key=lambda each: (each["table"], each["column"]))
    return report | {key: answer[key] for key in ("outside", "outside_count", "rules")}


def _copies(side: Side, sensitive: Mapping[str, Iterable[str]]) -> dict[Place, str]:
    """Returns the columns that hold a sensitive column's value, each with that column's name."""
    following: dict[Place, list[Place]] = defaultdict(list)
    for table in side.tables.values():
        for flow in table.flows.values():
            for old, new in flow.columns:
                following[flow.source, old].append((flow.target, new))
    found = {
        (table, column): f"{table}.{column}" for table, columns in sensitive.items() for column in columns
    }
    waiting = sorted(found)
    while waiting:
        for place in following[source := waiting.pop()]:
            if place not in found:
                found[place] = found[source]
                waiting.append(place)
    return found
