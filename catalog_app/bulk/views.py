from django import forms
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from catalog_app.bulk import drafts, handovers, jobs
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.bulk.other_places import other_place_of
from catalog_app.bulk.presenters import changes_in
from catalog_app.ownership.permissions import check_maintains_anything
from catalog_app.ownership.selectors import team_names
from catalog_app.search.facets import filters_in
from catalog_app.search.finder import count_to_change
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.files.forms import encoding_field
from portal.pages import errors_as_messages, errors_on, page_of
from portal.work.slow_requests import UPLOAD, answered_by_a_worker, has_large_upload

_TEAM_INPUT = {"list": "known-teams", "autocomplete": "off"}


class AssignForm(forms.Form):
    team = forms.CharField(required=False, widget=forms.TextInput(_TEAM_INPUT | {"autofocus": True}))
    people = forms.CharField(required=False, help_text="Addresses or user names, with commas between them.")
    on_call = forms.CharField(
        label="Whom to page", required=False, help_text="Left empty, a new team's own on-call is paged."
    )
    classification = forms.CharField(required=False)
    retention = forms.CharField(required=False)


class UploadForm(forms.Form):
    file = forms.FileField(label="CSV, TSV or XLSX", allow_empty_file=True)
    encoding = encoding_field()


class HandoverForm(forms.Form):
    giver = forms.CharField(
        label="From",
        help_text="A team, or a leaver's address or user name.",
        widget=forms.TextInput(_TEAM_INPUT),
    )
    successor = forms.CharField(
        label="To", help_text="A team, an address or a user name.", widget=forms.TextInput(_TEAM_INPUT)
    )


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@answered_by_a_worker(UPLOAD, when=has_large_upload)
def change_list(request: PageRequest) -> HttpResponse:
    user, sent = request.user, request.POST.get("form")
    check_maintains_anything(user)
    upload = UploadForm(request.POST, request.FILES) if sent == "upload" else UploadForm()
    handover = HandoverForm(
        request.POST if sent == "handover" else None, initial={"giver": request.GET.get("from")}
    )
    if upload.is_valid():
        with errors_on(upload):
            file, encoding = upload.cleaned_data["file"], upload.cleaned_data["encoding"]
            return redirect(drafts.draft_from_file(file.read(), file.name, actor=user, encoding=encoding))
    if handover.is_valid():
        with errors_on(handover):
            return redirect(handovers.draft_handover(actor=user, **handover.cleaned_data))
    page = page_of(request, BulkChange.objects.visible_to(user).select_related("author"), 20)
    return render(
        request,
        "bulk/list.html",
        {"upload": upload, "handover": handover, "page": page, "known_teams": team_names(user)},
    )


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def assign_results(request: PageRequest) -> HttpResponse:
    user, text, filters = request.user, request.GET.get("q", ""), filters_in(request.GET)
    check_maintains_anything(user)
    form, count = AssignForm(request.POST or None), 0
    if form.is_valid():
        with errors_on(form):
            return redirect(drafts.draft_for_search(text, filters, form.cleaned_data, actor=user))
    with errors_as_messages(request):
        count = count_to_change(user, text, filters)
    context = {
        "form": form,
        "count": count,
        "query": text,
        "filters": filters.items(),
        "known_teams": team_names(user),
    }
    return render(request, "bulk/assign.html", context)


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def change_page(request: PageRequest, pk: int) -> HttpResponse:
    check_maintains_anything(request.user)
    change = get_object_or_404(BulkChange.objects.visible_to(request.user).select_related("author"), pk=pk)
    if request.method == "POST":
        step = {"apply": jobs.apply_change, "undo": jobs.undo_change}.get(request.POST.get("choice", ""))
        if step is None:
            return HttpResponseBadRequest("choice must be apply or undo.")
        with errors_as_messages(request):
            step(change, actor=request.user)
        return redirect(change)
    counts = change.counts()
    tabs = [
        {"key": key, "label": label, "count": counts[key]}
        for key, label in BulkRow.State.choices
        if key in counts
    ]
    tab = request.GET.get("tab", "")
    tab = tab if tab in counts else next((key for key in BulkRow.State.values[1:] if key in counts), "")
    page = page_of(request, change.rows.filter(state=tab))
    rows = [{"row": row, "changes": changes_in(row), "place": other_place_of(row)} for row in page]
    context = {
        "change": change,
        "counts": counts,
        "total": sum(counts.values()),
        # Several rows may be about the columns of one entry.
        "entries_to_change": change.rows.filter(state=BulkRow.State.READY).values("entry").distinct().count,
        "tabs": tabs,
        "tab": tab,
        "page": page,
        "rows": rows,
    }
    return render(request, "bulk/change.html", context)
