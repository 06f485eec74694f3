from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.coverage.figures import coverage_by
from catalog_app.ownership.contacts import linked
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import acting_owner_ids, check_speaks_for, speaks_for_any
from catalog_app.ownership.reviews import reviewed_entries
from catalog_app.ownership.rules import departed_people
from catalog_app.ownership.selectors import (
    owner_called,
    present_people,
    team_names,
    teams_by_address,
    visible_owner,
)
from catalog_app.search.results import hits_for
from catalog_app.teams import services
from catalog_app.teams.attention import GAPS, attention_for
from catalog_app.teams.forms import TeamNameForm
from catalog_app.words import folded
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import PortalError
from portal.forms import saved_in_turn
from portal.pages import errors_as_messages, errors_on, ids_in, page_of
from portal.sources.health import troubled_sources

_TABS = {
    "entries": "Owns",
    "undescribed": "No description",
    "unpaged": "Nobody to page",
    "failing": "Failing",
}


@requires(Role.VIEWER)
@require_safe
def team_list(request: PageRequest) -> HttpResponse:
    wanted, mine = request.GET.get("name", "").strip(), acting_owner_ids(request.user)
    figures = {row.team_id: row for row in coverage_by(request.user, "team")[0]}
    visible, lists_people = Owner.objects.visible_to(request.user), request.GET.get("tab") == "people"
    people = present_people(request.user)
    found = (people if lists_people else visible.teams()).annotate(member_count=Count("members"))
    their_teams = teams_by_address({each.address for each in found} if lists_people else set())
    rows = [
        {
            "team": team,
            "figures": figures.get(team.pk),
            "is_mine": team.pk in mine,
            "teams": their_teams[team.address],
        }
        for team in sorted(found, key=lambda each: (each.pk not in mine, each.key))
        if folded(wanted) in folded(f"{team.name} {team.address}")
    ]
    tabs = [
        {"key": "teams", "label": "Teams", "count": visible.teams().count()},
        {"key": "people", "label": "People", "count": people.count()},
    ]
    context = {
        "page": page_of(request, rows),
        "wanted": wanted,
        "tabs": tabs,
        "tab": "people" if lists_people else "teams",
        "troubled": troubled_sources(request.user),
    }
    return render(request, "teams/list.html", context)


@requires(Role.VIEWER)
@require_safe
def team_page(request: PageRequest, pk: int) -> HttpResponse:
    user, team = request.user, visible_owner(request.user, pk)
    counts = attention_for(team, user)
    tabs = [
        {"key": key, "label": label, "count": counts[key]}
        for key, label in _TABS.items()
        if counts[key] or key == "entries"
    ]
    tab = request.GET.get("tab", "")
    owned = reviewed_entries(user).owned_by([team.pk]).filter(GAPS.get(tab, Q()))
    page = page_of(request, owned.order_by("-use_count", "id").values_list("pk", flat=True), 25)
    departed = departed_people()
    on_call, contacts = services.reachable(team, departed)
    # People's names are often alike, and that is no reason to think that two of them are one.
    others = Owner.objects.visible_to(user).exclude(pk=team.pk)
    others = others.teams() if team.address else others
    context = {
        "team": team,
        "counts": counts,
        "tabs": tabs,
        "tab": tab if tab in GAPS else "entries",
        "page": page,
        "hits": hits_for(user, list(page)),
        "members": team.members.order_by("username"),
        "aliases": team.aliases.all(),
        "on_call": linked(on_call),
        "contacts": list(map(linked, contacts)),
        "has_left": team.address in departed.addresses,
        "teams": teams_by_address({team.address})[team.address] if team.address else [],
        "may_edit": speaks_for_any(user, [team.pk]),
        "lookalikes": services.likely_spellings(team.name, others) if user.is_steward else [],
        "known_teams": team_names(user) if user.is_steward else [],
        "troubled": troubled_sources(user),
    }
    return render(request, "teams/team.html", context)


class Lines(forms.CharField):
    widget = forms.Textarea({"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        text = super().clean(self.prepare_value(value))
        return list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))


class TeamForm(TeamNameForm):
    name = forms.CharField()
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    on_call = forms.CharField(
        label="Whom to page", required=False, help_text="For the team's entries that name nobody."
    )
    contacts = Lines(required=False, help_text="An address, a channel or a link on each line.")
    members = Lines(
        required=False, help_text="A user name or address on each line. Members maintain the team's entries."
    )

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "asked_about"}


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
def add_team(request: PageRequest) -> HttpResponse:
    form = TeamForm(request.POST or None)
    if form.is_valid():
        with errors_on(form):
            form.check_is_no_slip("name", request.user)
            given = {name: value for name, value in form.changes().items() if value}
            return redirect(services.add_team(given.pop("name"), actor=request.user, **given))
    return render(request, "teams/form.html", {"form": form})


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def edit_team(request: PageRequest, pk: int) -> HttpResponse:
    team = visible_owner(request.user, pk)
    check_speaks_for(request.user, team)
    form = TeamForm(request.POST or None, initial=services.described(team))
    if not request.user.is_steward:
        del form.fields["name"], form.fields["members"]
    if team.address:
        form.fields.pop("name", None)
    if form.is_valid():
        with errors_on(form):
            return redirect(services.change_team(team, actor=request.user, **form.changes()))
    return render(request, "teams/form.html", {"form": form, "team": team})


@requires(Role.STEWARD)
@require_POST
def merge_team(request: PageRequest, pk: int) -> HttpResponse:
    team = visible_owner(request.user, pk)
    with errors_as_messages(request):
        for alias in team.aliases.filter(pk__in=ids_in(request.POST, "separate")):
            services.separate_alias(alias, actor=request.user)
            messages.success(request, f"{alias.name} is a team of its own again.")
        if name := request.POST.get("spelling", "").strip():
            other = owner_called(name)
            if other is None or not Owner.objects.visible_to(request.user).filter(pk=other.pk).exists():
                raise PortalError(f"No team is called {name[:200]}.")
            services.merge_teams(other, team, actor=request.user)
            messages.success(request, f"{other.name} now counts as {team.name}.")
    return redirect(team)
