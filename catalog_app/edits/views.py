from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

from catalog_app.edits import lost_aspects
from catalog_app.edits.presenters import NEEDING_DECISION, edits_visible_to, review_of
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.outbox.models import OutboxItem
from portal.outbox.views import settle_from_form
from portal.pages import errors_as_messages, page_of
from portal.sources.health import troubled_sources

State = OutboxItem.State
_TABS = {
    "decide": ("To decide", NEEDING_DECISION),
    "sending": ("Sending", (State.SENDING,)),
    "kept": ("Kept in the portal", (State.KEPT,)),
    "sent": ("Saved in Dataplex", (State.SENT,)),
}


@requires(Role.STEWARD)
@require_safe
def edit_list(request: PageRequest) -> HttpResponse:
    edits = edits_visible_to(request.user)
    by_state = dict(edits.order_by().values_list("item__state").annotate(Count("id")))
    counts = {key: sum(by_state.get(state, 0) for state in states) for key, (_, states) in _TABS.items()}
    tab = request.GET.get("tab", "")
    tab = tab if tab in _TABS else next((key for key, count in counts.items() if count), "decide")
    page = page_of(request, edits.filter(item__state__in=_TABS[tab][1]).order_by("-id"), 25)
    context = {
        "tabs": [{"key": key, "label": label, "count": counts[key]} for key, (label, _) in _TABS.items()],
        "tab": tab,
        "page": page,
        "reviews": [review_of(edit) for edit in page],
        "troubled": troubled_sources(request.user, {edit.entry.source_id for edit in page}),
    }
    return render(request, "catalog/edits.html", context)


@requires(Role.VIEWER)
@require_POST
def settle_edit(request: PageRequest, pk: int) -> HttpResponse:
    edit = get_object_or_404(edits_visible_to(request.user), pk=pk)
    check_maintains(request.user, edit.entry)
    settle_from_form(request, edit.item)
    back = {"list": "edits", "inbox": "inbox", "aspects": f"{edit.entry.get_absolute_url()}?tab=aspects"}
    return redirect(back.get(request.POST.get("from", ""), edit.entry))


@requires(Role.STEWARD)
@require_POST
def settle_lost_aspects(request: PageRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(Entry.objects.visible_to(request.user), pk=pk)
    choice = request.POST.get("choice")
    if choice not in ("restore", "dismiss"):
        return HttpResponseBadRequest("choice must be restore or dismiss.")
    with errors_as_messages(request):
        if choice == "dismiss":
            lost_aspects.dismiss_lost_aspects(entry, actor=request.user)
        elif count := lost_aspects.restore_lost_aspects(entry, actor=request.user):
            messages.success(request, f"Restored {count} aspect{pluralize(count)}.")
    return redirect(entry)
