"""Pub/Sub's pull subscriptions, and the metadata change feed that fills them."""

import base64
import json
import time
import uuid
from collections import deque

from google import pubsub_v1 as types

from tests.google_stand_in.catalog import READ, Route
from tests.google_stand_in.errors import Refusal


class Subscription:
    """It hears of every change to an entry. `form` is that of the docs, or the one that was observed."""

    def __init__(self, estate, name, form="observed"):
        self.estate, self.form = estate, form
        self.waiting, self.unacknowledged = deque(), {}
        self.ack_seconds = 10
        estate.subscriptions[name] = self

    def publish(self, body, **attributes):
        data = base64.b64encode(body if isinstance(body, bytes) else json.dumps(body).encode()).decode()
        stamps = {"messageId": uuid.uuid4().hex, "publishTime": self.estate.now()}
        self.waiting.append({"data": data, "attributes": attributes, **stamps})

    def tell(self, change, entry, *, by_bigquery=False):
        name, fqn = self.estate.with_number(entry["name"]), entry.get("fullyQualifiedName", "")
        if self.form == "documented":
            self.publish(
                {"entryName": name, "fullyQualifiedName": fqn},
                entry_name=name,
                entry_change_type=f"{change}D",
            )
            return
        name = f"{name.partition('/entries/')[0]}/entries/{uuid.uuid4()}" if by_bigquery else name
        self.publish(
            {"entryName": name, "fullQualifiedName": fqn, "updatedAspects": []}, entry_change_type=change
        )

    def take(self, most):
        for ack_id, (due, message) in list(self.unacknowledged.items()):
            if due < time.monotonic():
                del self.unacknowledged[ack_id]
                self.waiting.append(message)
        taken = {uuid.uuid4().hex: self.waiting.popleft() for _ in range(min(most, len(self.waiting)))}
        self.unacknowledged |= {
            key: (time.monotonic() + self.ack_seconds, each) for key, each in taken.items()
        }
        return [{"ackId": key, "message": each} for key, each in taken.items()]


def _subscription(estate, call):
    if (name := call.name.partition(":")[0]) not in estate.subscriptions:
        raise Refusal(404, f"Resource not found (resource={name.rpartition('/')[2]}).")
    return estate.subscriptions[name]


def hold_until_there_is_news(estate, call, has_hung_up):
    """The server calls this before it takes its lock."""
    subscription, deadline = estate.subscriptions.get(call.asked_name.partition(":")[0]), time.monotonic()
    deadline += 0 if call.body.get("returnImmediately") else estate.longest_pull_seconds
    while subscription and not subscription.waiting and time.monotonic() < deadline and not has_hung_up():
        time.sleep(0.02)


def pull(estate, call):
    received = _subscription(estate, call).take(min(call.body["maxMessages"], 1000))
    return {"receivedMessages": received} if received else {}


def acknowledge(estate, call):
    for ack_id in call.body["ackIds"]:
        _subscription(estate, call).unacknowledged.pop(ack_id, None)
    return {}


_PATH = "projects/[^/]+/subscriptions/[^/:]+"
ROUTES = [
    Route("Pull", "POST", f"{_PATH}:pull", pull, types.PullResponse, (), READ, "feed", types.PullRequest),
    Route(
        "Acknowledge",
        "POST",
        f"{_PATH}:acknowledge",
        acknowledge,
        None,
        (),
        READ,
        "feed",
        types.AcknowledgeRequest,
    ),
]
