"""Telling workers that rows are due, and knowing whether any is listening."""

import logging
from typing import Literal

from django.db import transaction
from django.db.models.functions import Now

from portal.work.leases import from_now
from portal.work.models import Heartbeat

Task = Literal[
    "portal.tick",
    "portal.work_on_jobs",
    "portal.work_on_urgent_jobs",
    "portal.work_on_scans",
    "portal.deliver_outbox",
    "portal.work_on_feeds",
]
logger = logging.getLogger(__name__)
_SILENCE_SECONDS = 60


def wake(task: Task, times: int = 1) -> None:
    transaction.on_commit(lambda: _send(task, times))


def _send(task: Task, times: int) -> None:
    from kombu.exceptions import OperationalError
    from redis import RedisError

    from portal.celery import app

    try:
        with app.connection_for_write(transport_options={"max_retries": 0}) as broker:
            for _ in range(times):
                app.send_task(task, connection=broker, retry=False, expires=60, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        # The row is safe, and the next tick finds it.
        logger.warning("Could not wake a worker: %s", error)


def note_heartbeat(queue: str) -> None:
    beat = Heartbeat(queue=queue, at=Now())
    Heartbeat.objects.bulk_create(
        [beat], update_conflicts=True, unique_fields=["queue"], update_fields=["at"]
    )


def forget_heartbeats() -> None:
    Heartbeat.objects.all().delete()


def is_listening(queue: str) -> bool:
    return Heartbeat.objects.filter(queue=queue, at__gt=from_now(-_SILENCE_SECONDS)).exists()
