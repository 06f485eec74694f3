"""Puts the writes that wait for a decision into the inbox."""

from collections.abc import Collection

from portal.inbox.sections import Item, Section
from portal.outbox.decisions import undecided_writes
from portal.outbox.kinds import write_for
from portal.outbox.models import OutboxItem


def _as_item(item: OutboxItem) -> Item:
    subject, url = write_for(item).subject()
    return Item(item.pk, f"{subject}: {item.reason}", url, item.created_at, {"title": subject, "write": item})


def section_for(key: str, title: str, order: int, kinds: Collection[str]) -> Section:
    return Section(
        key,
        title,
        order,
        lambda user: undecided_writes(user).filter(kind__in=kinds),
        _as_item,
        "inbox/write.html",
    )
