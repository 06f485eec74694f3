from django import forms
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from catalog_app.ownership.models import OwnerSuggestion
from catalog_app.suggestions import services
from catalog_app.teams.forms import TeamNameForm
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages


class SuggestionForm(TeamNameForm):
    team = forms.CharField(
        widget=forms.TextInput({"list": "known-teams", "autofocus": True, "autocomplete": "off"})
    )
    on_call = forms.CharField(label="Whom to page", required=False)
    note = forms.CharField(label="Why you think so", required=False, widget=forms.Textarea({"rows": 2}))


@requires(Role.STEWARD)
@require_POST
def decide_suggestion(request: PageRequest, pk: int) -> HttpResponse:
    suggestion = get_object_or_404(OwnerSuggestion.objects.visible_to(request.user), pk=pk)
    choice = request.POST.get("choice")
    if choice not in ("accept", "decline"):
        return HttpResponseBadRequest("choice must be accept or decline.")
    with errors_as_messages(request):
        services.decide(
            suggestion, accept=choice == "accept", actor=request.user, comment=request.POST.get("comment", "")
        )
    return redirect("inbox" if request.POST.get("from") == "inbox" else suggestion.entry)
