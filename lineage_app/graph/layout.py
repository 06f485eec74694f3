"""Places a neighbourhood's cards from left to right, and routes its edges between them."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lineage_app.graph.rows import Ends

# static/css/lineage.css gives a card and each of its columns this size.
CARD_WIDTH, CARD_HEIGHT, COLUMN_HEIGHT = 232, 84, 24
_MIDDLES = (CARD_HEIGHT / 2, CARD_HEIGHT / 2)
_COLUMN, _ROW, _MARGIN = CARD_WIDTH + 76, CARD_HEIGHT + 28, 44
# The jobs' mark sits where the edges end.
_MARK = 22
_BEND_ROOM = 14
Point = tuple[float, float]
# A layer and a height for each node.
Places = dict[int, tuple[int, float]]
logger = logging.getLogger(__name__)


@dataclass
class Drawing:
    width: int
    height: int
    corners: dict[int, tuple[int, int]]
    _at: dict[int, tuple[int, int]]
    _bends: dict[Ends, list[int]]

    def path(self, source: int, target: int, rows: tuple[int, int] | None = None) -> str:
        """Returns the line between two cards, or between these rows of their lists of columns."""
        at = self._at
        leaves, arrives = (CARD_HEIGHT + (row + 0.5) * COLUMN_HEIGHT for row in rows) if rows else _MIDDLES
        points: list[Point] = [(at[source][0] + CARD_WIDTH, at[source][1] + leaves)]
        is_forward = at[source][0] < at[target][0]
        for x, y in sorted(
            (at[each] for each in self._bends.get((source, target), ())), reverse=not is_forward
        ):
            ends = [(x - _MARK, y + CARD_HEIGHT / 2), (x + CARD_WIDTH, y + CARD_HEIGHT / 2)]
            points += ends if is_forward else ends[::-1]
        return _curve([*points, (at[target][0] - (0 if rows else _MARK), at[target][1] + arrives)])


def drawing_of(depths: dict[int, int], pairs: list[Ends], rows: Mapping[int, int]) -> Drawing:
    """`rows` says how many columns each card lists under it."""
    places, bends = _in_columns(depths), dict[Ends, list[int]]()
    try:
        if pairs:
            places, bends = _laid_out(_without_rings(pairs, depths))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in Rust is no Exception.
        logger.exception("A lineage graph is drawn in plain columns.")
    top, added, at = min(y for _, y in places.values()), Counter[int](), {}
    for node, (layer, y) in sorted(places.items(), key=lambda each: each[1]):
        at[node] = _MARGIN + layer * _COLUMN, _MARGIN + round(y - top) + added[layer]
        added[layer] += rows.get(node, 0) * COLUMN_HEIGHT
    width = max(x for x, _ in at.values()) + CARD_WIDTH + _MARGIN
    height = max(y + rows.get(node, 0) * COLUMN_HEIGHT for node, (_, y) in at.items()) + CARD_HEIGHT + _MARGIN
    return Drawing(width, height, {node: at[node] for node in depths if node in at}, at, bends)


def _curve(points: list[Point]) -> str:
    steps = [f"M{points[0][0]:.0f} {points[0][1]:.0f}"]
    for (x, y), (next_x, next_y) in itertools.pairwise(points):
        # An edge that runs backwards swings out, so that a ring shows as one.
        pull = max(abs(next_x - x) / 2, 36) if next_x >= x else 90
        steps.append(f"C{x + pull:.0f} {y:.0f} {next_x - pull:.0f} {next_y:.0f} {next_x:.0f} {next_y:.0f}")
    return "".join(steps)


def _in_columns(depths: dict[int, int]) -> Places:
    first, filled, places = min(depths.values()), Counter[int](), {}
    for node, depth in depths.items():
        places[node] = depth - first, float(filled[depth] * _ROW)
        filled[depth] += 1
    return places


def _without_rings(pairs: list[Ends], depths: dict[int, int]) -> list[Ends]:
    """Turns round the edge that closes each ring, as seen from upstream. The library stalls on some rings."""
    following = defaultdict(list)
    for source, target in pairs:
        following[source].append(target)
    started: set[int] = set()
    finished: dict[int, int] = {}
    waiting = [(node, False) for node in sorted(depths, key=depths.__getitem__, reverse=True)]
    while waiting:
        node, is_done = waiting.pop()
        if is_done:
            finished[node] = len(finished)
        elif node not in started:
            started.add(node)
            waiting += [(node, True), *((each, False) for each in following[node])]
    return sorted({(a, b) if finished[a] > finished[b] else (b, a) for a, b in pairs})


def _laid_out(pairs: list[Ends]) -> tuple[Places, dict[Ends, list[int]]]:
    """A long edge bends at nodes of its own, whose ids are negative."""
    from fast_sugiyama import from_edges

    # From 0, since the library numbers its bends after them.
    ids: dict[Any, int] = dict(enumerate(sorted({end for pair in pairs for end in pair})))
    order = {node: place for place, node in ids.items()}
    numbered = [(order[source], order[target]) for source, target in pairs]
    options: Any = {"vertex_spacing": _ROW, "dummy_vertices": True, "dummy_size": _BEND_ROOM / _ROW}
    [(positions, _, _, segments)] = from_edges(numbered, transpose=len(pairs) < 150, **options)
    heights = sorted({y for _, (_, y) in positions}, reverse=True)
    places = {ids.get(node, -int(node) - 1): (heights.index(y), float(x)) for node, (x, y) in positions}
    following = defaultdict(list)
    for start, end in segments or ():
        following[ids.get(start, -int(start) - 1)].append(ids.get(end, -int(end) - 1))
    bends: dict[Ends, list[int]] = {}
    for source in ids.values():
        for node in following[source]:
            passed = []
            while node < 0:
                passed.append(node)
                node = following[node][0]
            bends[source, node] = bends[node, source] = passed or bends.get((source, node), [])
    return places, bends
