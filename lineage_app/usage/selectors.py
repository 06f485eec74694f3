"""How a table is used, from BigQuery's job history, and which tables are not used at all."""

from collections import Counter
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import BooleanField, F, Max, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import maintains
from lineage_app.google.models import CommonQuery, DailyUse, JobsMark
from lineage_app.google.usage import DAYS_COUNTED, DAYS_KEPT, first_day
from lineage_app.graph.cards import WITH_ENTRIES, cards_for, hidden_among
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.models import Edge
from portal.accounts.models import User
from portal.accounts.viewer import Viewer

_LISTED, _QUERIES_SHOWN, _QUERIES_READ, _MOST_CONSUMERS = 10, 5, 300, 50
# Job history that is further behind says nothing of today.
_MOST_BEHIND = timedelta(days=2)
# NOT IN would take quadratic time once the tables in use no longer fit in PostgreSQL's memory.
_IS_UNUSED = f"""NOT EXISTS (
    SELECT FROM {WITH_ENTRIES} WHERE entry.id = catalog_app_entry.id AND (
        EXISTS (SELECT FROM lineage_app_dailyuse WHERE node_id = node.id AND reads > 0 AND day >= %s)
        OR EXISTS (
            SELECT FROM lineage_app_edge
            WHERE source_id = coalesce(node.same_as_id, node.id) AND retired_at IS NULL
        )
    )
)"""


def readers_of(node: int) -> Counter[str]:
    days = DailyUse.objects.filter(node=node, day__gte=first_day(DAYS_COUNTED))
    readers = sum(map(Counter, days.values_list("readers", flat=True)), Counter[str]())
    del readers[""]
    return readers


def consumers_of(node: int, viewer: Viewer) -> list[Any]:
    """Returns the cards of the tables and reports that read it directly."""
    ids = set(Edge.objects.filter(source=node, retired_at=None).values_list("target", flat=True))
    cards = cards_for(ids - hidden_among(ids, viewer)).values()
    return sorted(
        (each for each in cards if not each.deleted_at), key=lambda each: (-(each.use_count or 0), each.fqn)
    )


def _by_team(readers: Counter[str]) -> Counter[str]:
    members = Owner.objects.teams().filter(merged_into=None, members__is_active=True)
    reads, teams = {account.lower(): count for account, count in readers.items()}, Counter[str]()
    for address, team in members.values_list("members__email", "name"):
        teams[team] += reads.get(address.lower(), 0)
    return +teams


def _ranked(counts: Counter[Any]) -> list[dict[str, Any]]:
    return [{"name": name, "reads": reads} for name, reads in counts.most_common(_LISTED)]


def usage_of(entry: Entry, user: User) -> dict[str, Any]:
    """Only owners and stewards get readers' names. A query that names a hidden table is left out."""
    node, columns, joins = card_of_entry(entry).id, Counter[str](), Counter[str]()
    reads, readers = dict(DailyUse.objects.filter(node=node).values_list("day", "reads")), readers_of(node)
    queries = list(CommonQuery.objects.filter(node=node).order_by("-jobs", "digest")[:_QUERIES_READ])
    hidden = hidden_among({pk for each in queries for pk in each.nodes}, user)
    queries = [each for each in queries if hidden.isdisjoint(each.nodes)]
    for query in queries:
        columns.update(dict.fromkeys(query.columns, query.jobs))
        joins.update({f"{own} = {table}.{other}": query.jobs for own, table, other in query.joins})
    days, first_read = [first_day(ago) for ago in range(DAYS_KEPT, -1, -1)], min(reads, default=date.max)
    return {
        "days": [{"day": day, "reads": reads.get(day, 0)} for day in days if day >= first_read],
        "reader_count": len(readers),
        "readers": _ranked(readers) if maintains(user, entry) else None,
        "teams": _ranked(_by_team(readers)),
        "columns": _ranked(columns),
        "joins": _ranked(joins),
        "queries": [{"name": each.sql, "reads": each.jobs} for each in queries[:_QUERIES_SHOWN]],
        "consumers": [each.as_json() for each in consumers_of(node, user)[:_MOST_CONSUMERS]],
    }


def unused_tables(user: User) -> tuple[QuerySet[Entry], datetime]:
    """Returns them with the largest first, and since when all job history is known."""
    now = timezone.now()
    marks = JobsMark.objects.exclude(
        source__in=JobsMark.objects.filter(until__lt=now - _MOST_BEHIND).values("source")
    )
    # A mark without a start is from a time when only the days that are counted were kept.
    known = marks.aggregate(since=Max(Coalesce("since", now - timedelta(days=DAYS_COUNTED))))["since"] or now
    since = max(known, now - timedelta(days=DAYS_KEPT))
    tables = Entry.objects.visible_to(user).live().filter(kind="table", is_older_shard=False, use_count=0)
    unused = tables.filter(
        RawSQL(_IS_UNUSED, [first_day(DAYS_KEPT)], output_field=BooleanField()),
        source__in=list(marks.values_list("source", flat=True)),
        created_at__lt=since,
    )
    return unused.annotate(size=F("bigquery_facts__size")).order_by(
        F("size").desc(nulls_last=True), "id"
    ), since
