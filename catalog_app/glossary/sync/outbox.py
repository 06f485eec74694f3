"""Putting changed nodes and links into the outbox. An item names its subject; what to send is read later."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import F, Q

from catalog_app.entries.names import LAKES_GROUP
from catalog_app.glossary.sync import wire
from catalog_app.glossary.validation import Change
from catalog_app.terms.models import Link, Node, Status, Term
from portal.accounts.viewer import SYSTEM, Viewer
from portal.db.rows import new_row
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.stale_guard import same
from portal.work.leases import unleased

NODE_KIND, LINK_KIND = "glossary.node", "glossary.link"
State = OutboxItem.State


def mark_unsent(change: Change) -> bool:
    """Notes which fields Dataplex has to get. False if none."""
    node, before, after = change
    was_published = before is not None and not before["deleted"] and before.get("status") != Status.DRAFT
    if not node.home.in_dataplex or not (was_published or node.is_published):
        return False
    fields = [*wire.fields_of(node), wire.EXISTS]
    if before and was_published == node.is_published:
        fields = [name for name in fields if name in after]
        words = [item for item in before.get("synonyms", []) if isinstance(item, str)]
        if "synonyms" in fields and isinstance(node, Term) and same(words, node.synonyms):
            fields.remove("synonyms")
    remote = node.remote | {wire.EXISTS: True} if node.remote is not None else {}
    node.unsent = {name: remote.get(name) for name in fields} | node.unsent
    return bool(fields)


def queue_nodes(nodes: list[Node], author: Viewer) -> None:
    unborn = [node for node in nodes if node.remote is None and not node.is_published]
    called_off = _call_off({node.lane for node in unborn})
    for model in {type(node) for node in unborn}:
        ids = [node.pk for node in unborn if type(node) is model and node.lane in called_off]
        model._default_manager.filter(pk__any=ids).update(unsent={})
    # What holds others is created first, and deleted last.
    order = {"glossary": 1, "category": 2, "term": 3}
    nodes = sorted(
        nodes, key=lambda node: (not node.is_published, order[node.noun] * (1 if node.is_published else -1))
    )
    wanted = [
        (node.lane, node.home.source, dict[str, Any]()) for node in nodes if node.lane not in called_off
    ]
    _queue(NODE_KIND, wanted, author)


def _call_off(lanes: set[str]) -> set[str]:
    """Closes the items that no worker has tried yet. Returns their lanes."""
    untried = OutboxItem.objects.filter(unleased(), lane__in=lanes, closed_at=None, attempts=0, payload={})
    found = dict(untried.select_for_update().values_list("pk", "lane")) if lanes else {}
    if found:
        items.close(OutboxItem.objects.filter(pk__any=list(found)), State.DISCARDED)
    return set(found.values())


def queue_links(link_ids: Iterable[int], author: Viewer) -> None:
    if ids := list(link_ids):
        _queue_links(Q(pk__any=ids), author, again=True)


def queue_waiting_links(condition: Q) -> None:
    """Queues the links that had to wait because Dataplex lacked one of their ends."""
    _queue_links(condition, SYSTEM, again=False)


def _queue_links(condition: Q, author: Viewer, *, again: bool) -> None:
    to_asset = Q(kind=Link.Kind.DEFINITION, entry__is_draft=False, entry__source__kind=Source.Kind.GOOGLE)
    to_asset &= ~Q(entry__group__group_id=LAKES_GROUP)
    links = Link.objects.filter(
        condition,
        to_asset | Q(entry__term__remote__isnull=False),
        is_unsent=True,
        term__remote__isnull=False,
    ).annotate(term_source=F("term__entry__source"), term_scope=F("term__entry__scope"))
    rows = list(
        links.order_by("id").values_list(
            "pk", "kind", "entry__source", "term_source", "entry__scope", "term_scope"
        )
    )
    sources = Source.objects.in_bulk({pk for row in rows for pk in row[2:4]})
    # A link to an asset is stored in the asset's project.
    wanted = [
        (
            f"link:{pk}",
            sources[of_entry if kind == Link.Kind.DEFINITION else of_term],
            {"scopes": list(map(str, scopes))},
        )
        for pk, kind, of_entry, of_term, *scopes in rows
    ]
    _queue(LINK_KIND, wanted, author, again=again)


def _queue(
    kind: str,
    wanted: Sequence[tuple[str, Source, dict[str, Any]]],
    author: Viewer,
    *,
    again: bool = True,
) -> None:
    """An open item serves for later edits too. With `again`, one that was stuck is tried anew."""
    if not wanted:
        return
    waiting = OutboxItem.objects.filter(lane__in=[lane for lane, _, _ in wanted], closed_at=None)
    states = dict(waiting.values_list("lane", "state"))
    for lane, source, _ in wanted if again else []:
        if states.get(lane) in (State.CONFLICT, State.REFUSED):
            items.send(waiting.filter(lane=lane), source)
    shared = {"kind": kind, "author_id": author.pk}
    items.add_items(
        [
            new_row(
                OutboxItem,
                lane=lane,
                source_id=source.pk,
                state=State.SENDING.value if source.write_back else State.KEPT.value,
                payload=payload,
                **shared,
            )
            for lane, source, payload in wanted
            if lane not in states
        ]
    )
