from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from catalog_app.entries.selectors import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.db.locks import lock_catalog
from portal.pages import errors_as_messages, page_of
from portal.work.wake import is_listening
from quality_app.definitions.services import document_of, open_writes, same, store_scan
from quality_app.health.presenters import days_in, failures_context, result_context
from quality_app.runs import services
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.selectors import visible_run, visible_scan
from quality_app.scans.watches import Mirrored
from quality_app.specs.shapes import PROFILE


@requires(Role.VIEWER)
@require_safe
def scan_list(request: PageRequest) -> HttpResponse:
    scans = Scan.objects.visible_to(request.user).with_rules().select_related("entry", "last_run")
    return render(request, "quality/scans.html", {"page": page_of(request, scans.defer("last_run__result"))})


@requires(Role.VIEWER)
@require_safe
def scan_page(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    write, is_busy = open_writes(scan).select_related("source").first(), scan.runs.active().exists()
    access = RuleAccess.for_user(scan.table_id, request.user)
    context = result_context(scan.last_run, request.user) | {
        **days_in(request),
        **failures_context(scan, request.user),
        "scan": scan,
        "incident": scan.incidents.unresolved().first(),
        "mirrored": Mirrored.objects.filter(scan=scan).first(),
        "page": page_of(request, scan.runs.defer("result"), 15),
        "document": {"kind": "scan"} | access.shown_json(document_of(scan)),
        "write": write,
        "has_drifted": scan.applied and not write and not same(scan.applied, scan.definition),
        "is_busy": is_busy,
        "has_workers": not is_busy or is_listening("scans"),
    }
    return render(request, "quality/scan.html", context)


@requires(Role.VIEWER)
@require_safe
def run_page(request: PageRequest, pk: int) -> HttpResponse:
    run = visible_run(request, pk)
    access = RuleAccess.for_user(run.scan.table_id, request.user)
    context = result_context(run, request.user) | {
        "scan": run.scan,
        "document": access.shown_json(document_of(run.scan, run.spec.definition)),
        "is_busy": run.is_active,
        "has_workers": not run.is_active or is_listening("scans"),
    }
    return render(request, "quality/run.html", context)


@requires(Role.ONCALL)
@require_POST
def run_scan(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    with errors_as_messages(request):
        return redirect(services.start_run(scan, actor=request.user))
    return redirect(scan)


@requires(Role.ONCALL)
@require_POST
def recheck_scan(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    incident = scan.incidents.unresolved().first()
    with errors_as_messages(request):
        services.start_rechecks(scan, actor=request.user)
    return redirect(incident or scan)


@requires(Role.ONCALL)
@require_POST
def cancel_run(request: PageRequest, pk: int) -> HttpResponse:
    run = visible_run(request, pk)
    with errors_as_messages(request):
        services.cancel_run(run, actor=request.user)
    return redirect(run)


@requires(Role.ONCALL)
@require_POST
def profile_table(request: PageRequest, pk: int) -> HttpResponse:
    """Profiles the table with a scan of the portal's own, which it adds if there is none."""
    from quality_app.scans.tables import check_can_be_read

    entry = visible_entry(request.user, pk)
    with errors_as_messages(request), transaction.atomic():
        check_can_be_read(entry)
        lock_catalog()
        scan = store_scan(
            f"profile-{entry.pk}", {PROFILE: {}}, source=entry.source, entry=entry, actor=request.user
        )
        return redirect(services.start_run(scan, actor=request.user))
    return redirect(entry)
