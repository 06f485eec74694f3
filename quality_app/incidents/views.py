from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from catalog_app.ownership.permissions import acting_owner_ids
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.inbox.sections import Item, Section
from portal.pages import errors_as_messages, ids_in, page_of
from quality_app.health.models import RuleTrack
from quality_app.incidents import acting
from quality_app.incidents.evidence import evidence_for, failing_columns
from quality_app.incidents.following import failing_places
from quality_app.incidents.models import Incident, IncidentQuerySet
from quality_app.scans.models import Scan, Standing
from quality_app.scans.views import result_context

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
    return render(request, "quality/incidents.html", context)


@requires(Role.VIEWER)
@require_safe
def incident_page(request: PageRequest, pk: int) -> HttpResponse:
    user, visible = request.user, _visible(request.user)
    incident = get_object_or_404(visible, pk=pk)
    scan, run = incident.scan, incident.run
    context: dict[str, Any] = result_context(run, user) | evidence_for(incident, user)
    places = failing_places(run, with_muted=True) if run and incident.kind == Standing.FAILED else []
    failing = [each for each in context.get("rules", []) if each.number - 1 in places]
    context |= {
        "incident": incident,
        "scan": scan,
        "failing": failing,
        "loaded": [each.number for each in failing if each.has_rows][:_ROWS_SHOWN_AT_ONCE],
        "parent": visible.filter(pk__in=[incident.parent_id]).first(),
        "children": visible.unresolved().filter(parent=incident)[:50],
        "events": incident.events.all(),
        "alerts": incident.alerts.order_by("id")[:50],
        "people": User.objects.filter(is_active=True)
        .exclude(role=Role.VIEWER)
        .values_list("username", flat=True)[:500]
        if user.is_oncall
        else [],
        "column": next(iter(failing_columns(run)), ""),
    }
    return render(request, "quality/incident.html", context)


@requires(Role.ONCALL)
@require_POST
def act_on_incident(request: PageRequest, pk: int) -> HttpResponse:
    incident, text = get_object_or_404(_visible(request.user), pk=pk), request.POST.get("text", "")
    with errors_as_messages(request):
        match request.POST.get("action"):
            case "acknowledge":
                acting.acknowledge(incident, actor=request.user)
            case "assign":
                acting.assign(incident, request.POST.get("assignee", ""), actor=request.user)
            case "comment":
                acting.comment(incident, text, actor=request.user)
            case "resolve":
                acting.resolve(incident, text, actor=request.user)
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
            acting.unmute(track, actor=request.user)
        else:
            acting.mute(
                track,
                timezone.now() + timedelta(hours=hours),
                request.POST.get("reason", ""),
                actor=request.user,
            )
            messages.success(request, "The rule still runs, and pages no one until then.")
    return redirect(track.scan.incidents.unresolved().first() or track.scan)
