"""Mirrors entry links. Nothing lists them or tells that they have changed, so they are polled."""

from collections.abc import Iterator
from datetime import UTC, datetime

from django.db.models import Count, F, Q

from catalog_app.entries.models import Entry
from catalog_app.entries.names import LAKES_GROUP
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.sync import calls
from catalog_app.glossary.sync.entry_mirror import mirrored_terms
from catalog_app.glossary.sync.outbox import queue_waiting_links
from catalog_app.glossary.sync.remote_links import Ends, ends_by_name
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror.dataplex import Json
from catalog_app.terms.models import Link, LinkCheck, Term
from portal.db.locks import lock_catalog
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.sources.models import Source
from portal.work.jobs import JobContext
from portal.work.leases import database_time

PLAN_JOB, READ_JOB = "glossary.plan_link_checks", "glossary.check_links"
# Five minutes of one region's quota.
CHECKS_IN_A_RUN = 2000
_CHECKS_IN_A_JOB = 25
_NEVER = datetime.min.replace(tzinfo=UTC)


def plan_link_checks(context: JobContext) -> Iterator[None]:
    source = context.run.source
    wanted = _cheapest_checks(source)
    checked = LinkCheck.objects.filter(entry__any={pk for pk, _ in wanted}).values_list(
        "entry", "location", "at"
    )
    times = {(pk, location): at for pk, location, at in checked}
    wanted.sort(key=lambda each: times.get(each, _NEVER))
    for batch in in_batches(
        sorted(wanted if context.run.full else wanted[:CHECKS_IN_A_RUN], key=lambda each: each[1]),
        _CHECKS_IN_A_JOB,
    ):
        context.spawn(READ_JOB, checks=batch)
        context.counts["to_do"] += len(batch)
    with context.commit(last=True):
        lock_catalog()
        queue_waiting_links(Q(entry__source=source) | Q(term__entry__source=source))
    yield


def _cheapest_checks(source: Source) -> list[tuple[int, str]]:
    """Returns which terms or assets to ask about, and where.

    A link is stored where its asset is, and one call asks one location about one end. So a location costs
    a call for each term or for each of its assets, whichever are fewer. In its own location a term is asked
    anyway, for its synonyms and related terms. Only a global term can be asked about elsewhere.
    """
    terms = list(mirrored_terms(source).order_by("pk").values_list("pk", "glossary__location"))
    assets = Entry.objects.assets().live().filter(source__kind=Source.Kind.GOOGLE, is_draft=False)
    assets = assets.exclude(group__group_id=LAKES_GROUP)
    checks = list(terms)
    for location, count in assets.order_by().values_list("location").annotate(Count("id")) if terms else []:
        strangers = [pk for pk, home in terms if home == "global" != location]
        ends = (
            strangers
            if len(strangers) <= count
            else assets.filter(location=location).values_list("pk", flat=True)
        )
        checks += [(pk, location) for pk in ends]
    # If Google has taken a link from another location to a regional term, its asset is asked.
    abroad = Link.objects.filter(term__glossary__source=source, kind=Link.Kind.DEFINITION).exclude(
        remote_names=[]
    )
    abroad = abroad.exclude(term__glossary__location__in=["global", F("entry__location")])
    return list(dict.fromkeys([*checks, *abroad.values_list("entry", "entry__location")]))


def check_links(context: JobContext) -> Iterator[None]:
    checks, began = context.payload["checks"], database_time()
    names = dict(Entry.objects.filter(pk__any=[pk for pk, _ in checks]).values_list("pk", "name"))
    terms = {term.pk: term for term in Workspace().fetch(Term, names)}
    found: list[Json] = []
    answered = []
    for pk, location in checks:
        name = calls.entry_name_of(terms[pk]) if pk in terms else names[pk]
        try:
            found += calls.links_of(
                name, location, Link.Kind.values if pk in terms else [Link.Kind.DEFINITION]
            )
            answered.append((pk, location))
        except GoogleRefusal as refusal:
            if refusal.status != 404:
                roles = "The account needs roles/dataplex.catalogViewer and roles/bigquery.metadataViewer."
                remedy = roles if refusal.lacks_a_role else refusal.remedy
                warning = PortalError(
                    "Some links of terms could not be read.", detail=refusal.detail, remedy=remedy
                )
                context.report(warning, warning=True)
    seen = ends_by_name(found)
    gone = {name: link for name, link in _expected(answered) if name not in seen and calls.is_link_gone(name)}
    with context.commit(last=True):
        _store(seen, gone, began)
        LinkCheck.objects.bulk_create(
            [LinkCheck(entry_id=pk, location=location, at=began) for pk, location in checks],
            update_conflicts=True,
            unique_fields=["entry", "location"],
            update_fields=["at"],
        )
        context.counts["done"] += len(checks)
    yield


def _expected(checks: list[tuple[int, str]]) -> Iterator[tuple[str, Link]]:
    """The links that these checks should have shown, by their names in Dataplex."""
    ids, asked = {pk for pk, _ in checks}, set(checks)
    for link in Link.objects.filter(Q(term__any=ids) | Q(entry__any=ids)).exclude(remote_names=[]):
        for name in link.remote_names:
            if asked & {(link.term_id, name.split("/")[3]), (link.entry_id, name.split("/")[3])}:
                yield name, link


def _store(seen: dict[str, Ends | None], gone: dict[str, Link], began: datetime) -> None:
    editor = Editor(from_dataplex=True)
    news = [(name, ends, True) for name, ends in seen.items() if ends]
    news += [
        (name, (link.kind, link.term_id, link.entry_id, link.column), False) for name, link in gone.items()
    ]
    editor.links.read(ends[1] for _, ends, _ in news)
    for name, (kind, term_id, entry_id, column), is_there in news:
        known = editor.links.get(kind, term_id, entry_id, column)
        if known and known.written_at and known.written_at >= began:
            continue
        if known and is_there and name in known.remote_names and known.state == Link.State.LINKED:
            continue
        link = editor.links.touch(kind, term_id, entry_id, column)
        link.remote_names = [each for each in link.remote_names if each != name] + (
            [name] if is_there else []
        )
        if not link.is_unsent:
            state = Link.State.LINKED if link.remote_names else Link.State.LOST
            editor.link(kind, editor.get(Term, term_id), entry_id, column, state)
    editor.save()
