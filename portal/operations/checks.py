"""What `doctor` looks at."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from portal.accounts.models import AccessScope
from portal.db.rows import rows_of
from portal.errors import PortalError
from portal.google.endpoints import is_loopback, options_for
from portal.google.errors import GoogleRefusal
from portal.operations import google_permissions, google_probes
from portal.people.services import shared_addresses
from portal.runtime.broker import check_answers
from portal.sources.feeds import status_of_feed
from portal.sources.health import health_of
from portal.sources.models import Source
from portal.sources.services import overlapping_source
from portal.work.models import FailedJob
from portal.work.wake import is_listening

OK, WARNING, FAILED = "ok", "warning", "failed"


class Finding(NamedTuple):
    level: str
    subject: str
    text: str
    remedy: str = ""


_SERVICES = (
    ("dataplex.googleapis.com", google_probes.probe_dataplex, FAILED),
    ("bigquery.googleapis.com", google_probes.probe_bigquery, WARNING),
    ("datalineage.googleapis.com", google_probes.probe_lineage, WARNING),
)
# Apps add theirs. Each takes a scan's name.
comparisons: list[Callable[[str], Iterable[Finding]]] = []

# Apps add what they know of their own services.
service_checks: list[Callable[[], Iterable[Finding]]] = []

# Apps add what they know of a source.
source_checks: list[Callable[[Source], Iterable[Finding]]] = []


def _of_error(subject: str, error: PortalError, level: str = FAILED) -> Finding:
    return Finding(level, subject, error.cause, error.remedy)


def check_servers() -> Iterator[Finding]:
    [(version, size)] = rows_of(
        "SELECT current_setting('server_version'), pg_size_pretty(pg_database_size(current_database()))", []
    )
    yield Finding(OK, "database", f"PostgreSQL {version.split()[0]}, migrated, {size}.")
    try:
        check_answers(settings.REDIS_URL)
        yield Finding(OK, "broker", "Redis answers.")
    except PortalError as error:
        yield _of_error("broker", error)
    for queue, work in (("sync", "syncs"), ("scans", "scans"), ("quick", "edits, polls and alerts")):
        if is_listening(queue):
            yield Finding(OK, "workers", f"One takes {work}.")
        else:
            remedy = "Run `portal up`, or `portal serve workers`."
            yield Finding(WARNING, "workers", f"None has taken {work} in the last minute.", remedy)
    for failed in FailedJob.objects.all()[:20]:
        yield Finding(
            WARNING, "workers", f"{failed.kind} has stopped. {failed.problem}", "See Set-up → Failed jobs."
        )
    for check in service_checks:
        yield from check()


def check_access() -> Iterator[Finding]:
    for address in shared_addresses():
        remedy = "Change or deactivate all but one, under Set-up → People."
        yield Finding(WARNING, "people", f"Several people have the address {address}.", remedy)
    for key in AccessScope.objects.filter(is_held=True).order_by("key").values_list("key", flat=True):
        remedy = f"Run `portal scope open {key}`, or restrict it to groups."
        yield Finding(WARNING, "access", f"{key} is held, so only admins see it.", remedy)


def check_sources(sources: list[Source]) -> Iterator[Finding]:
    member = ""
    if any(each.is_google for each in sources):
        try:
            member = _member()
            kind = (
                "Anonymous, for a loopback endpoint"
                if is_loopback(settings.PORTAL_GOOGLE_ENDPOINT)
                else member
            )
            yield Finding(OK, "credentials", f"{kind}.")
        except PortalError as error:
            yield _of_error("credentials", error)
    for source in sources:
        health = health_of(source)
        yield Finding(
            WARNING if health.message else OK, source.name, health.message or f"It is {health.status}."
        )
        if feed := status_of_feed(source):
            yield Finding(OK if feed.is_alive else WARNING, source.name, feed.text)
        for check in source_checks:
            yield from check(source)
        if source.kind == Source.Kind.FILES and (other := overlapping_source(Path(source.path), source.name)):
            text = f"Its folder overlaps that of {other.name}, where its restrictions do not hold."
            yield Finding(
                FAILED, source.name, text, "Remove one with `portal source remove NAME --with-entries`."
            )
        if source.is_google and member:
            yield from _check_project(source, member)
        elif source.kind == Source.Kind.FILES and not os.access(source.path, os.R_OK | os.X_OK):
            yield Finding(
                FAILED, source.name, f"{source.path} cannot be read.", "Mount it, or open it to this user."
            )


def _member() -> str:
    """Names the account as gcloud does."""
    credentials = options_for(settings.PORTAL_GOOGLE_ENDPOINT)["credentials"]
    if hasattr(credentials, "refresh_token"):
        return "user:$(gcloud config get account)"
    address = getattr(credentials, "service_account_email", "")
    return f"serviceAccount:{address if '@' in address else 'ACCOUNT'}"


def _check_project(source: Source, member: str) -> Iterator[Finding]:
    project = source.name
    for service, probe, level in _SERVICES:
        try:
            probe(project)
        except PortalError as error:
            # Any other refusal comes from an API that is on, and the permissions below say more.
            if not isinstance(error, GoogleRefusal) or (error.reason and not error.is_unserved_location):
                yield _of_error(project, error, level)
                continue
        yield Finding(OK, project, f"{service} answers.")
    if source.forbidden_locations:
        yield Finding(
            OK, project, f"It may not use {', '.join(source.forbidden_locations)}, so those are left out."
        )
    for each, needs in google_permissions.needs_by_project(source).items():
        yield from _check_permissions(each, needs, member)


def _check_permissions(project: str, needs: list[google_permissions.Need], member: str) -> Iterator[Finding]:
    try:
        granted = google_permissions.granted(project, needs)
    except PortalError as error:
        # Only doctor uses that API, so the mirror works with it off.
        is_off = isinstance(error, GoogleRefusal) and error.api_disabled
        is_fatal = not is_off and any(need.is_needed for need in needs)
        yield _of_error(f"{project}: permissions", error, FAILED if is_fatal else WARNING)
        return
    for need in needs:
        if missing := [each for each in need.permissions if each not in granted]:
            level, text = (
                FAILED if need.is_needed else WARNING,
                f"To {need.purpose}, it lacks {', '.join(missing)}.",
            )
            yield Finding(level, project, text, need.command(project, member))
        else:
            yield Finding(OK, project, f"It may {need.purpose}.")
