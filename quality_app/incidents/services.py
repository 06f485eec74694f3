"""What people do with an incident, and with a rule that pages them."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from portal.accounts.models import User
from portal.audit import log
from portal.errors import InvalidFields, StateConflict
from portal.inbox.models import Notice
from quality_app.alerts.models import Alert
from quality_app.health import failures
from quality_app.health.models import RuleTrack
from quality_app.health.status import save_status
from quality_app.incidents import lifecycle
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, Status

LONGEST_TEXT = 4000
LONGEST_MUTE = timedelta(days=90)
# The monitors add how one of their incidents is resolved.
monitor_answerers: list[Callable[[Incident, str, datetime | None, User], None]] = []


def _checked(text: str, field: str, *, needed: bool = True) -> str:
    if len(text := text.strip()) > LONGEST_TEXT or (needed and not text):
        raise InvalidFields({field: f"Give a {field} of at most {LONGEST_TEXT:,} characters."})
    return text


def _change(incident: Incident, action: str, said: str, actor: User, **changes: object) -> None:
    Scan.objects.locked(incident.scan_id)
    if not Incident.objects.unresolved().filter(pk=incident.pk).update(**changes):
        raise StateConflict("This incident has been resolved.")
    incident.note(said, actor)
    log.record(f"incident.{action}", incident, incident.scan.full_name, actor, after={"said": said})
    incident.refresh_from_db()


@transaction.atomic
def acknowledge(incident: Incident, *, actor: User) -> None:
    if not incident.acknowledged_by:
        _change(incident, "acknowledged", "Acknowledged.", actor, acknowledged_by=actor.username)


@transaction.atomic
def assign(incident: Incident, username: str, *, actor: User) -> None:
    """No name takes it from its assignee."""
    person = User.objects.filter(username=username.strip(), is_active=True).first()
    if username.strip() and not (
        person and Incident.objects.visible_to(person).filter(pk=incident.pk).exists()
    ):
        raise InvalidFields({"assignee": f"Nobody called {username[:150]} can see this incident."})
    _change(
        incident,
        "assigned",
        f"Assigned to {person.username if person else 'nobody'}.",
        actor,
        assignee=person,
    )
    if person and person != actor:
        text = f"{actor.username} assigned you an incident: {incident.title}."
        Notice.objects.create(
            user=person, scope_id=incident.scan.scope_id, text=text, url=incident.get_absolute_url()
        )


def comment(incident: Incident, text: str, *, actor: User) -> None:
    incident.note(_checked(text, "comment"), actor, is_comment=True)


def still_as_seen(incident: Incident, text: str, seen_at: datetime | None) -> tuple[Incident, str]:
    """Locks the incident's scan before it is resolved. Returns the incident as it is now, and the comment."""
    comment = _checked(text, "comment", needed=False)
    scan = Scan.objects.locked(incident.scan_id)
    if not (own := scan.incidents.unresolved().filter(pk=incident.pk).first()):
        raise StateConflict("This incident has been resolved.")
    if seen_at and own.last_news_at and own.last_news_at > seen_at:
        raise StateConflict("More has failed since you opened this page.", remedy="Look at it first.")
    return own, comment


@transaction.atomic
def resolve(incident: Incident, text: str, seen_at: datetime | None = None, *, actor: User) -> None:
    """Accepts the rows that have failed. If a later run fails, that is a new incident.

    `seen_at` is when the person looked, so that nobody accepts a failure that came afterwards.
    """
    if incident.scan.is_monitor:
        for answer in monitor_answerers:
            answer(incident, text, seen_at, actor)
        return
    own, comment = still_as_seen(incident, text, seen_at)
    scan = own.scan
    if own.kind == Status.FAILED:
        failures.accept_failures(scan)
        save_status(scan)
        said = f"The bad rows were accepted. {comment}".strip()
        lifecycle.close(own, Alert.Kind.ACCEPTED, said, actor)
    else:
        lifecycle.close(own, Alert.Kind.RESOLVED, said := comment, actor)
    log.record("incident.resolved", own, scan.full_name, actor, after={"said": f"Resolved. {said}".strip()})


@transaction.atomic
def accept_muted_failures(scan: Scan, *, actor: User) -> None:
    """A muted rule opens no incident, so its bad rows are accepted on the scan."""
    scan = Scan.objects.locked(scan.pk)
    if scan.incidents.unresolved().filter(kind=Status.FAILED).exists():
        raise StateConflict("The scan has an open incident.", remedy="Accept the rows there.")
    failures.accept_failures(scan)
    save_status(scan)
    log.record("scan.failures_accepted", scan, scan.full_name, actor)


@transaction.atomic
def mute(track: RuleTrack, until: datetime, reason: str, *, actor: User) -> None:
    """It still runs, counts and shuts the gate. It opens no incident, and pages no one."""
    if not timezone.now() < until <= timezone.now() + LONGEST_MUTE:
        raise InvalidFields({"until": f"A mute ends within {LONGEST_MUTE.days} days from now."})
    track.muted_until, track.muted_by, track.mute_reason = until, actor.username, _checked(reason, "reason")
    _save_mute(
        track, "rule.muted", f"Muted {track.title} until {until:%-d %b %H:%M} UTC: {track.mute_reason}", actor
    )


@transaction.atomic
def unmute(track: RuleTrack, *, actor: User) -> None:
    if track.muted_until:
        track.muted_until = None
        lifecycle.follow_unmuted(_save_mute(track, "rule.unmuted", f"Unmuted {track.title}.", actor), track)


def _save_mute(track: RuleTrack, action: str, said: str, actor: User) -> Scan:
    scan = Scan.objects.locked(track.scan_id)
    track.save(update_fields=["muted_until", "muted_by", "mute_reason"])
    log.record(action, scan, scan.full_name, actor, after={"said": said})
    for incident in scan.incidents.unresolved():
        incident.note(said, actor)
    return scan
