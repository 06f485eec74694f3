"""The impact of a change, by owner. Tables that have the same owners form one group."""

import heapq
import itertools
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import Any
from urllib.parse import quote

from lineage_app.graph.cards import WITH_ENTRIES, Card, cards_for
from lineage_app.impact.reach import Reach, reach_of
from lineage_app.impact.reports import UNAFFECTED, USES
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, packed_ids, rows_of, unpacked_ids
from portal.pages import full_url

_BY_OWNERS = f"""
    SELECT coalesce(entry.owner_ids, '{{}}'), {packed_ids("node.id")} FROM {WITH_ENTRIES}
    WHERE node.id = ANY(%s::bigint[]) GROUP BY 1
"""
_RANK = {use: rank for rank, use in enumerate(USES)}


def impact_of(card: Card, column: str, viewer: Viewer, *, listed: int | None = None) -> dict[str, Any]:
    """The counts are whole. Each group lists at most `listed` tables, the surest and nearest first."""
    return impacts_of(card, [column], viewer, listed=listed)[0]


def impacts_of(card: Card, columns: list[str], viewer: Viewer, *, listed: int | None) -> list[dict[str, Any]]:
    """They share one walk of all that lies below the table."""
    below = reach_of(card.id, "", viewer)
    return [_impact(card, column, below, viewer, listed) for column in columns]


def _impact(card: Card, column: str, below: Reach, viewer: Viewer, listed: int | None) -> dict[str, Any]:
    reach = reach_of(card.id, column, viewer) if column else below
    unreached = below.nodes.keys() - reach.nodes.keys() if column else ()
    spared = heapq.nsmallest(listed or len(unreached), unreached)
    nodes, by_team = list(reach.nodes), _places_by_team(reach)
    shown = [[nodes[place] for place in places[: listed or None]] for places in by_team]
    cards = cards_for(itertools.chain(spared, *shown))
    # The nodes are in the order of their uses, so each use ends at some place.
    ends = [
        bisect_right(nodes, rank, key=lambda node: _RANK[reach.nodes[node][0]]) for rank in _RANK.values()
    ]
    groups = [
        _group(_counts(places, ends), [cards[node] for node in own], reach)
        for places, own in zip(by_team, shown, strict=True)
    ]
    groups.sort(
        key=lambda each: (each["team"] is None, [-count for count in each["counts"].values()], each["team"])
    )
    return {
        "node": card.as_json(),
        "column": column or None,
        "url": full_url(card.impact_url + (f"&column={quote(column)}" if column else "")),
        "recorded": bool(below.nodes),
        "counts": {use: sum(each["counts"][use] for each in groups) for use in USES}
        | {UNAFFECTED: len(below.nodes) - len(reach.nodes)},
        "teams": groups,
        UNAFFECTED: sorted((cards[node].as_json() for node in spared), key=lambda each: each["label"]),
    }


def _places_by_team(reach: Reach) -> list[list[int]]:
    """Returns, for each set of owners, the sorted places that its tables have among the nodes."""
    place_of = dict(zip(reach.nodes, itertools.count()))
    by_team: dict[frozenset[int], list[int]] = defaultdict(list)
    for owner_ids, packed in rows_of(_BY_OWNERS, [ids_text(place_of)]) if place_of else []:
        by_team[frozenset(owner_ids)] += map(place_of.__getitem__, unpacked_ids(packed))
    return list(map(sorted, by_team.values()))


def _counts(places: list[int], ends: list[int]) -> dict[str, int]:
    spans = itertools.pairwise([0, *(bisect_left(places, end) for end in ends)])
    return {use: end - start for use, (start, end) in zip(USES, spans, strict=True)}


def _group(counts: dict[str, int], shown: list[Card], reach: Reach) -> dict[str, Any]:
    paged = Counter(filter(None, (card.on_call for card in shown)))
    tables = [
        card.as_json() | {"use": use, "depth": depth, "columns": sorted(reach.columns.get(card.id, ()))}
        for card in shown
        for use, depth in [reach.nodes[card.id]]
    ]
    return {
        "team": shown[0].team,
        "owners": shown[0].owners,
        "on_call": paged.most_common(1)[0][0] if paged else None,
        "count": sum(counts.values()),
        "counts": counts,
        "tables": sorted(tables, key=lambda each: (_RANK[each["use"]], each["depth"], each["label"])),
    }
