"""Puts the alerts that wait for one channel or person into one message."""

from collections import Counter
from typing import NamedTuple

from django.urls import reverse

from portal.pages import full_url
from quality_app.alerts.models import ENDINGS, TROUBLES, Alert

_LINES = 10


class Message(NamedTuple):
    kind: str
    title: str
    body: str


def _topic(alert: Alert) -> str:
    return "trouble" if alert.kind in TROUBLES else alert.kind


def next_batch(waiting: list[Alert]) -> list[Alert]:
    """Returns the alerts on the oldest one's topic. A scan's alerts never overtake each other."""
    if tests := [each for each in waiting if each.kind == Alert.Kind.TEST]:
        return tests[:1]
    batch, held_scans = [], set()
    for alert in waiting:
        if _topic(alert) == _topic(waiting[0]) and alert.scan_id not in held_scans:
            batch.append(alert)
        else:
            held_scans.add(alert.scan_id)
    return batch


def message_for(batch: list[Alert]) -> Message:
    first, kinds = batch[0], {each.kind for each in batch}
    kind = Alert.Kind.FAILED if Alert.Kind.FAILED in kinds else first.kind
    if len({each.scan_id for each in batch}) == 1:
        titles = {each.kind: each.title for each in batch}
        parts = [each.body if each.kind == kind else f"{each.title}\n{each.body}" for each in batch]
        return Message(kind, titles[kind], "\n\n".join(parts[-_LINES:]))
    lines = (
        _grouped_by_cause(batch) if kind in TROUBLES else list(dict.fromkeys(each.title for each in batch))
    )
    shown = [f"- {each}" for each in lines[:_LINES]]
    if len(lines) > _LINES:
        shown.append(f"- and {len(lines) - _LINES:,} more")
    path = "/quality?status=sliding" if kind == Alert.Kind.SLIDING else "/quality/incidents"
    path += "?tab=resolved" if kind in ENDINGS else ""
    return Message(kind, _title_for(batch, kinds), "\n".join([*shown, full_url(path)]))


def _title_for(batch: list[Alert], kinds: set[str]) -> str:
    checks, kind = f"{len({each.scan_id for each in batch}):,} checks", batch[0].kind
    if kind in ENDINGS:
        return f"{ENDINGS[kind]}: {checks}"
    if kind == Alert.Kind.SLIDING:
        return f"Quality is sliding in {checks}"
    has_findings = Alert.objects.filter(pk__any=[each.pk for each in batch], scan__runner="monitor").exists()
    return (
        f"{checks} found bad data"
        if kinds == {Alert.Kind.FAILED} and not has_findings
        else f"{checks} need attention"
    )


def _grouped_by_cause(batch: list[Alert]) -> list[str]:
    """A cause is named only if this audience is told of it, as it may be hidden from them."""
    titles = {each.incident_id: each.title for each in reversed(batch) if each.incident_id}
    parents = dict(
        Alert.objects.filter(pk__any=[each.pk for each in batch]).values_list("incident", "incident__parent")
    )
    below = Counter(parent for parent in parents.values() if parent in titles)
    lines = []
    for pk in sorted(titles, key=lambda each: (-below[each], each)):
        if parents.get(pk) not in titles:
            more = f", and {below[pk]:,} more downstream of it" if below[pk] else ""
            lines.append(f"{titles[pk]}{more}: {full_url(reverse('incident', args=[pk]))}")
    return lines
