from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.audit.filters import AuditFilter, values_for
from portal.pages import ids_in

_ROWS = 50


@requires(Role.ADMIN)
@require_safe
def audit_page(request: PageRequest) -> HttpResponse:
    """Paged by id, since counting a long log is slow."""
    filters = AuditFilter(request.GET)
    found = filters.qs if filters.is_valid() else filters.qs.none()
    if before := ids_in(request.GET, "before"):
        found = found.filter(pk__lt=before[0])
    records = list(found[: _ROWS + 1])
    context = {
        "form": filters.form,
        "records": [(each, values_for(each, request.user)) for each in records[:_ROWS]],
        "older": records[_ROWS - 1].pk if len(records) > _ROWS else None,
    }
    return render(request, "setup/audit.html", context)
