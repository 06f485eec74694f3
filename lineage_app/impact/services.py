"""The impact of a change, by owner. Tables that have the same owners form one group."""

import heapq
import itertools
from collections import Counter, defaultdict
from operator import itemgetter
from typing import Any
from urllib.parse import quote

from lineage_app.graph.cards import WITH_ENTRIES, Card, cards_for
from lineage_app.impact.reach import Reach, reach_of
from lineage_app.impact.reports import UNAFFECTED, USES
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, rows_of
from portal.pages import full_url

_BY_OWNERS = f"""
    SELECT coalesce(entry.owner_ids, '{{}}'), array_agg(node.id) FROM {WITH_ENTRIES}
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
    by_team: dict[frozenset[int], list[int]] = defaultdict(list)
    for owner_ids, ids in rows_of(_BY_OWNERS, [ids_text(reach.nodes)]) if reach.nodes else []:
        by_team[frozenset(owner_ids)] += ids
    places = dict(zip(reach.nodes, itertools.count()))
    shown = {team: sorted(ids, key=places.__getitem__)[: listed or None] for team, ids in by_team.items()}
    cards = cards_for([*spared, *(node for ids in shown.values() for node in ids)])
    groups = [_group(ids, [cards[node] for node in shown[team]], reach) for team, ids in by_team.items()]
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


def _group(ids: list[int], shown: list[Card], reach: Reach) -> dict[str, Any]:
    counts = Counter(map(itemgetter(0), map(reach.nodes.__getitem__, ids)))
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
        "count": len(ids),
        "counts": {use: counts[use] for use in USES},
        "tables": sorted(tables, key=lambda each: (_RANK[each["use"]], each["depth"], each["label"])),
    }
