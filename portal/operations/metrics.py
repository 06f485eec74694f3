"""Prometheus metrics. Times of requests and locks are counted, and the rest is read from PostgreSQL."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from portal.accounts.models import Role, User
from portal.api.access import caller
from portal.api.conventions import AnyAccept
from portal.db.locks import Lock, lock_waits
from portal.db.rows import rows_of
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.work.models import FailedJob, Heartbeat, Job

_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_TIMES = Histogram(
    "portal_request_seconds", "By route.", ["route", "status"], buckets=_BUCKETS, registry=None
)
_LOCK_WAITERS = (
    "SELECT objid::bigint, count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted GROUP BY 1"
)
requests_log = logging.getLogger("portal.requests")


class TimingMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        started, response = time.perf_counter(), self.get_response(request)
        seconds, status = time.perf_counter() - started, response.status_code
        # Never the address, which may hold a name or a sign-in key.
        route = request.resolver_match.view_name if request.resolver_match else "none"
        _TIMES.labels(route, f"{status // 100}xx").observe(seconds)
        facts = {"route": route, "method": request.method, "status": status, "seconds": round(seconds, 4)}
        requests_log.info("request", extra={"facts": facts})
        return response


def _gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"portal_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _age(moment: datetime | None) -> float:
    return (timezone.now() - moment).total_seconds() if moment else 0


class _State(Collector):
    def __init__(self, user: User) -> None:
        self._sources: QuerySet[Source] = Source.objects.visible_to(user)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        synced = self._sources.filter(kind__in=[Source.Kind.GOOGLE, Source.Kind.FILES])
        lags = {each.name: _age(each.last_success_at or each.created_at) for each in synced}
        yield _gauge("sync_lag_seconds", "Since the last good sync.", "source", lags)
        waiting = OutboxItem.objects.filter(closed_at=None, source__in=self._sources).values("state")
        found = {each["state"]: each for each in waiting.annotate(count=Count("id"), first=Min("created_at"))}
        states = {each: found.get(each, {}) for each in ("sending", "conflict", "refused")}  # type: ignore[var-annotated]
        counts = {state: each.get("count", 0) for state, each in states.items()}
        yield _gauge("outbox_items", "Writes that have not reached Google.", "state", counts)
        ages = {state: _age(each.get("first")) for state, each in states.items()}
        yield _gauge("outbox_age_seconds", "Of the oldest of them.", "state", ages)
        jobs = dict(Job.objects.values_list("kind").annotate(Count("id")))
        yield _gauge("jobs", "Waiting or running.", "kind", dict(jobs))
        failed = dict(FailedJob.objects.order_by().values_list("kind").annotate(Count("id")))
        yield _gauge("failed_jobs", "Stopped, and waiting for an admin.", "kind", dict(failed))
        waiting_for = dict(rows_of(_LOCK_WAITERS, []))
        waiters = {lock.name.lower(): waiting_for.get(lock.value, 0) for lock in (Lock.CATALOG, Lock.LINEAGE)}
        yield _gauge("lock_waiters", "Requests, jobs and commands that wait now.", "lock", waiters)
        silence = dict.fromkeys(["sync", "quick", "scans"], float("inf"))
        silence |= {each.queue: _age(each.at) for each in Heartbeat.objects.all()}
        yield _gauge("worker_silence_seconds", "Since a worker took a message.", "queue", silence)


class MetricsView(APIView):
    roles = {"get": Role.VIEWER}
    content_negotiation_class = AnyAccept

    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        registry = CollectorRegistry()
        registry.register(_State(caller(request)))
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        for collector in [MultiProcessCollector(None)] if is_shared else [_TIMES, lock_waits()]:
            registry.register(collector)
        return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
