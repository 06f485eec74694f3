"""Putting items into the outbox and moving them between states. Callers hold a transaction."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from portal.accounts.viewer import Viewer
from portal.db.rows import insert_rows
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.work.leases import database_time, unleased
from portal.work.wake import wake

State = OutboxItem.State


def add_item(
    kind: str,
    source: Source,
    *,
    lane: str,
    send: bool,
    author: Viewer,
    payload: dict[str, Any] | None = None,
) -> OutboxItem:
    state = State.SENDING if send else State.KEPT
    item = OutboxItem(
        kind=kind, source=source, lane=lane, state=state, author=author.person, payload=payload or {}
    )
    add_items([item])
    return item


def add_items(items: list[OutboxItem]) -> None:
    if not items:
        return
    now = database_time()
    for item in items:
        item.due_at = now
    insert_rows(items)
    if any(item.state == State.SENDING for item in items):
        wake("portal.deliver_outbox")


def send(items: QuerySet[OutboxItem], source: Source) -> None:
    if items.update(
        state=State.SENDING, source=source, reason="", remedy="", attempts=0, faults=0, due_at=Now()
    ):
        wake("portal.deliver_outbox")


def close(items: QuerySet[OutboxItem], state: str) -> None:
    if items.update(state=state, closed_at=Now()):
        # Something may have been waiting behind them.
        wake("portal.deliver_outbox")


def tried_by(replaced: Iterable[OutboxItem]) -> dict[str, Any]:
    """Returns what a new item's payload must remember of the tries of the items that it replaces."""
    tried: dict[str, list[Any]] = {}
    for item in replaced:
        for name, values in item.payload.get("tried", {}).items():
            tried[name] = [*tried.get(name, []), *values]
    return {"tried": tried} if tried else {}


def keep_unsent(source: Source) -> None:
    OutboxItem.objects.filter(unleased(), source=source, state=State.SENDING).update(state=State.KEPT)


def count_unsent(source: Source) -> dict[str, int]:
    unsent = OutboxItem.objects.filter(source=source, closed_at=None)
    return {"changes that Dataplex does not have": unsent.count()} if source.is_google else {}


def erase_items(source: Source, actor: Viewer) -> None:
    OutboxItem.objects.filter(source=source).delete()
