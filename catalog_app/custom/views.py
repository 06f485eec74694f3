from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from catalog_app.aspects.forms import GeneratedForm
from catalog_app.custom import services
from catalog_app.edits.aspects import editable_types
from catalog_app.entries.models import Entry, EntryType
from catalog_app.entries.names import EntryName
from catalog_app.entries.selectors import visible_entry
from catalog_app.types.views import project_choices
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.errors import InvalidFields
from portal.pages import errors_as_messages, errors_on
from portal.sources.services import PORTAL_SOURCE


class EntryForm(forms.Form):
    display_name = forms.CharField(label="Name", widget=forms.TextInput({"autofocus": True}))
    entry_id = forms.CharField(label="Id", help_text="As in finance-dashboard. It cannot be changed.")
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    system = forms.CharField(required=False, help_text="Where the thing itself is, as in Looker.")
    fqn = forms.CharField(
        label="Fully qualified name", required=False, help_text="As in custom:finance.ledger."
    )
    project = forms.CharField()
    location = forms.CharField()
    group = forms.CharField(
        label="Entry group", initial=services.DEFAULT_GROUP, help_text="It is created if it is missing."
    )


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
def add_entry(request: PageRequest) -> HttpResponse:
    types = services.usable_entry_types(request.user)
    entry_type = next((each for each in types if each.key == request.GET.get("type")), None)
    if entry_type is None:
        return render(request, "types/new_entry.html", {"types": types})
    form = EntryForm(
        request.POST or None, initial={"project": entry_type.project, "location": entry_type.location}
    )
    places = [
        each
        for each in project_choices(request.user)
        if entry_type.project != PORTAL_SOURCE or each[0] == PORTAL_SOURCE
    ]
    form.fields["project"] = forms.ChoiceField(label="Where it lives", choices=places)
    required = [each for each in editable_types(request.user) if each.key in entry_type.required_aspects]
    parts = {
        each.key: GeneratedForm(each.editable_template, {}, request.POST or None, f"a{at}")
        for at, each in enumerate(required)
    }
    if any(part.is_being_reshaped for part in parts.values()):
        form.errors.clear()
    elif form.is_valid():
        with errors_on(form):
            if entry := _create(form.cleaned_data, entry_type, parts, request.user):
                return redirect(entry)
    aspects = [
        {"type": each, "inputs": parts[each.key].inputs(), "errors": parts[each.key].other_problems()}
        for each in required
    ]
    return render(
        request, "types/new_entry.html", {"entry_type": entry_type, "form": form, "aspects": aspects}
    )


def _create(
    given: dict[str, Any], entry_type: EntryType, parts: dict[str, GeneratedForm], actor: User
) -> Entry | None:
    """Creates the entry. Returns None if an aspect has problems, which its form then shows."""
    details, aspects = dict(given), {key: part.data() for key, part in parts.items()}
    name = EntryName(
        details.pop("project"), details.pop("location").lower(), details.pop("group"), details.pop("entry_id")
    )
    if any(part.problems for part in parts.values()):
        return None
    try:
        return services.create_entry(name, entry_type, aspects, actor=actor, **details)
    except InvalidFields as error:
        for key, part in parts.items():
            part.problems = {
                path[len(key) + 1 :]: cause
                for path, cause in error.problems.items()
                if path.startswith(f"{key}.")
            }
        if not any(part.problems for part in parts.values()):
            raise
    return None


@requires(Role.STEWARD)
@require_POST
def delete_entry(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    with errors_as_messages(request):
        services.delete_draft(entry, actor=request.user)
        messages.success(request, f"Deleted {entry.display_name}.")
    return redirect(entry)
