from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import trigger_client_event

from catalog_app.aspects.current import aspects_of
from catalog_app.edits.owners import owner_target
from catalog_app.edits.services import can_be_sent
from catalog_app.entries.selectors import visible_entry
from catalog_app.entry_page.views.page import render_entry_page
from catalog_app.owner_card.forms import OwnerForm
from catalog_app.owner_card.presenters import owner_card_context
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.selectors import team_names
from catalog_app.suggestions import services
from catalog_app.suggestions.views import SuggestionForm
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_on


@requires(Role.VIEWER)
@require_safe
def owner_card(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    if not request.htmx:
        return redirect(entry)
    aspects = aspects_of(entry)
    # The edit may have arrived between those two reads, and the card would then never say so.
    entry.refresh_from_db(fields=["write_count"])
    context = owner_card_context(entry, request.user, aspects)
    polled = "polled" in request.GET
    response = render(request, "catalog/_owner.html", context | {"take_focus": not polled})
    # The tabs beside the card count aspects and history.
    return response if polled and context["is_sending"] else trigger_client_event(response, "owner-changed")


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def edit_owner(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    check_maintains(request.user, entry)
    target = owner_target(entry)
    form = OwnerForm(entry, target, request.POST or None)
    if team := request.GET.get("team"):
        form.fields["team"].initial = team
    if form.is_valid():
        with errors_on(form):
            form.save(actor=request.user, remove="remove_aspect" in request.POST)
            return redirect("owner-card", pk) if request.htmx else redirect(entry)
    context = {
        "owner_form": form,
        "known_teams": team_names(request.user),
        "will_be_sent": can_be_sent(entry, target.aspect.type),
    }
    if request.htmx:
        return render(request, "catalog/_owner_form.html", context | {"entry": entry})
    return render_entry_page(request, entry, **context)


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def suggest_owner(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    form = SuggestionForm(request.POST or None, initial={"team": request.GET.get("team")})
    if form.is_valid():
        with errors_on(form):
            form.check_is_no_slip("team", request.user)
            said = {name: form.cleaned_data[name] for name in ("team", "on_call", "note")}
            services.suggest_owner(entry, actor=request.user, **said)
            messages.success(request, "A steward will look at it. You will find the outcome in your inbox.")
            return redirect(entry)
    return render_entry_page(request, entry, suggestion_form=form, known_teams=team_names(request.user))
