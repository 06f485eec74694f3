"""Groups the neighbours of a node by dataset, where they are too many to draw."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_app.graph.cards import hidden_among
from lineage_app.graph.walks import Direction, query_for
from portal.accounts.viewer import Viewer
from portal.db.rows import rows_of

_MOST_GROUPS = 12
_NEIGHBOURS = """
    SELECT node.id, CASE WHEN node.dataset = '' THEN split_part(node.fqn, ':', 1)
        ELSE node.project || '.' || node.dataset END
    FROM lineage_app_edge JOIN lineage_app_node node ON node.id = {1} WHERE {0} = %s {2} ORDER BY node.fqn
"""


class Group(NamedTuple):
    node: int
    direction: Direction
    # A dataset, or for what is in none its system.
    place: str
    members: list[int]

    @property
    def key(self) -> str:
        return f"{self.node}:{self.direction}:{self.place}"


@dataclass
class Fans:
    viewer: Viewer
    # The keys of the groups whose tables are drawn.
    opened: Collection[str] = ()
    with_retired: bool = False
    groups: dict[str, Group] = field(default_factory=dict)

    def choose(self, node: int, direction: Direction) -> list[int]:
        """Returns the neighbours to draw one by one, and notes the groups of the others."""
        found = rows_of(query_for(_NEIGHBOURS, direction, self.with_retired), [node])
        hidden, by_place = hidden_among([pk for pk, _ in found], self.viewer), defaultdict(list)
        for pk, place in found:
            if pk not in hidden:
                by_place[place].append(pk)
        largest_first = sorted(by_place.items(), key=lambda each: -len(each[1]))
        groups = [Group(node, direction, *each) for each in largest_first]
        closed = [each for each in groups if each.key not in self.opened and len(each.members) > 1]
        self.groups |= {each.key: each for each in closed[:_MOST_GROUPS]}
        return [
            pk for each in groups if each.key in self.opened or len(each.members) == 1 for pk in each.members
        ]
