"""How many tables are owned and described: now, over time, and where it is most worth mending."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Q, Sum
from django.utils import timezone

from catalog_app.coverage.models import CoverageStep
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.index.models import DocumentCount, of_owners
from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.work.jobs import JobContext

JOB = "catalog.record_coverage"
RECORDED_EVERY = timedelta(hours=1)
GROUPINGS = {"project": ("project",), "dataset": ("project", "dataset"), "team": ("team_id", "co_owner_ids")}
GAPS = {"unowned": Q(team=None), "undescribed": Q(described=False)}
_PLACE = ("scope_id", "project", "dataset", "team_id", "co_owner_ids")
_DAYS_SHOWN = 366
_OWNED = Q(team_id__isnull=False)


@dataclass
class Coverage:
    tables: int
    owned: int
    described: int
    project: str | None = None
    dataset: str | None = None
    team_id: int | None = None
    team: str | None = None
    day: date | None = None

    def add(self, tables: int, owned: int, described: int) -> None:
        self.tables += tables
        self.owned += owned
        self.described += described


def _of_owner(team_id: int | None) -> Q:
    """Steps of the past may still carry the id of a spelling that has been merged since."""
    spellings = Owner.objects.filter(Q(pk=team_id) | Q(merged_into=team_id)).values_list("pk", flat=True)
    return of_owners(list(spellings)) if team_id else Q()


def _counted(
    user: User, fields: tuple[str, ...], team_id: int | None = None, **within: Any
) -> list[dict[str, Any]]:
    tables = DocumentCount.objects.visible_to(user).tables().filter(_of_owner(team_id), **within)
    rows = tables.summed_by(*fields, owned=_OWNED, described=Q(described=True))
    return [dict(zip((*fields, "n", "n_owned", "n_described"), each, strict=True)) for each in rows]


def coverage_by(user: User, grouping: str, **within: Any) -> tuple[list[Coverage], Coverage]:
    """Returns the groups, largest gaps first, and the total. `within` takes project, dataset and team_id.

    A table counts for each of its owners, and once in the total.
    """
    total, groups = Coverage(0, 0, 0), dict[tuple[Any, ...], Coverage]()
    for row in _counted(user, GROUPINGS[grouping], **within):
        counts = row.pop("n"), row.pop("n_owned"), row.pop("n_described")
        total.add(*counts)
        co_owners = [{"team_id": pk} for pk in row.pop("co_owner_ids", [])]
        for place in [row, *co_owners]:
            groups.setdefault(tuple(place.values()), Coverage(0, 0, 0, **place)).add(*counts)
    owners = Owner.objects.in_bulk([group.team_id for group in groups.values() if group.team_id])
    for group in groups.values():
        group.team = owners[group.team_id].name if group.team_id else None
    return _largest_gaps_first(list(groups.values())), total


def _largest_gaps_first(rows: list[Coverage]) -> list[Coverage]:
    return sorted(
        rows,
        key=lambda row: (
            row.owned - row.tables,
            row.described - row.tables,
            row.project or "",
            row.dataset or "",
            row.team or "",
        ),
    )


def trend(user: User, now: Coverage, team_id: int | None = None, **within: Any) -> list[Coverage]:
    """Returns the days on which something moved, and today as it stands."""
    today, running, points = timezone.now().date(), Coverage(0, 0, 0), []
    steps = (
        CoverageStep.objects.visible_to(user)
        .filter(_of_owner(team_id), day__lt=today, **within)
        .values_list("day")
        .order_by("day")
    )
    for day, tables, owned, described in steps.annotate(
        Sum("tables"), owned=Sum("tables", filter=_OWNED, default=0), n=Sum("described")
    ):
        running = Coverage(
            running.tables + tables, running.owned + owned, running.described + described, day=day
        )
        points.append(running)
    first = today - timedelta(days=_DAYS_SHOWN)
    earlier = [
        Coverage(p.tables, p.owned, p.described, day=first) for p in points if p.day and p.day <= first
    ]
    recent = [point for point in points if point.day and point.day > first]
    return [*earlier[-1:], *recent, Coverage(now.tables, now.owned, now.described, day=today)]


def work_list(user: User, gap: str = "", team_id: int | None = None, **within: Any) -> EntryQuerySet:
    tables = Entry.objects.visible_to(user).live().tables().filter(is_older_shard=False, **within)
    tables = tables.owned_by([team_id]) if team_id else tables
    return tables.filter(GAPS.get(gap) or GAPS["unowned"] | GAPS["undescribed"]).order_by("-use_count", "id")


def record_coverage(context: JobContext) -> Iterator[None]:
    """Replaces today's steps with what has moved since yesterday."""
    today = timezone.now().date()
    tables, described = Counter[tuple[Any, ...]](), Counter[tuple[Any, ...]]()
    now = DocumentCount.objects.tables().summed_by(*_PLACE, described=Q(described=True))
    before = (
        CoverageStep.objects.filter(day__lt=today)
        .values_list(*_PLACE)
        .annotate(Sum("tables"), n=Sum("described"))
    )
    for sign, rows in ((1, list(now)), (-1, list(before))):
        for *where, co_owner_ids, count, with_description in rows:
            place = (*where, tuple(co_owner_ids))
            tables[place] += sign * count
            described[place] += sign * with_description
    with context.commit(last=True):
        CoverageStep.objects.filter(day=today).delete()
        CoverageStep.objects.bulk_create(
            CoverageStep(
                day=today,
                tables=tables[place],
                described=described[place],
                **dict(zip(_PLACE, place, strict=True)),
            )
            for place in tables
            if tables[place] or described[place]
        )
    yield
