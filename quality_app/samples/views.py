from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from catalog_app.entries.selectors import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages
from portal.work.slow_requests import ROW_QUERY, answered_by_a_worker
from quality_app.samples.services import sample_values


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
@answered_by_a_worker(ROW_QUERY)
def sample(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    if request.method == "POST":
        with errors_as_messages(request):
            count = sample_values(entry, actor=request.user)
            messages.success(request, f"Columns of {entry.label} that look personal: {count:,}.")
            return redirect(f"{reverse('suspects')}?entry={entry.pk}")
    return redirect(entry)
