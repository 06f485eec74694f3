"""The job that sends what waits for one channel or person.

An alert is marked sent only afterwards, so a crash repeats it at worst.
"""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from catalog_app.entries.names import key_of
from portal.db.locks import Lock, held_if_free
from portal.work.jobs import JobContext
from portal.work.models import Job
from quality_app.alerts import transports
from quality_app.alerts.messages import Message, message_for, next_batch
from quality_app.alerts.models import ENDINGS, TROUBLES, Alert
from quality_app.alerts.services import JOB, start_sending
from quality_app.scans.models import Scan

TRIED_FOR = timedelta(hours=24)
# Both are multiples of PORTAL_RETRY_SECONDS.
_LONGEST_GATHERING, _LONGEST_RETRY = 30, 300


def _waiting() -> QuerySet[Alert]:
    return Alert.objects.filter(state=Alert.State.WAITING)


def start_waiting_alerts() -> None:
    """Finds the alerts that were stored just as their job ended."""
    for channel, recipient in _waiting().order_by().values_list("channel", "recipient").distinct():
        start_sending(channel, recipient)


def send_alerts(context: JobContext) -> Iterator[None]:
    """The first alert leaves at once. While more keep coming, they gather for longer and longer."""
    if Job.objects.filter(kind=JOB, payload=context.payload, pk__lt=context.job.pk).exists():
        return
    with held_if_free(Lock.ALERTS, str(sorted(context.payload.items()))) as is_free:
        pause = _send_waiting(context) if is_free else 1
    if pause:
        context.pause(pause * settings.PORTAL_RETRY_SECONDS)
        yield


def _send_waiting(context: JobContext) -> int:
    """Returns the pause until the next turn, or 0 if nothing waited."""
    if not (own := _waiting().filter(**context.payload)).exists():
        return 0
    _give_up_unreachable(own)
    waiting = list(own.order_by("id"))
    while waiting:
        batch = next_batch(waiting)
        if not _send(batch, context):
            return min(2 ** min(batch[0].tries + 1, 20), _LONGEST_RETRY)
        sent = set(batch)
        waiting = [each for each in waiting if each not in sent]
    with context.commit():
        context.checkpoint["gathering"] = min(2 * context.checkpoint.get("gathering", 1), _LONGEST_GATHERING)
    return context.checkpoint["gathering"]


def _give_up_unreachable(alerts: QuerySet[Alert]) -> None:
    """The alerts share their channel or their recipient."""
    if (first := alerts.first()) is None or first.channel_id:
        return
    if person := first.recipient:
        visible = Scan.objects.visible_to(person) if person.address else Scan.objects.none()
        alerts = alerts.exclude(Exists(visible.filter(pk=OuterRef("scan"))))
        problem = "This person may no longer see the table."
    else:
        problem = "Its channel was removed."
    alerts.update(state=Alert.State.FAILED, problem=problem, tries=F("tries") + 1)


def _send(batch: list[Alert], context: JobContext) -> bool:
    """Returns False if the batch is to be tried again."""
    first, stored = batch[0], Alert.objects.filter(pk__any=[each.pk for each in batch])
    # The key stays the same when a message is sent again, and differs between portals.
    key = key_of(f"{first.pk} {first.created_at.isoformat()}").hex
    try:
        _deliver(batch, key)
    except transports.NotDelivered as error:
        with context.commit():
            stored.update(tries=F("tries") + 1, problem=str(error)[:500])
            is_final = first.kind == Alert.Kind.TEST or isinstance(error, NoPage)
            hopeless = stored if is_final else stored.filter(created_at__lt=timezone.now() - TRIED_FOR)
            return hopeless.update(state=Alert.State.FAILED) == len(batch)
    with context.commit():
        sent = {"state": Alert.State.SENT, "sent_at": timezone.now(), "message_key": key, "problem": ""}
        stored.update(tries=F("tries") + 1, **sent)
    return True


class NoPage(transports.NotDelivered):
    pass


def _deliver(batch: list[Alert], key: str) -> None:
    first, message = batch[0], message_for(batch)
    if first.recipient:
        transports.email(first.recipient.address, message)
    elif first.channel is None:
        raise transports.NotDelivered("Its channel was removed.")
    elif not transports.is_pager(first.channel.url):
        transports.notify(first.channel.url, message)
    elif first.kind in ENDINGS:
        _resolve_pages(batch, first.channel.url, message)
    else:
        transports.page(first.channel.url, message, key, "trigger")


def _resolve_pages(endings: list[Alert], url: str, message: Message) -> None:
    """A page that tells of several incidents is resolved with the last of them."""
    pages = Alert.objects.filter(channel=endings[0].channel_id, kind__in=TROUBLES).exclude(message_key="")
    incidents = [each.incident_id for each in endings]
    if not (keys := set(pages.filter(incident__in=incidents).values_list("message_key", flat=True))):
        raise NoPage(
            "The portal knows of no page for this incident. If there is one, resolve it in PagerDuty."
        )
    unfinished = pages.filter(message_key__in=keys, incident__resolved_at=None)
    for key in sorted(keys - set(unfinished.values_list("message_key", flat=True))):
        transports.page(url, message, key, "resolve")
