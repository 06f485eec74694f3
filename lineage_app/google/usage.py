"""Who reads and who writes a table. It ranks search and work lists, and suggests an owner."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import orjson
from django.db import transaction
from django.utils import timezone

from catalog_app.aspects.contributed import QUERY_HISTORY
from catalog_app.derived import REFRESH_BATCH
from catalog_app.edits.contributions import Contributor
from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Owner
from lineage_app.google.models import CommonQuery, DailyUse
from lineage_app.graph import names as node_names
from lineage_app.graph import services
from lineage_app.graph.cards import WITH_ENTRIES
from lineage_app.graph.facts import Claim, Flows, ProcessFacts
from lineage_app.graph.models import Origin
from lineage_app.graph.nodes import node_ids
from portal.db.rows import in_batches, rows_of
from portal.sources.models import Source

DAYS_COUNTED, DAYS_KEPT = 30, 90
REPORTS = "looker-studio"
SAID_BY_JOBS = Contributor(QUERY_HISTORY, "Query history")
_MOST_WRITERS, _MOST_READERS = 3, 100
# A smaller change is not worth a new search document.
_NOTABLE_CHANGE = 0.1
_USE = f"""
    SELECT entry.id, entry.team_id, sum(reads)::bigint,
        array_agg(writers::text) FILTER (WHERE writers <> '{{}}')
    FROM {WITH_ENTRIES} JOIN lineage_app_dailyuse ON node_id = node.id
    WHERE entry.source_id = %s AND entry.deleted_at IS NULL AND day >= %s GROUP BY entry.id
"""


def add_use(reads: list[Any], claims: list[Claim]) -> None:
    """The caller has Lock.LINEAGE alone."""
    readers: dict[tuple[str, date], Counter[str]] = defaultdict(Counter)
    reports: dict[tuple[str, date], set[str]] = defaultdict(set)
    writers: dict[tuple[str, date], Counter[str]] = defaultdict(Counter)
    mentioned = {row.name for row in reads if not row.is_sure}
    known = set(Entry.objects.filter(table_id__in=mentioned).values_list("table_id", flat=True))
    for row in reads:
        if (row.is_sure or row.name in known) and "INFORMATION_SCHEMA" not in row.name:
            readers[fqn := node_names.fqn_in_sql(row.name), row.day][row.account or ""] += row.jobs
            if row.report and fqn:
                reports[row.report, row.day].add(fqn)
    services.record([_claim_of_report(*key, tables) for key, tables in reports.items()])
    for run in (
        each for claim in claims for each in claim.runs if each.account and each.state == "succeeded"
    ):
        writers[run.outputs[0], run.last_event_at.date()][run.account] += 1
    days = {key for key in readers.keys() | writers.keys() if key[0]}
    ids = node_ids(fqn for fqn, _ in days)
    stored = DailyUse.objects.filter(node__any=list(ids.values()), day__in={day for _, day in days})
    rows = {each.pk: each for each in stored}
    for fqn, day in days:
        row = rows.setdefault((ids[fqn], day), DailyUse(node_id=ids[fqn], day=day))
        row.reads += readers[fqn, day].total()
        row.readers = dict((Counter(row.readers) + readers[fqn, day]).most_common(_MOST_READERS))
        row.writers = dict(Counter(row.writers) + writers[fqn, day])
    DailyUse.objects.bulk_create(
        rows.values(),
        5000,
        update_conflicts=True,
        unique_fields=["node", "day"],
        update_fields=["reads", "writers", "readers"],
    )


def _claim_of_report(report: str, day: date, tables: set[str]) -> Claim:
    """No label gives a report's title, so it goes by its id."""
    process = ProcessFacts(Origin.JOBS, REPORTS, f"Looker Studio report {report}")
    flows: Flows = dict.fromkeys((each, node_names.joined("custom", REPORTS, report)) for each in tables)
    return Claim(process, datetime.combine(day, time(), UTC), flows)


def first_day(days: int) -> date:
    return timezone.now().date() - timedelta(days=days)


def publish(source: Source) -> None:
    DailyUse.objects.filter(day__lt=first_day(DAYS_KEPT)).delete()
    CommonQuery.objects.filter(last_day__lt=first_day(DAYS_COUNTED)).delete()
    use = [
        (entry, team, reads, sum((Counter(orjson.loads(each)) for each in days or ()), Counter[str]()))
        for entry, team, reads, days in rows_of(_USE, [source.pk, first_day(DAYS_COUNTED)])
    ]
    teams = _teams_by_account(use)
    stored = dict(SAID_BY_JOBS.aspects().filter(entry__source=source).values_list("entry", "data"))
    said: dict[int, dict[str, Any]] = {pk: {} for pk in stored}
    for entry, team, reads, writers in use:
        before = stored.get(entry, {}).get("reads", 0)
        said[entry] = {"reads": before if abs(reads - before) <= before * _NOTABLE_CHANGE else reads}
        if writers and not team:
            recent = sorted(writers.items(), key=lambda each: (-each[1], each[0]))[:_MOST_WRITERS]
            said[entry]["writers"] = [
                {"account": name, "jobs": jobs} | teams.get(name, {}) for name, jobs in recent
            ]
    for batch in in_batches((pk for pk in said if said[pk] != stored.get(pk)), REFRESH_BATCH):
        with transaction.atomic():
            SAID_BY_JOBS.contribute({pk: said[pk] for pk in batch})


def _teams_by_account(use: list[tuple[int, int | None, int, Counter[str]]]) -> dict[str, dict[str, str]]:
    written: dict[str, Counter[int]] = defaultdict(Counter)
    for _, team, _, writers in use:
        for account in writers:
            written[account].update([team] if team else [])
    names, teams = dict(Owner.objects.teams().values_list("pk", "name")), {}
    members = (
        Owner.objects.teams()
        .filter(merged_into=None, members__is_active=True)
        .values_list("members__email", "name")
    )
    by_address = {address.lower(): name for address, name in members}
    for account, counts in written.items():
        if name := by_address.get(account.lower()):
            teams[account] = {"team": name, "because": "a member of"}
        elif counts and 2 * (top := counts.most_common(1)[0])[1] > counts.total() and top[0] in names:
            teams[account] = {
                "team": names[top[0]],
                "because": "which mostly writes tables of",
            }
    return teams
