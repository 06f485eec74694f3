"""Findings that come from the catalog's history and from profiles: changed columns, lost tables and nulls."""

import statistics
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from catalog_app.entries.models import Entry
from lineage_app.graph.cards import top_level
from lineage_app.graph.lookup import card_of_entry
from lineage_app.impact.reach import reach_of
from lineage_app.impact.reports import UNKNOWN
from portal.accounts.viewer import SYSTEM
from portal.audit.models import AuditRecord
from quality_app.monitors import incidents
from quality_app.monitors.models import SIZE_KINDS, Finding, Monitor
from quality_app.monitors.selectors import key_of
from quality_app.monitors.settings import Settings
from quality_app.scans.models import ScanRun

ACTIONS = ("schema.changed", "entry.deleted", "entry.returned")
Kind = Finding.Kind
_MOST_COLUMNS_NAMED, _MOST_COLUMNS_FOLLOWED = 5, 50
# These changes of type break no query.
_WIDER = {("INT64", "NUMERIC"), ("INT64", "BIGNUMERIC"), ("NUMERIC", "BIGNUMERIC"), ("INT64", "FLOAT64")}
_OTHER_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_FEWEST_PROFILES, _MOST_PROFILES, _FEWEST_ROWS = 2, 14, 100
_LEAST_JUMP = 0.1


def follow_history(records: QuerySet[AuditRecord], settings: Settings) -> None:
    for record in records:
        if not (entry := Entry.objects.tables().filter(pk=record.subject_id).first()):
            continue
        if record.action == "entry.returned":
            incidents.end([entry.pk], [Kind.VANISHED], "The table is back.")
            continue
        found = _of_deletion(entry) if record.action == "entry.deleted" else _of_schema(entry, record)
        if found and not (setting := settings.of(entry)).is_quiet_at(record.at):
            incidents.report(found[0], setting, quietly=found[1])
        if record.action == "entry.deleted" and entry.deleted_at:
            incidents.end([entry.pk], [Kind.LATE, *SIZE_KINDS], "The table is gone.")


def _tables(count: int) -> str:
    return "1 table downstream uses" if count == 1 else f"{count:,} tables downstream use"


def _of_deletion(entry: Entry) -> tuple[Finding, bool] | None:
    """Returns the finding, and whether it is to page nobody. Old shards and unused tables go all the time."""
    if not entry.deleted_at or (entry.family and Entry.objects.live().filter(family=entry.family).exists()):
        return None
    readers = Entry.objects.live().filter(pk__any=incidents.entries_around(entry, "downstream")).count()
    monitor = Monitor.objects.filter(key=key_of(entry)).exclude(usual="").only("usual").first()
    if (entry.lifecycle == "deprecated" and not readers) or not (readers or monitor or entry.use_count):
        return None
    facts = [*([f"{monitor.usual}."] if monitor else []), *([f"{_tables(readers)} it."] if readers else [])]
    return Finding(
        entry=entry, kind=Kind.VANISHED, message=" ".join(["Its source no longer has it.", *facts])
    ), False


def _plain_type(written: str) -> str:
    name, *mode = written.removesuffix(" REQUIRED").split() or [""]
    return " ".join([_OTHER_NAMES.get(name, name), *mode])


def _breaks(before: str, after: str | None) -> bool:
    return after is None or (
        (pair := (_plain_type(before), _plain_type(after))) not in _WIDER and pair[0] != pair[1]
    )


def _of_schema(entry: Entry, record: AuditRecord) -> tuple[Finding, bool] | None:
    before, after = (
        {path.lower(): kind for path, kind in (each or {}).items()} for each in (record.before, record.after)
    )
    for finding in Finding.objects.open().filter(entry=entry, kind=Kind.SCHEMA):
        finding.columns = {
            path: kind for path, kind in finding.columns.items() if _breaks(kind, after.get(path))
        }
        if finding.columns:
            finding.save(update_fields=["columns"])
        else:
            incidents.end_these([finding], "The columns are back as they were.")
            return None
    node, sentences, columns, is_sure = card_of_entry(entry).id, [], {}, False
    broken = [path for path, kind in before.items() if _breaks(kind, after.get(path))] if node else []
    for path in broken[:_MOST_COLUMNS_FOLLOWED]:
        if uses := [use for use, _ in reach_of(node, top_level(path), SYSTEM).nodes.values()]:
            known = sum(use != UNKNOWN for use in uses)
            users = f"{_tables(known)} it" if known else f"{len(uses):,} downstream may use it"
            change = f"went from {before[path]} to {after[path]}" if path in after else "was dropped"
            sentences.append(f"{path} {change}, and {users}.")
            columns[path], is_sure = before[path], is_sure or bool(known)
    if not columns:
        return None
    return Finding(entry=entry, kind=Kind.SCHEMA, message=_first_few(sentences), columns=columns), not is_sure


def _first_few(sentences: list[str]) -> str:
    more = len(sentences[_MOST_COLUMNS_NAMED:])
    return " ".join(sentences[:_MOST_COLUMNS_NAMED]) + (f" So did {more:,} more columns." if more else "")


def _null_shares(result: dict[str, Any]) -> dict[str, float]:
    return {
        each["name"]: each.get("profile", {}).get("nullRatio", 0)
        for each in result.get("profile", {}).get("fields", [])
    }


def follow_profile(run: ScanRun, settings: Settings) -> None:
    """The median of earlier profiles is the baseline, so one bad profile does not hide the next."""
    if not (entry := run.scan.entry) or (run.row_count or 0) < _FEWEST_ROWS:
        return
    earlier = run.scan.runs.filter(
        clock__lt=run.clock, state=ScanRun.State.SUCCEEDED, row_count__gte=_FEWEST_ROWS
    )
    if accepted := Finding.objects.filter(entry=entry, is_new_normal=True).last():
        earlier = earlier.filter(ended_at__gte=accepted.at - timedelta(hours=1))
    past = list(map(_null_shares, earlier.values_list("result", flat=True)[:_MOST_PROFILES]))
    setting, jumps = settings.of(entry), {}
    for name, share in _null_shares(run.result).items():
        if len(shares := [each[name] for each in past if name in each]) >= _FEWEST_PROFILES:
            usual = statistics.median_low(shares)
            spread = statistics.median_low(abs(each - usual) for each in shares)
            if share - usual > max(_LEAST_JUMP, 6 * spread) * setting.leniency:
                jumps[name] = usual, share
    told = {
        name for each in Finding.objects.open().filter(entry=entry, kind=Kind.NULLS) for name in each.columns
    }
    if not jumps:
        incidents.end([entry.pk], [Kind.NULLS], "The share of nulls is as usual again.")
    elif (new := jumps.keys() - told) and not setting.is_quiet_at(run.clock):
        sentences = [
            f"{name} is usually {jumps[name][0]:.0%} null, and now {jumps[name][1]:.0%}."
            for name in sorted(new)
        ]
        columns = {name: jumps[name][0] for name in new}
        incidents.report(
            Finding(entry=entry, kind=Kind.NULLS, message=_first_few(sentences), columns=columns), setting
        )
