"""Scans, the worst first."""

from dataclasses import dataclass
from typing import Any

from django.contrib.postgres.aggregates import BoolOr
from django.contrib.postgres.fields import ArrayField
from django.db.models import (
    BigIntegerField,
    Case,
    Exists,
    F,
    Func,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast

from catalog_app.entries.hidden_names import HiddenNames
from catalog_app.index.models import IS_A_TABLE, DocumentCount, SearchDocument, of_owners
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import own_owner_ids
from portal.accounts.models import User
from portal.db.rows import rows_of
from quality_app.health.models import RuleTrack
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, ScanQuerySet, Status

MINE, NO_TEAM, SLIDING = "mine", "none", "sliding"
_UNALARMING = (Status.PASSED, Status.NO_ROWS, Status.OUTDATED, Status.NEVER_SCANNED)
_SHOWN = Case(
    When(entry__has_failing_upstream=True, status__in=_UNALARMING, then=Value(Status.UPSTREAM_FAILING)),
    default=F("status"),
)
# The worst status has the place 0.
_RANK = Func(
    Cast(Value(Status.values), ArrayField(TextField())),
    Cast("shown", TextField()),
    template="array_position(%(expressions)s) - 1",
    output_field=BigIntegerField(),
)


@dataclass
class Filters:
    # A team's id, MINE or NO_TEAM.
    team: str = ""
    project: str = ""
    dimension: str = ""
    status: str = ""
    table: str = ""


def scans_for(user: User, filters: Filters) -> ScanQuerySet:
    """Returns the scans that fit every filter but the one for status."""
    scans = Scan.objects.visible_to(user).judging()
    if filters.team == MINE:
        scans = scans.filter(entry__owner_ids__overlap=list(own_owner_ids(user)))
    elif filters.team:
        scans = scans.filter(
            Q(entry__owner_ids__contains=[int(filters.team)]) if _is_id(filters.team) else Q(entry__team=None)
        )
    if filters.project:
        scans = scans.filter(table__startswith=f"{filters.project}.")
    if filters.dimension:
        scans = scans.filter(dimensions__has_key=filters.dimension)
    if filters.table:
        scans = scans.filter(Q(table__icontains=filters.table) | Q(name__icontains=filters.table))
    return scans.annotate(shown=_SHOWN)


def totals_of(scans: QuerySet[Scan], tables: int) -> dict[str, int]:
    """Counts tables, each under its worst status. `tables` is how many there are, with and without scans."""
    worst = scans.order_by().values("entry", "table").annotate(rank=Min(_RANK), slides=BoolOr("is_sliding"))
    totals, scanned = dict.fromkeys([*Status.values, SLIDING], 0), 0
    for entry, place, slides in worst.values_list("entry", "rank", "slides"):
        totals[Status.values[place]] += 1
        totals[SLIDING] += slides
        scanned += entry is not None
    totals[Status.NEVER_SCANNED] += max(0, tables - scanned)
    return totals


def count_tables(user: User, filters: Filters) -> int:
    if filters.dimension:
        return 0
    fits = Q(project=filters.project) if filters.project else Q()
    if filters.team == MINE:
        fits &= of_owners(list(own_owner_ids(user)))
    elif filters.team:
        fits &= of_owners([int(filters.team)]) if _is_id(filters.team) else Q(team_id=None)
    if filters.table:
        fits &= Q(name__contains=filters.table.lower())
        return SearchDocument.objects.visible_to(user).filter(fits, IS_A_TABLE).count()
    counts = DocumentCount.objects.visible_to(user).tables().filter(fits)
    return counts.aggregate(total=Sum("number", default=0))["total"]


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19


def worst_first(scans: QuerySet[Scan], filters: Filters) -> QuerySet[Scan]:
    if filters.status:
        scans = scans.filter(Q(is_sliding=True) if filters.status == SLIDING else Q(shown=filters.status))
    order: list[Any] = [
        _RANK,
        "-is_sliding",
        F("score").asc(nulls_last=True),
        F("entry__use_count").desc(nulls_last=True),
    ]
    if filters.dimension:
        order.insert(0, Case(When(**{f"dimensions__{filters.dimension}__lt": 100}, then=0), default=1))
    return scans.order_by(*order, "table", "id")


def rows_for(ids: list[int], user: User) -> list[Scan]:
    """Returns the scans in the order of the ids, with all that a dashboard row shows."""
    incident = Incident.objects.unresolved().filter(scan=OuterRef("pk"))
    scans = Scan.objects.filter(pk__in=ids).annotate(
        shown=_SHOWN,
        owners=F("entry__owners"),
        own_table=F("entry__table_id"),
        incident=Subquery(incident.values("pk")),
        acknowledged_by=Subquery(incident.values("acknowledged_by")),
        has_mute=Exists(RuleTrack.objects.filter(scan=OuterRef("pk"), muted_until__isnull=False)),
    )
    by_id = {each.pk: each for each in scans.defer("definition", "applied")}
    for scan in by_id.values():
        scan.summary = HiddenNames.for_user(user).in_json(scan.summary, scan.table)
    return [by_id[pk] for pk in ids if pk in by_id]


def choices_for(user: User) -> dict[str, Any]:
    """Returns what the filters offer."""
    scans = Scan.objects.visible_to(user).judging().order_by()
    inner, parameters = scans.values("table", "dimensions").query.sql_with_params()
    listed = rows_of(
        f"""WITH own AS ({inner}) SELECT
            ARRAY(SELECT DISTINCT substring("table" FROM '^(.*)\\.[^.]*\\.[^.]*$') FROM own
                WHERE "table" LIKE '%%.%%.%%' ORDER BY 1),
            ARRAY(SELECT DISTINCT jsonb_object_keys(dimensions) FROM own ORDER BY 1)""",
        parameters,
    )
    owner_ids = scans.values_list(Func("entry__owner_ids", function="unnest", output_field=BigIntegerField()))
    teams = Owner.objects.filter(pk__in=owner_ids).values_list("pk", "name")
    return {
        "teams": [(str(pk), name) for pk, name in teams],
        "projects": listed[0][0],
        "dimensions": listed[0][1],
    }
