import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from catalog_app.entries.models import Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import acting_owner_ids
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.errors import StateConflict
from portal.inbox.sections import Item, Section
from portal.pages import errors_as_messages, ids_in, page_of
from portal.work.wake import is_listening
from quality_app.health.blind_spots import blind_spots_context
from quality_app.health.models import RuleTrack, UpstreamFailure
from quality_app.health.presenters import failures_context, result_context
from quality_app.incidents import services
from quality_app.incidents.evidence import evidence_for
from quality_app.incidents.models import Incident, IncidentQuerySet
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.selectors import visible_scan

_ROWS_SHOWN_AT_ONCE = 2


def _visible(user: User) -> IncidentQuerySet:
    return Incident.objects.visible_to(user).select_related("scan__entry", "assignee")


def _waiting_for(user: User) -> QuerySet[Incident]:
    # What a deactivated person had taken on goes back to the table's owners.
    is_untaken = Q(assignee=None, acknowledged_by="") | Q(assignee__is_active=False)
    theirs = Q(assignee=user) | Q(is_untaken, scan__entry__owner_ids__overlap=list(acting_owner_ids(user)))
    return _visible(user).unresolved().filter(theirs)


INBOX = Section(
    "incidents",
    "Incidents",
    5,
    _waiting_for,
    lambda each: Item(each.pk, each.title, each.get_absolute_url(), each.opened_at),
)


@requires(Role.VIEWER)
@require_safe
def incident_list(request: PageRequest) -> HttpResponse:
    visible, is_past = _visible(request.user), request.GET.get("tab") == "resolved"
    unresolved = visible.unresolved()
    tops = visible.exclude(resolved_at=None) if is_past else unresolved.exclude(parent__in=unresolved)
    page = page_of(request, tops, 30)
    below = [] if is_past else list(unresolved.filter(parent__in=[each.pk for each in page])[:500])
    context = {
        "page": page,
        "groups": [(top, [each for each in below if each.parent_id == top.pk]) for top in page],
        "tab": "resolved" if is_past else "open",
        "tabs": [
            {"key": "open", "label": "Open", "count": unresolved.count()},
            {"key": "resolved", "label": "Resolved", "count": None},
        ],
    }
    return render(request, "quality/incidents.html", context | blind_spots_context(request.user))


@requires(Role.VIEWER)
@require_safe
def incident_page(request: PageRequest, pk: int) -> HttpResponse:
    user, visible = request.user, _visible(request.user)
    incident = get_object_or_404(visible, pk=pk)
    scan, run = incident.scan, incident.run
    is_checking = scan.runs.active().filter(trigger=ScanRun.Trigger.RECHECK).exists()
    if "checking" in request.GET and "HX-Request" in request.headers:
        # The page asks this every second. A whole page would query the failing rows each time.
        return HttpResponse(status=204, headers={} if is_checking else {"HX-Refresh": "true"})
    context: dict[str, Any] = result_context(run, user) | evidence_for(incident, user)
    failing = [each for each in context.get("rules", []) if each.line.verdict == "failed"]
    access = RuleAccess.for_user(scan.table_id, user)
    if not incident.resolved_at:
        context |= failures_context(scan, user)
    context |= {
        "incident": incident,
        "scan": scan,
        "failing": failing,
        "findings": incident.findings.filter(entry__in=Entry.objects.visible_to(user)).select_related(
            "entry"
        )[:100]
        if scan.is_monitor
        else [],
        "is_checking": is_checking,
        "has_workers": not is_checking or is_listening("scans"),
        "loaded": [each.number for each in failing if each.has_rows][:_ROWS_SHOWN_AT_ONCE],
        "parent": visible.filter(pk__in=[incident.parent_id]).first(),
        "children": visible.unresolved().filter(parent=incident)[:50],
        "events": [(each, access.shown_text(each.text)) for each in incident.events.all()],
        "alerts": incident.alerts.order_by("id")[:50],
        "people": User.objects.filter(is_active=True)
        .exclude(role=Role.VIEWER)
        .values_list("username", flat=True)[:500]
        if user.is_oncall
        else [],
        "seen_at": int(time.time() * 1000),
    }
    return render(request, "quality/incident.html", context)


def seen_at(request: PageRequest) -> datetime | None:
    """Returns when the page with the form was made."""
    milliseconds = ids_in(request.POST, "seen_at")
    return datetime.fromtimestamp(min(milliseconds[0] / 1000, time.time()), UTC) if milliseconds else None


@contextlib.contextmanager
def keeping_the_comment(request: PageRequest, incident: Incident) -> Iterator[None]:
    """If an older page may not resolve the incident, what the person typed there becomes a comment."""
    try:
        yield
    except StateConflict:
        if (text := request.POST.get("text", "")).strip():
            services.comment(incident, text, actor=request.user)
            messages.info(request, "Your comment was added.")
        raise


@requires(Role.ONCALL)
@require_POST
def act_on_incident(request: PageRequest, pk: int) -> HttpResponse:
    incident, text = get_object_or_404(_visible(request.user), pk=pk), request.POST.get("text", "")
    with errors_as_messages(request):
        match request.POST.get("action"):
            case "acknowledge":
                services.acknowledge(incident, actor=request.user)
            case "assign":
                services.assign(incident, request.POST.get("assignee", ""), actor=request.user)
            case "comment":
                services.comment(incident, text, actor=request.user)
            case "resolve":
                with keeping_the_comment(request, incident):
                    services.resolve(incident, text, seen_at(request), actor=request.user)
            case _:
                return HttpResponseBadRequest("action must be acknowledge, assign, comment or resolve.")
    return redirect(incident)


def visible_track(user: User, pk: Any) -> RuleTrack:
    return get_object_or_404(RuleTrack.objects.filter(scan__in=Scan.objects.visible_to(user)), pk=pk)


@requires(Role.ONCALL)
@require_POST
def mute_rule(request: PageRequest, pk: int) -> HttpResponse:
    track, hours = visible_track(request.user, pk), min(max([0, *ids_in(request.POST, "hours")]), 10**6)
    with errors_as_messages(request):
        if "unmute" in request.POST:
            services.unmute(track, actor=request.user)
        else:
            services.mute(
                track,
                timezone.now() + timedelta(hours=hours),
                request.POST.get("reason", ""),
                actor=request.user,
            )
            messages.success(request, "The rule still runs, and pages no one until then.")
    return redirect(track.scan.incidents.unresolved().first() or track.scan)


@requires(Role.VIEWER)
@require_safe
def upstream_cause(request: PageRequest, pk: int) -> HttpResponse:
    """Leads from a table's "upstream failing" badge to the incident, or else the scan, that causes it."""
    entry = visible_entry(request.user, pk)
    causing = UpstreamFailure.objects.filter(entry=entry).values("scan")
    if scan := Scan.objects.visible_to(request.user).filter(pk__in=causing).first():
        return redirect(scan.incidents.unresolved().first() or scan)
    if entry.has_failing_upstream:
        messages.info(request, "The table that fails is one that you may not see.")
    else:
        messages.info(request, "No table that feeds this one is failing now.")
    return redirect(f"{entry.get_absolute_url()}?tab=quality")


@requires(Role.ONCALL)
@require_POST
def accept_muted_failures(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    with errors_as_messages(request):
        services.accept_muted_failures(scan, actor=request.user)
    return redirect(scan)
