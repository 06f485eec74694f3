"""Passes events on to the Data Lineage API, in the order in which they came."""

import logging
from collections.abc import Iterator

import orjson
from django.conf import settings

from catalog_app.entries.names import key_of
from lineage_app.openlineage.models import UnsentEvent
from portal.google.calls import call
from portal.google.clients import lineage_client
from portal.google.errors import GoogleRefusal
from portal.google.limiter import Quota
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

JOB = "lineage.forward_events"
ROLE = "roles/datalineage.producer"
logger = logging.getLogger(__name__)


def start_forwarding() -> None:
    is_due = settings.PORTAL_FORWARD_LINEAGE and UnsentEvent.objects.filter(refusal="").exists()
    if is_due and not Job.objects.filter(kind=JOB).exists():
        jobs.enqueue(JOB, {})


def forward_events(context: JobContext) -> Iterator[None]:
    parent, waiting = settings.PORTAL_FORWARD_LINEAGE, UnsentEvent.objects.filter(refusal="").order_by("id")
    while parent and (event := waiting.first()):
        request = {"parent": parent, "open_lineage": orjson.loads(bytes(event.body))}
        request["request_id"] = str(key_of(f"{event.pk} {event.received_at}"))
        method = lineage_client(settings.PORTAL_FORWARD_LINEAGE).process_open_lineage_run_event
        try:
            call(method, request, resource=parent, quota=Quota.LINEAGE_WRITES, role=ROLE)
        except GoogleRefusal as refusal:
            logger.warning("An OpenLineage event was not forwarded. %s", refusal)
            # Any other refusal is not about this event, so all of them wait.
            if refusal.status not in (400, 413):
                raise
            event.refusal = str(refusal)
        with context.commit():
            event.save() if event.refusal else event.delete()
        yield
