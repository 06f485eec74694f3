"""The two calls to Pub/Sub."""

from typing import Any

from portal.google.calls import call
from portal.google.clients import subscriber_client
from portal.google.limiter import Quota
from portal.sources.feeds import SUBSCRIBER_ROLE

MOST_MESSAGES = 1000
# A worker that is told to stop waits this long at most.
WAIT_SECONDS = 5.0


def pull(subscription: str, *, wait: bool) -> list[Any]:
    from requests import ReadTimeout

    def ask(request: dict[str, Any], retry: None, timeout: float) -> list[Any]:
        try:
            reply = subscriber_client(subscription).pull(
                request=request, retry=None, timeout=WAIT_SECONDS if wait else timeout
            )
        except ReadTimeout:
            # Pub/Sub holds a request for as long as it has nothing to say.
            if wait:
                return []
            raise
        return list(reply.received_messages)

    request = {"subscription": subscription, "max_messages": MOST_MESSAGES, "return_immediately": not wait}
    return call(ask, request, resource=subscription, quota=Quota.FEED_READS, role=SUBSCRIBER_ROLE)


def acknowledge(subscription: str, ack_ids: list[str]) -> None:
    request = {"subscription": subscription, "ack_ids": ack_ids}
    method = subscriber_client(subscription).acknowledge
    call(method, request, resource=subscription, quota=Quota.FEED_READS, role=SUBSCRIBER_ROLE)
