"""Celery's messages only wake workers up. The work itself is rows in PostgreSQL."""

import os

from celery import Celery
from django.conf import settings
from kombu import Queue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
# The checks import every view, which a worker never needs.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")


def _broker_url(redis_url: str) -> str:
    if redis_url.startswith("unix://"):
        return redis_url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    if redis_url.startswith("rediss://") and "ssl_cert_reqs" not in redis_url:
        return f"{redis_url}{'&' if '?' in redis_url else '?'}ssl_cert_reqs=required"
    return redis_url


app = Celery("portal", include=["portal.tasks"])
app.conf.update(
    broker_url=_broker_url(settings.REDIS_URL),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2},
    task_queues=[Queue("quick"), Queue("sync"), Queue("scans")],
    task_default_queue="quick",
    task_routes={"portal.work_on_jobs": {"queue": "sync"}, "portal.work_on_scans": {"queue": "scans"}},
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    beat_schedule={
        "tick": {
            "task": "portal.tick",
            "schedule": settings.PORTAL_TICK_SECONDS,
            "options": {"expires": settings.PORTAL_TICK_SECONDS * 4},
        }
    },
)
