"""How many tables are owned and described: now, over time, and where it is most worth mending."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, Q, Sum
from django.utils import timezone

from catalog_app.coverage.models import CoverageStep
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.ownership.models import Owner
from catalog_app.search.models import SearchDocument
from portal.accounts.models import User
from portal.work.jobs import JobContext

JOB = "catalog.record_coverage"
RECORDED_EVERY = timedelta(hours=1)
GROUPINGS = {"project": ("project",), "dataset": ("project", "dataset"), "team": ("team_id",)}
GAPS = {"unowned": Q(team=None), "undescribed": Q(described=False)}
_PLACE = ("scope_id", "project", "dataset", "team_id")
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


def coverage_by(user: User, grouping: str, **within: Any) -> list[Coverage]:
    """Largest gaps first. `within` takes project, dataset and team_id."""
    tables = SearchDocument.objects.visible_to(user).tables().filter(**within).values(*GROUPINGS[grouping])
    counts = {
        "n": Count("*"),
        "n_owned": Count("team_id"),
        "n_described": Count("entry", filter=Q(described=True)),
    }
    rows = [
        Coverage(row.pop("n"), row.pop("n_owned"), row.pop("n_described"), **row)
        for row in tables.annotate(**counts)
    ]
    if grouping == "team":
        names = dict(
            Owner.objects.filter(pk__any=[row.team_id for row in rows if row.team_id]).values_list(
                "pk", "name"
            )
        )
        for row in rows:
            row.team = names.get(row.team_id or 0)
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


def total_of(rows: list[Coverage]) -> Coverage:
    return Coverage(sum(r.tables for r in rows), sum(r.owned for r in rows), sum(r.described for r in rows))


def trend(user: User, now: Coverage, **within: Any) -> list[Coverage]:
    """The days on which something moved, and today as it stands."""
    today, running, points = timezone.now().date(), Coverage(0, 0, 0), []
    if "team_id" in within:
        team_id = within.pop("team_id")
        within["team_id__in"] = Owner.objects.filter(Q(pk=team_id) | Q(merged_into=team_id)).values("pk")
    steps = (
        CoverageStep.objects.visible_to(user)
        .filter(day__lt=today, **within)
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


def work_list(user: User, gap: str = "", **within: Any) -> EntryQuerySet:
    tables = Entry.objects.visible_to(user).live().tables().filter(is_older_shard=False, **within)
    return tables.filter(GAPS.get(gap) or GAPS["unowned"] | GAPS["undescribed"]).order_by("-use_count", "id")


def record_coverage(context: JobContext) -> Iterator[None]:
    """Replaces today's steps with what has moved since yesterday."""
    today = timezone.now().date()
    tables, described = Counter[tuple[Any, ...]](), Counter[tuple[Any, ...]]()
    now = (
        SearchDocument.objects.tables()
        .values_list(*_PLACE)
        .annotate(Count("entry"), n=Count("entry", filter=Q(described=True)))
    )
    before = (
        CoverageStep.objects.filter(day__lt=today)
        .values_list(*_PLACE)
        .annotate(Sum("tables"), n=Sum("described"))
    )
    for sign, rows in ((1, list(now)), (-1, list(before))):
        for *place, count, with_description in rows:
            tables[tuple(place)] += sign * count
            described[tuple(place)] += sign * with_description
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
