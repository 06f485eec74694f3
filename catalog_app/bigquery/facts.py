"""Keeps BigQuery's facts: in each sync, and on request. Without them the mirror still works."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from catalog_app.bigquery import calls
from catalog_app.derived import refresh_entries
from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.entries.models import TABLE_KINDS, Entry
from portal.db.locks import lock_catalog
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.work.jobs import JobContext

# So that a first sync ends in minutes. Later runs read the rest.
MOST_READS_PER_RUN = 2000
_BATCH = 100
_PARALLEL_READS = 8
_DATASETS_TRUSTED_FOR = timedelta(hours=1)
_ASKED_AGAIN_AFTER = timedelta(minutes=1)


def facts_of(entry: Entry) -> BigQueryFacts | None:
    return BigQueryFacts.objects.filter(entry=entry).first() if entry.is_in_bigquery else None


def can_be_read(entry: Entry) -> bool:
    return (
        entry.source.is_google
        and entry.kind in (*TABLE_KINDS, "dataset")
        and bool(entry.dataset)
        and not entry.deleted_at
    )


def read_due_facts(context: JobContext) -> Iterator[None]:
    if "left" not in context.checkpoint:
        context.checkpoint["left"] = _due(context)
    while not context.ended:
        batch, context.checkpoint["left"] = (
            context.checkpoint["left"][:_BATCH],
            context.checkpoint["left"][_BATCH:],
        )
        entries = list(Entry.objects.filter(pk__any=batch))
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            # One alone first, so that a missing role costs one call.
            answers = [_read(entry) for entry in entries[:1]]
            if not any(map(_is_general, answers)):
                answers += pool.map(_read, entries[1:])
        failure = next(
            (each for each in answers if isinstance(each, PortalError) and _is_general(each)), None
        )
        if failure:
            message = f"BigQuery did not tell all access and policy tags. {failure.message}"
            context.report(PortalError(message, detail=failure.detail, remedy=failure.remedy), warning=True)
        gave_up = bool(failure) and all(isinstance(each, PortalError) for each in answers)
        with context.commit(last=gave_up or not context.checkpoint["left"]):
            _store(dict(zip(entries, answers, strict=False)))
        yield


def _due(context: JobContext) -> list[int]:
    entries = (
        Entry.objects.live()
        .filter(source=context.run.source, kind__in=(*TABLE_KINDS, "dataset"))
        .exclude(dataset="")
    )
    due = Q(bigquery_facts=None) | Q(bigquery_facts__read_for__lt=F("remote_updated_at"))
    due |= Q(bigquery_facts__read_at__lt=timezone.now() - _DATASETS_TRUSTED_FOR) & (
        Q(kind="dataset") | ~Q(bigquery_facts__problem="")
    )
    longest_unread = F("bigquery_facts__read_at").asc(nulls_first=True)
    chosen = (entries if context.run.full else entries.filter(due)).alias(
        after_datasets=Q(kind__in=TABLE_KINDS)
    )
    chosen = chosen.order_by("after_datasets", longest_unread, "is_older_shard", "-use_count")
    return list(chosen.values_list("pk", flat=True)[:MOST_READS_PER_RUN])


def _read(entry: Entry) -> dict[str, Any] | PortalError:
    try:
        return calls.read_facts(entry)
    except PortalError as error:
        return error


def _is_general(answer: dict[str, Any] | PortalError) -> bool:
    """Says whether it may hold for other entries too."""
    return isinstance(answer, PortalError) and not (
        isinstance(answer, GoogleRefusal) and answer.status == 404
    )


@transaction.atomic
def _store(answers: dict[Entry, dict[str, Any] | PortalError]) -> None:
    lock_catalog()
    stored = {row.pk: row for row in BigQueryFacts.objects.filter(entry__in=answers)}
    rows, retagged = [], []
    for entry, answer in answers.items():
        row = stored.get(entry.pk) or BigQueryFacts(entry=entry)
        values = {"problem": answer.message} if isinstance(answer, PortalError) else answer | {"problem": ""}
        if values.get("policy_tags", row.policy_tags) != row.policy_tags:
            retagged.append(entry.pk)
        row.__dict__.update(values, read_at=timezone.now(), read_for=entry.remote_updated_at)
        rows.append(row)
    fields = [field.name for field in BigQueryFacts._meta.fields if not field.primary_key]
    BigQueryFacts.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["entry"], update_fields=fields
    )
    refresh_entries(retagged)


def read_now(entry: Entry) -> None:
    """Reads the entry's facts from BigQuery, and also a table's own grants, which no sync reads."""
    if not can_be_read(entry):
        raise PortalError("Only the tables and datasets of a Google source can be looked up in BigQuery.")
    facts = facts_of(entry)
    if facts and facts.grants_read_at and facts.grants_read_at > timezone.now() - _ASKED_AGAIN_AFTER:
        return
    for each in [*Entry.objects.filter(name_key__in=[entry.parent_key], kind="dataset"), entry]:
        _store(
            {each: calls.read_facts(each, tries=1) | (calls.read_table_grants(each) if each.is_table else {})}
        )
