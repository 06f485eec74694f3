"""Two names for one dataset, such as a table and the folder of its files."""

from collections.abc import Mapping

from django.db.models import Q
from django.db.models.expressions import RawSQL

from lineage_app.graph import merge, rows
from lineage_app.graph.models import Assertion, Link, Node, Run
from lineage_app.graph.nodes import known_node_ids, node_ids
from lineage_app.graph.services import refresh_edges


def are_known(symlinks: Mapping[str, str]) -> bool:
    ids = known_node_ids([*symlinks, *symlinks.values()])
    return all(other in ids and ids[other] == ids.get(name) for other, name in symlinks.items())


def join_names(symlinks: Mapping[str, str]) -> None:
    """Makes each key another name for its value. The caller has Lock.LINEAGE alone."""
    for other, name in symlinks.items():
        ids = node_ids([other, name])
        old, new = (Node.objects.get(pk=ids[each]) for each in (other, name))
        # A table in BigQuery keeps its name, which is also its entry's.
        if old != new and not (old.project and new.project):
            _move(*((new.pk, old.pk) if old.project else (old.pk, new.pk)))


def _move(old: int, new: int) -> None:
    links = rows.links_where("WHERE source_id IN (%s, %s) OR target_id IN (%s, %s)", [old, new] * 2)
    pairs = {(link.source_id, link.target_id) for link in links}
    Link.objects.filter(Q(source=old) | Q(target=old)).delete()
    kept: dict[tuple[int, int, int], rows.LinkRow] = {}
    for link in sorted(links, key=lambda each: each.last_seen):
        link.source_id, link.target_id = (
            new if end == old else end for end in (link.source_id, link.target_id)
        )
        if earlier := kept.get(key := (link.source_id, link.target_id, link.process_id)):
            link.first_seen = min(link.first_seen, earlier.first_seen)
            link.whole_at = merge.latest(link.whole_at, earlier.whole_at)
        if link.source_id != link.target_id:
            kept[key] = link
    rows.save_rows(list(kept.values()), [])
    refresh_edges(pairs | {key[:2] for key in kept})
    moved = RawSQL("array_replace(outputs, %s::bigint, %s::bigint)", [old, new])
    Run.objects.filter(outputs__contains=[old]).update(outputs=moved)
    Assertion.objects.filter(node=old).update(node=new)
    Node.objects.filter(Q(pk=old) | Q(same_as=old)).update(same_as=new)
