"""The small forms of an entry's page. Each opens in place, and is a page of its own without scripts."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.html import description_html
from catalog_app.aspects.lifecycle import EXPIRED, status_of
from catalog_app.aspects.own_types import NEITHER
from catalog_app.conversations.models import Request
from catalog_app.conversations.requests import ask
from catalog_app.custom.services import is_custom, latest_name_of, rename
from catalog_app.descriptions.services import describe, shown_description
from catalog_app.entries.models import CERTIFIED, Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains, maintains
from catalog_app.statuses.services import STATES, set_status
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import InvalidFields
from portal.forms import ChangeForm, saved_in_turn
from portal.pages import errors_on

_PROPOSED = "Proposed. Your inbox will say what the owners decide."


class DescriptionForm(ChangeForm):
    name = forms.CharField(max_length=500)
    text = forms.CharField(
        label="Description",
        required=False,
        help_text="Markdown and links work. Without a text, the source's description shows.",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )


class StatusForm(ChangeForm):
    leading_fields = ("state",)
    state = forms.ChoiceField(label="Status", choices=[(each, each.capitalize()) for each in STATES])
    reason = forms.CharField(label="Why", required=False, widget=forms.Textarea({"rows": 2}))
    date = forms.CharField(
        required=False,
        help_text="A certification ends then, by default in a year. A deprecated table goes then.",
        widget=forms.TextInput({"type": "date"}),
    )
    replacement = forms.CharField(required=False, help_text="For a deprecated table: the one to use instead.")


def _form_page(
    request: PageRequest, entry: Entry, form: forms.Form, title: str, button: str, **more: object
) -> HttpResponse:
    context = {"entry": entry, "form": form, "title": title, "button": button}
    return render(request, "catalog/entry_form.html", context | more)


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def edit_description(request: PageRequest, pk: int) -> HttpResponse:
    """What somebody writes who may not change the entry is a proposal."""
    user, entry, column = request.user, visible_entry(request.user, pk), request.GET.get("column", "")
    try:
        initial = {"text": shown_description(entry, column), "name": latest_name_of(entry)}
    except InvalidFields as error:
        raise Http404(error.problems["column"]) from error
    form, may_edit = (
        DescriptionForm(request.POST or None, initial=initial, auto_id=f"%s-{slugify(column)}"),
        maintains(user, entry),
    )
    if column or not (may_edit and is_custom(entry)):
        del form.fields["name"]
    if form.is_valid():
        with errors_on(form), transaction.atomic():
            text = form.cleaned_data["text"]
            if "name" in form.fields:
                rename(entry, form.cleaned_data["name"], actor=user)
            if may_edit:
                describe(entry, column, text, actor=user)
            else:
                ask(entry, Request.Kind.DESCRIPTION, text, column, actor=user)
            if column and request.htmx:
                # The page stays, since other columns' editors may be open.
                shown = description_html(shown_description(entry, column))
                context = {"description": shown, "note": "" if may_edit else _PROPOSED}
                return render(request, "catalog/_described.html", context)
            if not may_edit:
                messages.success(request, _PROPOSED)
            return redirect(entry)
    title, button = f"Describe {column or entry.display_name}", "Save" if may_edit else "Propose"
    return _form_page(request, entry, form, title, button, saves_in_place=bool(column and request.htmx))


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def edit_status(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    check_maintains(request.user, entry)
    now = status_of(entry, aspects_of(entry))
    initial = {
        "state": now.state or NEITHER,
        "reason": now.reason,
        "date": str(now.date or ""),
        "replacement": now.replacement,
    }
    form = StatusForm(
        request.POST or None,
        initial=initial | ({"state": CERTIFIED, "date": ""} if now.state == EXPIRED else {}),
    )
    if form.is_valid():
        with errors_on(form):
            given = form.cleaned_data
            # The date of one state means nothing for another.
            is_left_over = given["state"] != now.state and given["date"] == initial["date"]
            day = "" if is_left_over else given["date"]
            set_status(entry, given["state"], given["reason"], day, given["replacement"], actor=request.user)
            return redirect(entry)
    return _form_page(request, entry, form, f"Certify or deprecate {entry.display_name}", "Save")
