from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from catalog_app.entries.selectors import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import ids_in, note_done
from portal.work.slow_requests import ROW_QUERY, answered_by_a_worker
from quality_app.scans.models import Scan


def _reads_rows(request: PageRequest, pk: int) -> bool:
    return request.POST.get("action") in ("preview", "suggest") and "use" not in request.POST


@requires(Role.ONCALL)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@answered_by_a_worker(ROW_QUERY, when=_reads_rows)
def rule_editor(request: PageRequest, pk: int) -> HttpResponse:
    from quality_app.editor.drafts import Draft
    from quality_app.editor.page import EditorPage

    entry = visible_entry(request.user, pk)
    if not entry.is_table:
        raise Http404("Only a table has rules.")
    own = (
        Scan.objects.visible_to(request.user).judging().filter(entry=entry, runner__in=["portal", "dataplex"])
    )
    scan = get_object_or_404(own, pk=wanted[0]) if (wanted := ids_in(request.GET, "scan")) else own.first()
    number, column = max([0, *ids_in(request.GET, "rule")]), request.GET.get("column", "")
    page = EditorPage(Draft(entry, scan, request.user), request.POST, number, column)
    if page.act() and page.draft.scan:
        messages.success(
            request, "The schedule is saved." if page.action == "schedule" else "The rules are saved."
        )
        if not page.has_unsaved_work:
            return redirect(page.draft.scan)
        note_done(request)
    is_part = page.action == "suggest" and request.htmx
    return render(request, "quality/_suggestions.html" if is_part else "quality/rules.html", page.context())
