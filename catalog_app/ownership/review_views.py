from django import forms
from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.bulk.drafting import draft_for_entries
from catalog_app.bulk.models import BulkChange
from catalog_app.entries.views import visible_entry
from catalog_app.ownership import evidence, reviews
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import check_maintains, check_speaks_for_team, own_team_ids
from catalog_app.ownership.team_views import visible_team
from catalog_app.ownership.teams import team_names
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import PortalError, StateConflict
from portal.pages import errors_as_messages, ids_in, page_of


class PeriodForm(forms.Form):
    first_day = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    last_day = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))


@requires(Role.VIEWER)
@require_safe
def review_list(request: PageRequest) -> HttpResponse:
    user = request.user
    owned = reviews.reviewed_entries(user).exclude(team=None).values("team")
    rows = list(
        owned.annotate(
            entries=Count("id"),
            confirmed=Count("id", filter=reviews.confirmed_since()),
            last=Max("confirmation__at"),
        )
    )
    due = dict(reviews.due_entries(user).values_list("team").annotate(Count("id")))
    teams, mine = Owner.objects.in_bulk([row["team"] for row in rows]), own_team_ids(user)
    rows.sort(key=lambda row: (row["team"] not in mine, -due.get(row["team"], 0), row["team"]))
    shown = [
        {
            **row,
            "team": teams[row["team"]],
            "due": due.get(row["team"], 0),
            "may_review": user.is_steward or row["team"] in mine,
        }
        for row in rows
    ]
    totals = {name: sum(row[name] for row in shown) for name in ("entries", "confirmed", "due")}
    return render(
        request,
        "teams/reviews.html",
        {"page": page_of(request, shown), "totals": totals, "period": PeriodForm()},
    )


@requires(Role.VIEWER)
@require_safe
def export_evidence(request: PageRequest) -> HttpResponseBase:
    if "decisions" not in request.GET:
        return evidence.standing_as_csv(request.user)
    period = PeriodForm(request.GET)
    if period.is_valid():
        return evidence.decisions_as_csv(request.user, **period.cleaned_data)
    messages.error(request, "Give days such as 2026-03-31.")
    return redirect("reviews")


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def review_team(request: PageRequest, pk: int) -> HttpResponse:
    user, team = request.user, visible_team(request.user, pk)
    check_speaks_for_team(user, team)
    due = reviews.due_entries(user).filter(team=team)
    if request.method != "POST":
        page = page_of(
            request, due.select_related("confirmation", "inherited_from").order_by("-use_count", "id"), 100
        )
        return render(
            request, "teams/review.html", {"team": team, "page": page, "known_teams": team_names(user)}
        )
    choice, chosen = request.POST.get("choice"), ids_in(request.POST, "entry")
    with errors_as_messages(request):
        if choice == "confirm_all":
            chosen = list(due.values_list("pk", flat=True))
            if [len(chosen)] != ids_in(request.POST, "count"):
                raise StateConflict("The list has changed since you looked at it. Nothing was confirmed.")
        if not chosen:
            raise PortalError("Tick the entries first.")
        if choice == "reassign":
            values = {"team": request.POST.get("team", "")}
            return redirect(draft_for_entries(chosen, values, actor=user, origin=BulkChange.Origin.REVIEW))
        count = reviews.confirm(team, chosen, actor=user)
        messages.success(request, f"Confirmed {count:,} entr{pluralize(count, 'y,ies')}.")
    return redirect("review-team", team.pk)


@requires(Role.VIEWER)
@require_POST
def confirm_owner(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    check_maintains(request.user, entry)
    if entry.team and [entry.team_id] == ids_in(request.POST, "team"):
        reviews.confirm(entry.team, [entry.pk], actor=request.user)
    else:
        messages.error(request, "The owner has changed since you looked. Nothing was confirmed.")
    return redirect(entry)
