"""Mirrors what a term's own entry holds: its overview and its contacts."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import F, QuerySet
from django.utils import timezone

from catalog_app.entries.names import GLOSSARY_GROUP, EntryName
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.sync import calls, wire
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror import dataplex
from catalog_app.mirror.entry_jobs import read_all
from catalog_app.mirror.snapshots import Snapshot, read_time
from catalog_app.terms.models import Glossary, Term
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.google.unverified import UNLISTED_GROUP_STATUSES
from portal.sources.models import Source
from portal.work.jobs import JobContext

PLAN_JOB, READ_JOB = "glossary.find_changed_entries", "glossary.read_entries"
# Of the entries that no listing shows, so that nothing tells whether they have changed.
POLLED_IN_A_RUN = 1000


def mirrored_terms(source: Source) -> QuerySet[Term]:
    return Term.objects.live().filter(glossary__source=source, remote__isnull=False)


def find_changed_entries(context: JobContext) -> Iterator[None]:
    source = context.run.source
    terms = mirrored_terms(source).order_by(F("entry_read_at").asc(nulls_first=True), "pk")
    rows = list(
        terms.values_list(
            "pk",
            "entry_read_at",
            "entry_updated_at",
            "glossary__location",
            "glossary__resource_id",
            "resource_id",
        )
    )
    times = {name: time for location in {row[3] for row in rows} for name, time in _listed(source, location)}
    due, unlisted = [], []
    for pk, read_at, stored, *name in rows:
        listed = times.get(tuple(name))
        if context.run.full or read_at is None or (listed and (stored is None or listed > stored)):
            due.append(pk)
        elif listed is None:
            unlisted.append(pk)
    for batch in in_batches(due + unlisted[:POLLED_IN_A_RUN], dataplex.ENTRIES_PER_PAGE):
        context.spawn(READ_JOB, terms=batch)
        context.counts["to_do"] += len(batch)
    with context.commit(last=True):
        pass
    yield


def _listed(source: Source, location: str) -> Iterator[tuple[tuple[str, ...], datetime | None]]:
    group, token = f"projects/{source.name}/locations/{location}/entryGroups/{GLOSSARY_GROUP}", ""
    while True:
        try:
            entries, token = dataplex.list_entries(group, token)
        except GoogleRefusal as refusal:
            if refusal.status not in UNLISTED_GROUP_STATUSES:
                raise
            return
        for entry in entries:
            if (name := EntryName.parse(entry.get("name", ""))) and (term := name.in_glossary()):
                yield term[1:], read_time(entry, "updateTime")
        if not token:
            return


def read_entries(context: JobContext) -> Iterator[None]:
    terms = Workspace().fetch(Term, context.checkpoint.get("left", context.payload["terms"]))
    numbers: dict[Glossary, str] = {
        each: calls.project_number(each) for each in {term.glossary for term in terms}
    }
    names = {str(term.term_name.entry_name(numbers[term.glossary])): term.pk for term in terms}
    answers, outage = read_all(list(names))
    if answers:
        context.checkpoint["left"] = [pk for name, pk in names.items() if name not in answers]
        with context.commit(last=outage is None):
            taker = Taker(Editor(from_dataplex=True))
            taker.editor.fetch(Term, names.values())
            for name, answer in answers.items():
                if isinstance(answer, PortalError):
                    context.report(answer)
                else:
                    _take(taker, taker.editor.get(Term, names[name]), answer)
            taker.editor.save()
            context.counts["done"] += len(answers)
    if outage:
        raise outage
    yield


def _take(taker: Taker, term: Term, snapshot: Snapshot | None) -> None:
    """A new term's entry comes a little after it, so a missing one says nothing."""
    taker.editor.touch(term)
    term.entry_read_at = timezone.now()
    stored, read = term.entry_updated_at, snapshot and snapshot.updated_at
    if snapshot and term.remote is not None and not (stored and read and read < stored):
        term.entry_updated_at = snapshot.updated_at
        taker.take(term, wire.read_entry(snapshot))
