"""What feeds a table and what uses it, as facts for the answers of search."""

from collections.abc import Iterator

from catalog_app.entries.models import Entry
from catalog_app.search.cards import MOST_LISTED, Fact
from lineage_app.graph.cards import cards_for
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.models import Edge, Origin
from lineage_app.graph.walks import Direction, walk
from portal.accounts.models import User

_DEEPEST, _MOST_COUNTED = 20, 1000


def neighbours(direction: Direction, entry: Entry, user: User) -> Iterator[Fact]:
    start, url = card_of_entry(entry).id, f"{entry.get_absolute_url()}?tab=lineage"
    if direction == "downstream" and entry.use_count:
        yield Fact("Queries", f"{entry.use_count:,} in the last month", "BigQuery's usage")
    reached = walk(start, direction, _DEEPEST, user, most_nodes=_MOST_COUNTED)
    near = [pk for pk, depth in reached.depths.items() if abs(depth) == 1]
    if not near:
        yield Fact("Tables", "None is recorded, which does not prove that there is none.", "lineage", url)
        return
    here, there = ("target", "source") if direction == "upstream" else ("source", "target")
    origins = dict(Edge.objects.filter(**{here: start, f"{there}__in": near}).values_list(there, "origins"))
    shown = sorted(cards_for(near).values(), key=lambda each: (-(each.use_count or 0), each.fqn))[
        :MOST_LISTED
    ]
    for card in shown:
        source = ", ".join(str(Origin(each).label) for each in origins.get(card.id, [])) or "lineage"
        is_failing = card.health == "failed"
        text = f"{card.label}, which is failing" if is_failing else card.label
        yield Fact(
            "Directly", text, source, f"/entries/{card.entry_id}" if card.entry_id else url, is_failing
        )
    if (total := len(reached.depths) - 1) > len(shown):
        yield Fact(
            "In all", f"{'More than ' if reached.is_cut_short else ''}{total:,} tables", "lineage", url
        )
