from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.bulk.handovers import draft_reassignment
from catalog_app.entries.models import TERM_KIND
from catalog_app.entries.selectors import visible_entry
from catalog_app.index.models import DocumentCount
from catalog_app.ownership import evidence, reviews
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import acting_owner_ids, check_maintains, check_speaks_for
from catalog_app.ownership.selectors import team_names, visible_owner
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.errors import PortalError
from portal.pages import errors_as_messages, ids_in, page_of

_ROWS_PER_REVIEW = 300


class PeriodForm(forms.Form):
    first_day = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    last_day = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))


def _review_counts(user: User) -> Iterator[tuple[list[int], dict[str, int], datetime | None]]:
    """Gives parts that add up. Every owned entry starts as due, and only the confirmed ones are read."""
    owned = DocumentCount.objects.visible_to(user).filter(is_older_shard=False).exclude(team_id=None)
    for first, others, count in owned.exclude(kind=TERM_KIND).summed_by("team_id", "co_owner_ids"):
        yield [first, *others], {"entries": count, "due": count}, None
    confirmed = reviews.reviewed_entries(user).exclude(team=None).filter(confirmation__isnull=False)
    for owner_ids, current, not_due, last in confirmed.values_list("owner_ids").annotate(
        current=Count("id", filter=reviews.confirmed_since()),
        not_due=Count("id", filter=~reviews.is_due()),
        last=Max("confirmation__at"),
    ):
        yield owner_ids, {"confirmed": current, "due": -not_due}, last


@requires(Role.VIEWER)
@require_safe
def review_list(request: PageRequest) -> HttpResponse:
    user = request.user
    figures: dict[int, dict[str, Any]] = defaultdict(
        lambda: {"entries": 0, "confirmed": 0, "due": 0, "last": None}
    )
    totals = Counter[str]()
    for owner_ids, counts, last in _review_counts(user):
        totals.update(counts)
        for row in (figures[pk] for pk in owner_ids):
            row |= {name: row[name] + count for name, count in counts.items()}
            row["last"] = max(filter(None, [row["last"], last]), default=None)
    owners, mine = Owner.objects.in_bulk(figures), acting_owner_ids(user)
    shown = [
        figures[pk] | {"team": owners[pk], "may_review": user.is_steward or pk in mine}
        for pk in sorted(figures, key=lambda pk: (pk not in mine, -figures[pk]["due"], pk))
    ]
    return render(
        request,
        "teams/reviews.html",
        {"page": page_of(request, shown), "totals": totals, "period": PeriodForm()},
    )


@requires(Role.VIEWER)
@require_safe
def export_evidence(request: PageRequest) -> HttpResponseBase:
    if "decisions" not in request.GET:
        return evidence.owners_as_csv(request.user)
    period = PeriodForm(request.GET)
    with errors_as_messages(request):
        if not period.is_valid():
            raise PortalError("Give days such as 2026-03-31.")
        return evidence.decisions_as_csv(request.user, **period.cleaned_data)
    return redirect("reviews")


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def review_team(request: PageRequest, pk: int) -> HttpResponse:
    user, team = request.user, visible_owner(request.user, pk)
    check_speaks_for(user, team)
    if request.method != "POST":
        due = reviews.due_entries(user).owned_by([team.pk]).select_related("confirmation", "inherited_from")
        page = page_of(request, due.order_by("-use_count", "id"), _ROWS_PER_REVIEW)
        return render(
            request, "teams/review.html", {"team": team, "page": page, "known_teams": team_names(user)}
        )
    choice = request.POST.get("choice")
    chosen = set(ids_in(request.POST, "shown" if choice == "confirm_all" else "entry"))
    with errors_as_messages(request):
        if not chosen:
            raise PortalError("Tick the entries first.")
        if choice == "reassign":
            return redirect(
                draft_reassignment(team, sorted(chosen), request.POST.get("team", ""), actor=user)
            )
        count = reviews.confirm(team, chosen, actor=user)
        messages.success(request, f"Confirmed {count:,} entr{pluralize(count, 'y,ies')}.")
        if gone := len(chosen) - count:
            messages.warning(
                request, f"{gone:,} had another owner by now, and {pluralize(gone, 'was,were')} left out."
            )
    return redirect("review-team", team.pk)


@requires(Role.VIEWER)
@require_POST
def confirm_owner(request: PageRequest, pk: int) -> HttpResponse:
    user, entry = request.user, visible_entry(request.user, pk)
    check_maintains(user, entry)
    if entry.owner_ids and entry.owner_ids == ids_in(request.POST, "team"):
        own = next((each for each in entry.owner_ids if each in acting_owner_ids(user)), entry.owner_ids[0])
        reviews.confirm(Owner.objects.get(pk=own), [entry.pk], actor=user)
    else:
        messages.error(request, "The owner has changed since you looked. Nothing was confirmed.")
    return redirect(entry)
