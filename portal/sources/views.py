from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import ChangeForm, saved_in_turn
from portal.pages import errors_as_messages, errors_on
from portal.sources import removal, runs, services
from portal.sources.feeds import set_up_commands, status_of_feed
from portal.sources.health import health_of
from portal.sources.models import Source
from portal.work.runs import SyncRun
from portal.work.wake import is_listening

_RUNS_SHOWN = 20
_LISTS = ("locations", "job_projects")
_LOCATIONS_HELP = "Leave this empty, and the portal finds the locations in use."
_WRITE_BACK_HELP = "Until this is on, edits are kept in the portal. Turning it on sends those too."


class AddSourcesForm(forms.Form):
    projects = forms.CharField(
        label="Project ids",
        help_text="Any number of them, on lines or between commas.",
        widget=forms.Textarea({"rows": 4, "spellcheck": "false", "autofocus": True, "class": "mono"}),
    )
    locations = forms.CharField(required=False, help_text=_LOCATIONS_HELP)
    write_back = forms.BooleanField(
        label="Write edits back to Dataplex", required=False, help_text=_WRITE_BACK_HELP
    )


class SourceSettingsForm(ChangeForm):
    sync_minutes = forms.IntegerField(label="Minutes between syncs", help_text="0 syncs only on demand.")
    full_sync_hours = forms.IntegerField(
        label="Hours between full syncs", help_text="A full sync reads every entry, changed or not."
    )
    locations = forms.CharField(required=False, help_text=_LOCATIONS_HELP)
    job_projects = forms.CharField(
        label="Other projects that query its tables",
        required=False,
        help_text="Their job history gives use counts and lineage too.",
    )
    feed = forms.CharField(
        label="Change feed",
        required=False,
        help_text="The Pub/Sub subscription that brings changes in seconds.",
    )
    write_back = forms.BooleanField(
        label="Write edits back to Dataplex", required=False, help_text=_WRITE_BACK_HELP
    )
    describes_bigquery = forms.BooleanField(
        label="Also write descriptions to BigQuery",
        required=False,
        help_text="They replace BigQuery's own. That needs write-back, and roles/bigquery.dataEditor.",
    )


def _source(request: PageRequest, name: str) -> Source:
    return get_object_or_404(Source.objects.visible_to(request.user).select_related("last_run"), name=name)


def _overview(request: PageRequest, sources: list[Source]) -> dict[str, Any]:
    active = {run.source_id: run for run in SyncRun.objects.active().filter(source__in=sources)}
    rows = [
        {
            "source": each,
            "health": health_of(each),
            "active": active.get(each.pk),
            "feed": status_of_feed(each),
        }
        for each in sources
    ]
    has_workers = is_listening("sync") or not (active or any(each.is_google for each in sources))
    return {
        "rows": rows,
        # A new source is about to get its first run from the scheduler.
        "busy": bool(active) or any(each.sync_minutes and not each.last_started_at for each in sources),
        "has_workers": has_workers,
        "show_details": not request.user.hidden_scope_ids,
    }


@requires(Role.VIEWER)
@require_safe
def source_list(request: PageRequest) -> HttpResponse:
    sources = (
        Source.objects.visible_to(request.user)
        .select_related("last_run")
        .prefetch_related("last_run__problems")
    )
    template = "sources/_list.html" if request.htmx else "sources/list.html"
    return render(request, template, _overview(request, list(sources)))


def _settings_form(source: Source, given: QueryDict | None = None) -> SourceSettingsForm:
    return SourceSettingsForm(
        given, initial=vars(source) | {name: ", ".join(getattr(source, name)) for name in _LISTS}
    )


def _detail(request: PageRequest, source: Source, form: SourceSettingsForm | None = None) -> HttpResponse:
    context = _overview(request, [source]) | {
        "source": source,
        "runs": source.runs.prefetch_related("problems")[:_RUNS_SHOWN],
        "form": form or _settings_form(source),
        "feed_commands": set_up_commands(source) if source.is_google else "",
    }
    return render(request, "sources/_runs.html" if request.htmx else "sources/detail.html", context)


@requires(Role.VIEWER)
@require_safe
def source_detail(request: PageRequest, name: str) -> HttpResponse:
    return _detail(request, _source(request, name))


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def add_sources(request: PageRequest) -> HttpResponse:
    form = AddSourcesForm(request.POST or None)
    if form.is_valid():
        given = form.cleaned_data
        with errors_on(form):
            added = services.add_google_sources(
                [given["projects"]],
                locations=[given["locations"]],
                write_back=given["write_back"],
                actor=request.user,
            )
            for source in added:
                runs.start_run(source, started_by=request.user.username)
            return redirect("sources")
    return render(request, "sources/add.html", {"form": form})


@requires(Role.ADMIN)
@require_POST
@saved_in_turn
def change_source(request: PageRequest, name: str) -> HttpResponse:
    source = _source(request, name)
    form = _settings_form(source, request.POST)
    if form.is_valid():
        with errors_on(form):
            changes = form.cleaned_data | {name: [form.cleaned_data[name]] for name in _LISTS}
            services.change_source(source, actor=request.user, **changes)
            messages.success(request, "The settings are saved.")
            return redirect(source)
    return _detail(request, source, form)


def _back(request: PageRequest, source: Source) -> HttpResponse:
    if (page := request.POST.get("next", "")).startswith("/") and url_has_allowed_host_and_scheme(page, None):
        return HttpResponseRedirect(page)
    return redirect("sources") if request.POST.get("from") == "list" else redirect(source)


@requires(Role.STEWARD)
@require_POST
def sync_source(request: PageRequest, name: str) -> HttpResponse:
    source = _source(request, name)
    with errors_as_messages(request):
        if not runs.start_run(source, started_by=request.user.username, full="full" in request.POST)[1]:
            messages.info(request, f"{source.name} is being synced already.")
    return _back(request, source)


@requires(Role.ADMIN)
@require_POST
def cancel_sync(request: PageRequest, name: str) -> HttpResponse:
    source = _source(request, name)
    for run in SyncRun.objects.active().filter(source=source):
        runs.cancel_run(run, actor=request.user)
    return _back(request, source)


@requires(Role.ADMIN)
@require_POST
def approve_deletions(request: PageRequest, name: str) -> HttpResponse:
    source = _source(request, name)
    with errors_as_messages(request):
        runs.approve_deletions(source, actor=request.user)
    return _back(request, source)


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def remove_source(request: PageRequest, name: str) -> HttpResponse:
    """It shows what would be erased. Only the form on that page erases entries."""
    source = _source(request, name)
    if request.method == "POST":
        with errors_as_messages(request):
            seen = request.POST.get("seen")
            removal.remove_source(source, actor=request.user, with_entries=seen is not None, seen=seen)
            messages.success(request, f"{name} is removed.")
            return redirect("sources")
    counts = removal.contents_of(source)
    context = {"source": source, "counts": counts.items(), "seen": removal.in_words(counts)}
    return render(request, "sources/remove.html", context)
