from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods, require_POST

from catalog_app.entries.views import render_entry_page, visible_entry
from catalog_app.ownership import suggestions
from catalog_app.ownership.forms import TeamNameForm
from catalog_app.ownership.models import OwnerSuggestion
from catalog_app.ownership.selectors import team_names
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, errors_on


class SuggestionForm(TeamNameForm):
    team = forms.CharField(
        widget=forms.TextInput({"list": "known-teams", "autofocus": True, "autocomplete": "off"})
    )
    on_call = forms.CharField(label="Whom to page", required=False)
    note = forms.CharField(label="Why you think so", required=False, widget=forms.Textarea({"rows": 2}))


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def suggest_owner(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    form = SuggestionForm(request.POST or None, initial={"team": request.GET.get("team")})
    if form.is_valid():
        with errors_on(form):
            form.check_is_no_slip("team", request.user)
            said = {name: form.cleaned_data[name] for name in ("team", "on_call", "note")}
            suggestions.suggest_owner(entry, actor=request.user, **said)
            messages.success(request, "A steward will look at it. You will find the outcome in your inbox.")
            return redirect(entry)
    return render_entry_page(request, entry, suggestion_form=form, known_teams=team_names(request.user))


@requires(Role.STEWARD)
@require_POST
def decide_suggestion(request: PageRequest, pk: int) -> HttpResponse:
    suggestion = get_object_or_404(OwnerSuggestion.objects.visible_to(request.user), pk=pk)
    choice = request.POST.get("choice")
    if choice not in ("accept", "decline"):
        return HttpResponseBadRequest("choice must be accept or decline.")
    with errors_as_messages(request):
        suggestions.decide(
            suggestion, accept=choice == "accept", actor=request.user, comment=request.POST.get("comment", "")
        )
    return redirect("inbox" if request.POST.get("from") == "inbox" else suggestion.entry)
