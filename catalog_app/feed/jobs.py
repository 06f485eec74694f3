"""One job reads each subscription, for as long as a source names it."""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Greatest, Now
from django.utils import timezone

from catalog_app.feed import notices, pubsub
from catalog_app.feed.messages import read_message
from catalog_app.feed.models import FeedNotice
from portal.errors import PassingError, PortalError
from portal.sources.models import Feed, Source
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

JOB, FORGETTING_JOB = "catalog.follow_feed", "catalog.forget_feed_notices"
NOTICES_KEPT_FOR = timedelta(hours=2)
# A burst is collected before any entry is read, so that each is read once.
_LONGEST_COLLECTING_SECONDS = 20
# Fewer messages than this in one reply are no burst.
_FEW = 10
_SHORTEST_IDLE_SECONDS = 0.25
_RETRIES_AFTER_A_REFUSAL = 30


def start_following() -> None:
    for subscription in set(Source.objects.exclude(feed="").values_list("feed", flat=True)):
        if not Job.objects.filter(kind=JOB, payload=(payload := {"subscription": subscription})).exists():
            jobs.enqueue(JOB, payload, queue=Job.Queue.FEEDS)


def follow_feed(context: JobContext) -> Iterator[None]:
    subscription = context.payload["subscription"]
    own = Feed.objects.filter(pk=subscription)
    while Source.objects.filter(feed=subscription).exists():
        Feed.objects.get_or_create(pk=subscription)
        try:
            _collect(context, subscription)
            if (newest := own.get().message_at) and notices.waiting(subscription).exists():
                notices.read_noticed_entries(context, subscription, newest)
        except PortalError as error:
            # The detail may name an entry, and everyone who sees the source reads this.
            own.update(problem=f"{error.message} {error.remedy or _remedy_for(error, subscription)}".strip())
            retries = 1 if isinstance(error, PassingError) else _RETRIES_AFTER_A_REFUSAL
            context.pause(retries * settings.PORTAL_RETRY_SECONDS)
        yield
    own.delete()


def _remedy_for(error: PortalError, subscription: str) -> str:
    return f"Check that {subscription} exists." if getattr(error, "status", 0) == 404 else ""


def _collect(context: JobContext, subscription: str) -> None:
    """Stores what the subscription has, and only then acknowledges it."""
    started, wait = time.monotonic(), not notices.waiting(subscription).exists()
    while time.monotonic() < started + _LONGEST_COLLECTING_SECONDS:
        received = pubsub.pull(subscription, wait=wait)
        sent = [each.message for each in received]
        messages = (read_message(each.data, each.attributes, each.publish_time) for each in sent)
        with context.commit():
            own = Feed.objects.filter(pk=subscription)
            own.update(read_at=Now(), problem="")
            if sent:
                notices.note_messages(subscription, list(filter(None, messages)))
                own.update(message_at=Greatest("message_at", max(each.publish_time for each in sent)))
        if received:
            pubsub.acknowledge(subscription, [each.ack_id for each in received])
        elif wait:
            time.sleep(max(0, started + _SHORTEST_IDLE_SECONDS - time.monotonic()))
        if len(received) < _FEW:
            return
        wait = False


def forget_notices(context: JobContext) -> Iterator[None]:
    old = FeedNotice.objects.filter(covers_until__lt=timezone.now() - NOTICES_KEPT_FOR)
    old.exclude(is_waiting=True, subscription__in=Feed.objects.values("pk")).delete()
    yield
