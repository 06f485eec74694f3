"""Traces the definitions of BigQuery's views."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from catalog_app.bigquery.calls import read_table
from catalog_app.entries.models import Entry
from catalog_app.mirror.snapshots import tidied
from lineage_app.google import polls
from lineage_app.google.models import Poll
from lineage_app.graph import services
from lineage_app.graph.facts import Claim, ProcessFacts, flows_in, notes_on
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.models import Origin, Process
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.work.jobs import JobContext

JOB = "lineage.read_views"
_TRUSTED_FOR = timedelta(days=7)
_BATCH = 50


def read_views(context: JobContext) -> Iterator[None]:
    source, state = context.run.source, context.checkpoint
    views = polls.tables_of(source).filter(kind="view")
    if "left" not in state:
        trusted_for = timedelta() if context.run.full else _TRUSTED_FOR
        state["left"] = polls.due(views, Poll.About.VIEW, trusted_for, settings.PORTAL_LINEAGE_CALLS)
    while state["left"]:
        batch, state["left"] = (
            list(Entry.objects.filter(pk__any=state["left"][:_BATCH])),
            state["left"][_BATCH:],
        )
        try:
            claims = list(_claims(batch))
        except PortalError as error:
            polls.warn(context, "The definitions of views were not read.", error)
            break
        with context.commit():
            services.record(claims)
            polls.note_polled(batch, Poll.About.VIEW)
        yield
    with context.commit(last=True):
        ours = Process.objects.filter(origin=Origin.VIEW, namespace=source.name, links__retired_at=None)
        is_a_view = Exists(Entry.objects.live().filter(table_id=OuterRef("name"), kind="view"))
        services.retire(ours.filter(~is_a_view, links__isnull=False).distinct(), timezone.now())
    yield


def _claims(views: list[Entry]) -> Iterator[Claim]:
    from lineage_app.tracing import trace_sql

    schemas = catalog_schemas()
    for view in views:
        try:
            body = read_table(view)
        except GoogleRefusal as refusal:
            if refusal.status != 404:
                raise
            continue
        if sql := tidied((body.get("view") or body.get("materializedView") or {}).get("query", "")):
            trace = trace_sql(sql, project=view.project, schemas=schemas, target=view.table_id)
            process = ProcessFacts(Origin.VIEW, view.project, view.table_id)
            replaces = "none" if trace.unparsed else "all"
            yield Claim(process, timezone.now(), flows_in(trace), replaces, sql=sql, notes=notes_on(trace))  # type: ignore[arg-type]
