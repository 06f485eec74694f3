"""One inbox. Its items are read from the work itself, so they go when the work is done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from portal.accounts.models import User
from portal.inbox.models import Notice

ITEMS_SHOWN = 25


@dataclass(frozen=True)
class Item:
    id: int
    text: str
    url: str
    at: datetime | None
    # For the section's own template.
    subject: Any = None


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    order: int
    waiting_for: Callable[[User], QuerySet[Any] | Sequence[Any]]
    describe: Callable[[Any], Item]
    template: str = "inbox/_item.html"


@dataclass(frozen=True)
class Tray:
    section: Section
    count: int
    items: list[Item]


def _notices(user: User) -> QuerySet[Notice]:
    return Notice.objects.visible_to(user).filter(user=user)


_sections = [Section("news", "News", 90, _notices, lambda each: Item(each.pk, each.text, each.url, each.at))]


def register_section(section: Section) -> None:
    _sections.append(section)
    _sections.sort(key=lambda each: each.order)


def _count(waiting: QuerySet[Any] | Sequence[Any]) -> int:
    return len(waiting) if isinstance(waiting, Sequence) else waiting.count()


def count_waiting(user: User) -> int:
    return sum(_count(section.waiting_for(user)) for section in _sections)


def inbox_of(user: User) -> list[Tray]:
    trays = []
    for section in _sections:
        waiting = section.waiting_for(user)
        if count := _count(waiting):
            trays.append(Tray(section, count, [section.describe(each) for each in waiting[:ITEMS_SHOWN]]))
    return trays


def clear_news(user: User, *, up_to: int) -> None:
    """Clears the person's news, but only as far as they have seen it."""
    Notice.objects.filter(user=user, pk__lte=up_to).delete()
