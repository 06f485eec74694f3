"""Follows the values of sensitive columns downstream."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from catalog_app.entries.models import Entry
from lineage_app.graph.cards import WITH_ENTRIES, Card, cards_for, hidden_among, top_level
from lineage_app.graph.lookup import fqn_of_entry
from lineage_app.graph.names import key_for
from lineage_app.graph.walks import Place, steps_from
from lineage_app.personal_data.marks import Mark, marks_on
from lineage_app.personal_data.models import Dismissal, Suspect
from portal.accounts.viewer import SYSTEM, Viewer
from portal.db.rows import rows_of

STATUSES = UNMARKED, UNKNOWN, MARKED, DISMISSED = "unmarked", "unknown", "marked", "dismissed"
CSV_HEADER = (
    "table",
    "column",
    "standing",
    "team",
    "fed_by",
    "first_source",
    "decided_by",
    "decided_at",
    "reason",
    "owners",
)
_SENSITIVE = f"""
    SELECT node.id, entry.sensitive_columns FROM {WITH_ENTRIES}
    WHERE entry.sensitive_columns <> '{{}}' AND entry.deleted_at IS NULL
"""
# The table and all that feeds it.
_UPSTREAM = f"""
    WITH RECURSIVE own AS (SELECT coalesce(same_as_id, id) AS id FROM lineage_app_node WHERE key = %s),
    upstream AS (
        SELECT id FROM own UNION
        SELECT source_id FROM upstream JOIN lineage_app_edge ON target_id = upstream.id AND retired_at IS NULL
    )
    SELECT node.id, node.id IN (SELECT id FROM own),
        CASE WHEN entry.deleted_at IS NULL THEN entry.sensitive_columns END
    FROM {WITH_ENTRIES} WHERE node.id = ANY(ARRAY(SELECT id FROM upstream))
"""


@dataclass
class Finding:
    card: Card
    # Empty if the columns are not traced.
    column: str
    status: str
    fed_by: list[tuple[Card, str]]
    first_source: tuple[Card, str]
    dismissal: Dismissal | None
    mark: Mark | None = None

    def as_json(self) -> dict[str, Any]:
        decided = self.dismissal
        return self.card.as_json() | {
            "column": self.column or None,
            "standing": self.status,
            "fed_by": [{"fqn": card.fqn, "column": column} for card, column in self.fed_by],
            "dismissal": decided and {"by": decided.by_name, "at": decided.at, "reason": decided.reason},
            "mark": self.mark and self.mark._asdict(),
        }


class _Spread:
    """Where the values of the marked columns go.

    It stops at a dismissed column, since what is made of that holds no personal data either.
    """

    def __init__(self, marked: set[Place], viewer: Viewer, within: set[int] | None = None) -> None:
        dismissals = Dismissal.objects.filter(node__any=list(within)) if within else Dismissal.objects.all()
        self.marked, self.dismissals = marked, {(each.node_id, each.column): each for each in dismissals}
        self.fed_by: dict[Place, set[Place]] = defaultdict(set)
        followed, level = set(marked), marked
        while level:
            reached = set()
            for step in steps_from(level, "downstream", viewer):
                if within is None or step.there in within:
                    for column in step.columns or ([] if step.is_complete else [""]):
                        self.fed_by[step.there, column].add((step.node, step.column))
                        reached.add((step.there, column))
            level = {place for place in reached - followed if place[1] and not self.is_dismissed(place)}
            followed |= level

    def is_dismissed(self, place: Place) -> bool:
        known = self.dismissals.get(place)
        if known is None or place in self.marked:
            return False
        return self.fed_by[place] <= {tuple(each) for each in known.fed_by}


def copied_columns(entry: Entry) -> set[str]:
    """Returns the table's columns that a sensitive column feeds, and that no steward has dismissed."""
    fqn = fqn_of_entry(entry)
    upstream = rows_of(_UPSTREAM, [key_for(fqn)]) if fqn else []
    marked = {(node, top_level(path)) for node, _, paths in upstream for path in paths or ()}
    if not marked:
        return set()
    own = next(node for node, is_own, _ in upstream if is_own)
    spread = _Spread(marked, SYSTEM, {node for node, _, _ in upstream})
    places = [place for place in spread.fed_by if place[0] == own and place[1]]
    return {column for node, column in places if not spread.is_dismissed((node, column))}


def unmarked_columns(entry: Entry) -> set[str]:
    """Returns the columns that are masked until a steward decides: copies, and those that are surely
    personal.
    """
    sure = Suspect.objects.filter(entry=entry, is_sure=True, dismissed_by="")
    return copied_columns(entry) | set(map(top_level, sure.values_list("column", flat=True)))


def guarded_columns(entry: Entry) -> set[str]:
    """Returns the top-level columns, in lower case, whose values need the right to sensitive values."""
    return {top_level(path) for path in entry.sensitive_columns} | unmarked_columns(entry)


def follow_personal_data(viewer: Viewer) -> list[Finding]:
    sensitive = rows_of(_SENSITIVE, [])
    hidden = hidden_among([node for node, _ in sensitive], viewer)
    marked = {(node, top_level(path)) for node, paths in sensitive if node not in hidden for path in paths}
    spread = _Spread(marked, viewer)
    fed_by = spread.fed_by
    cards = cards_for({node for place, sources in fed_by.items() for node, _ in (place, *sources)})
    findings = []
    for place, sources in fed_by.items():
        status = (
            DISMISSED
            if spread.is_dismissed(place)
            else MARKED
            if place in marked
            else UNMARKED
            if place[1]
            else UNKNOWN
        )
        first = _first_source(place, fed_by)
        findings.append(
            Finding(
                cards[place[0]],
                place[1],
                status,
                [(cards[node], column) for node, column in sorted(sources)],
                (cards[first[0]], first[1]),
                spread.dismissals[place] if status == DISMISSED else None,
            )
        )
    in_catalog = [
        (each, each.card.entry_id) for each in findings if each.status == MARKED and each.card.entry_id
    ]
    marks = marks_on({entry_id for _, entry_id in in_catalog})
    for each, entry_id in in_catalog:
        each.mark = marks.get((entry_id, each.column))
    return sorted(findings, key=lambda each: (STATUSES.index(each.status), each.card.label, each.column))


def _first_source(place: Place, fed_by: dict[Place, set[Place]]) -> Place:
    seen = {place}
    while earlier := fed_by.get(place, set()) - seen:
        seen.add(place := min(earlier))
    return place


def csv_rows(findings: list[Finding]) -> Iterator[list[Any]]:
    def named(*places: tuple[Card, str]) -> str:
        return ", ".join(f"{card.label}.{column}" for card, column in places)

    for each in findings:
        decided = (
            [each.dismissal.by_name, each.dismissal.at, each.dismissal.reason]
            if each.dismissal
            else [*(each.mark or (None, None)), None]
        )
        origins = [named(*each.fed_by), named(each.first_source)]
        yield [
            each.card.label,
            each.column,
            each.status,
            each.card.team,
            *origins,
            *decided,
            each.card.owner_names,
        ]
