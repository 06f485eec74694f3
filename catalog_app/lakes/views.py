from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.lakes import services
from catalog_app.lakes.entries import entry_of_zone
from catalog_app.lakes.forms import FolderForm, SettingsForm, ZoneForm
from catalog_app.lakes.models import Asset, DiscoveryScan, Zone
from catalog_app.lakes.presenters import actions_for, entities_for, settings_in_words, tree_for
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import saved_in_turn
from portal.pages import errors_as_messages, errors_on, page_of
from portal.sources.health import troubled_sources
from portal.sources.runs import start_run
from portal.sources.services import add_files_source
from portal.work.runs import SyncRun

_ACTIONS_PER_PAGE = 10
_FORM_METHODS = ["GET", "HEAD", "POST"]


@requires(Role.VIEWER)
@require_safe
def lake_tree(request: PageRequest) -> HttpResponse:
    user, tree = request.user, tree_for(request.user)
    scans = DiscoveryScan.objects.visible_to(user).select_related("source")
    context = {
        "tree": tree,
        "page": page_of(request, actions_for(user), _ACTIONS_PER_PAGE),
        "scans": [(scan, settings_in_words(scan.settings)) for scan in scans],
        "is_busy": SyncRun.objects.visible_to(user).active().filter(source__kind="files").exists(),
        "troubled": troubled_sources(user, {lake.source_id for lake, _, _ in tree}),
    }
    return render(request, "lakes/tree.html", context)


@requires(Role.ADMIN)
@require_http_methods(_FORM_METHODS)
def add_folder(request: PageRequest) -> HttpResponse:
    form = FolderForm(request.POST or None)
    if form.is_valid():
        with errors_on(form):
            source = add_files_source(actor=request.user, **form.cleaned_data)
            start_run(source, started_by=request.user.username)
            return redirect("lakes")
    return render(request, "lakes/add_folder.html", {"form": form})


def _zone(request: PageRequest, pk: int) -> Zone:
    return get_object_or_404(Zone.objects.visible_to(request.user).select_related("lake__source"), pk=pk)


@requires(Role.VIEWER)
@require_safe
def zone_page(request: PageRequest, pk: int) -> HttpResponse:
    user, zone = request.user, _zone(request, pk)
    entities = (
        entities_for(user)
        .filter(zone=zone)
        .defer("found_schema", "newest_files", "user_schema", "external_options")
    )
    actions = actions_for(user).filter(zone=zone)
    context = {
        "zone": zone,
        "own_entry": entry_of_zone(zone),
        "settings": settings_in_words(zone.settings),
        "assets": [(asset, settings_in_words(asset.settings)) for asset in zone.assets.all()],
        "actions": actions[:_ACTIONS_PER_PAGE],
        "more_actions": max(0, actions.count() - _ACTIONS_PER_PAGE),
        "page": page_of(request, entities),
        "may_change": user.is_admin and zone.is_folder,
        "is_busy": zone.is_folder and zone.lake.source.runs.active().exists(),
        "troubled": troubled_sources(user, [zone.lake.source_id]),
    }
    return render(request, "lakes/zone.html", context)


def _discover_again(request: PageRequest, zone: Zone) -> HttpResponse:
    start_run(zone.lake.source, started_by=request.user.username)
    return redirect(zone)


def _settings_page(request: PageRequest, form: SettingsForm, zone: Zone, **more: Any) -> HttpResponse:
    return render(request, "lakes/settings.html", {"form": form, "zone": zone, **more})


@requires(Role.ADMIN)
@require_http_methods(_FORM_METHODS)
@saved_in_turn
def zone_settings(request: PageRequest, pk: int) -> HttpResponse:
    zone = _zone(request, pk)
    if "remove" in request.POST:
        with errors_as_messages(request):
            services.remove_zone(zone, actor=request.user)
        return redirect("lakes")
    form = ZoneForm(request.POST or None, zone.settings | {"type": zone.type})
    if form.is_valid():
        with errors_on(form):
            return _discover_again(request, services.change_zone(zone, form.changes(), actor=request.user))
    return _settings_page(request, form, zone, can_be_removed=services.can_be_removed(zone))


@requires(Role.ADMIN)
@require_POST
def add_asset(request: PageRequest, pk: int) -> HttpResponse:
    zone = _zone(request, pk)
    with errors_as_messages(request):
        return redirect(
            "asset-settings", services.add_asset(zone, request.POST.get("folder", ""), actor=request.user).pk
        )
    return redirect(zone)


@requires(Role.ADMIN)
@require_http_methods(_FORM_METHODS)
@saved_in_turn
def asset_settings(request: PageRequest, pk: int) -> HttpResponse:
    asset = get_object_or_404(
        Asset.objects.visible_to(request.user).select_related("zone__lake__source"), pk=pk
    )
    form = SettingsForm(request.POST or None, asset.settings)
    if form.is_valid():
        with errors_on(form):
            if "remove" in request.POST:
                services.remove_asset(asset, actor=request.user)
            else:
                services.change_asset(asset, form.changes(), actor=request.user)
            return _discover_again(request, asset.zone)
    return _settings_page(request, form, asset.zone, asset=asset, can_be_removed=not asset.is_whole_zone)
