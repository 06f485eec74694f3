"""Profiles many tables and saves the suggested rules as scans, after a preview of the cost.

It can be undone.
"""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from catalog_app.bigquery.calls import read_table
from catalog_app.entries.models import Entry
from catalog_app.search.finder import tables_to_change
from portal.accounts.models import User
from portal.audit import log
from portal.cron import checked_schedule
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job
from quality_app.bulk_rules.models import RuleBatch
from quality_app.definitions.services import remove_scan
from quality_app.runs.services import Trigger, digest_of, start_run
from quality_app.scans.models import Scan

JOB, MOST_TABLES = "quality.save_suggested_rules", 200
READY, LEFT_OUT, SAVED, FAILED, REMOVED, KEPT = "ready", "left out", "saved", "failed", "removed", "kept"
# BigQuery's list price on demand, in the regions where it is lowest.
DOLLARS_A_TEBIBYTE = 6.25
State = RuleBatch.State
Row = dict[str, Any]


def _planned(entry: Entry, has_rules: bool) -> Row:
    row: Row = {"entry": entry.pk, "table": entry.label, "bytes": 0, "state": LEFT_OUT, "note": ""}
    if has_rules:
        return row | {"note": "It has rules already."}
    if entry.is_discovered and not entry.source.is_google:
        return row | {"state": READY}
    if not (entry.source.is_google and entry.is_in_bigquery):
        return row | {"note": "The portal cannot read its rows."}
    try:
        size = int(read_table(entry).get("numBytes", 0))
    except PortalError as error:
        return row | {"note": error.message}
    if size > settings.PORTAL_ROWS_MAX_BYTES:
        return row | {"note": "It is larger than PORTAL_ROWS_MAX_BYTES."}
    return row | {"state": READY, "bytes": size}


def preview(query: str, filters: Mapping[str, str], *, actor: User) -> RuleBatch:
    """It reads metadata alone, which is free. A view is left out, since its cost is not known beforehand."""
    found = Entry.objects.filter(
        pk__any=tables_to_change(actor, query, filters, MOST_TABLES + 1), kind="table", is_older_shard=False
    )
    entries = list(
        found.select_related("source").order_by("project", "dataset", "short_name")[: MOST_TABLES + 1]
    )
    if not 0 < len(entries) <= MOST_TABLES:
        raise InvalidFields(
            {
                "q": f"This works on 1 to {MOST_TABLES} tables. "
                f"The search finds {'more' if entries else 'none'}, not counting views, datasets and "
                "close matches."
            }
        )
    checked = set(
        Scan.objects.with_rules().judging().filter(entry__in=entries).values_list("entry", flat=True)
    )
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda entry: _planned(entry, entry.pk in checked), entries))
    return RuleBatch.objects.create(author=actor, query=query, rows=rows)


def cost_of(batch: RuleBatch) -> dict[str, Any]:
    """A profile reads a table about twice, and a scan at most once."""
    size = sum(row["bytes"] for row in batch.rows if row["state"] in (READY, SAVED))
    dollars = size / 2**40 * DOLLARS_A_TEBIBYTE
    return {"bytes": size, "dollars_now": round(3 * dollars, 2), "dollars_a_run": round(dollars, 2)}


def _locked(batch: RuleBatch, *states: str) -> RuleBatch:
    own = RuleBatch.objects.select_for_update().get(pk=batch.pk)
    if own.state not in states:
        raise StateConflict(
            f"This has been {'started' if own.state == State.APPLYING else own.state} already."
            if own.state != State.PREVIEW
            else "This has not been applied."
        )
    return own


@transaction.atomic
def apply_batch(batch: RuleBatch, chosen: Collection[int] | None, cron: str, *, actor: User) -> None:
    """`chosen` has the ids of the entries to go on with, and None stands for all."""
    own = _locked(batch, State.PREVIEW)
    if own.author != actor:
        raise NotAllowed("Only the person who prepared this can apply it.")
    try:
        own.cron = checked_schedule(cron) if cron.strip() else ""
    except ValueError as error:
        raise InvalidFields({"cron": str(error)}) from None
    for row in (
        row for row in own.rows if row["state"] == READY and chosen is not None and row["entry"] not in chosen
    ):
        row |= {"state": LEFT_OUT, "note": "It was not chosen."}
    own.state = State.APPLYING
    own.save()
    log.record("rule_batch.applied", own, own.query[:200], actor)
    jobs.enqueue(JOB, {"batch": own.pk}, queue=Job.Queue.SCANS)


def work_on_batch(context: JobContext) -> Iterator[None]:
    from quality_app.editor.drafts import Draft

    running = RuleBatch.objects.filter(pk=context.payload["batch"], state=State.APPLYING)
    while (batch := running.first()) and (
        row := next((each for each in batch.rows if each["state"] == READY), None)
    ):
        entry = Entry.objects.visible_to(batch.author).live().filter(pk=row["entry"]).first()
        rules, problem = [], "" if entry else "The table is gone."
        try:
            rules = (
                [each.body for each in Draft(entry, None, batch.author, runs_here=True).suggestions()]
                if entry
                else []
            )
        except PortalError as error:
            problem = error.message
        with context.commit():
            if running.select_for_update().first():
                row |= (
                    _saved(Draft(entry, None, batch.author, runs_here=True), rules, batch)
                    if entry and rules
                    else {"state": FAILED, "note": problem or "Its profile suggests no rule."}
                )
                batch.save(update_fields=["rows"])
        yield
    running.update(state=State.APPLIED)


def _saved(draft: Any, rules: list[Row], batch: RuleBatch) -> Row:
    try:
        with transaction.atomic():
            if Scan.objects.with_rules().judging().filter(entry=draft.entry).exists():
                return {"state": LEFT_OUT, "note": "It has been given rules meanwhile."}
            scan = draft.save(rules, draft.version, batch.cron)
            start_run(scan, trigger=Trigger.ON_DEMAND, actor=batch.author)
    except PortalError as error:
        return {"state": FAILED, "note": error.message}
    return {"state": SAVED, "scan": scan.pk, "rules": len(rules), "digest": digest_of(scan.definition).hex}


@transaction.atomic
def undo_batch(batch: RuleBatch, *, actor: User) -> None:
    """It also stops one that is under way. A scan that somebody has changed since stays."""
    own = _locked(batch, State.APPLYING, State.APPLIED)
    for row in own.rows:
        scan = (
            Scan.objects.visible_to(actor).live().filter(pk=row["scan"]).first()
            if row["state"] == SAVED
            else None
        )
        if scan and digest_of(scan.definition).hex == row["digest"]:
            remove_scan(scan, actor=actor)
            row["state"] = REMOVED
        elif scan:
            row |= {"state": KEPT, "note": "Somebody has changed its rules since."}
        elif row["state"] == READY:
            row |= {"state": LEFT_OUT, "note": "It was undone before this table's turn."}
    own.state = State.UNDONE
    own.save()
    log.record("rule_batch.undone", own, own.query[:200], actor)


def batches_of(user: User) -> QuerySet[RuleBatch]:
    """One names tables, so only its author and those who see everything get it."""
    return RuleBatch.objects.all() if user.sees_every_scope else RuleBatch.objects.filter(author=user)
