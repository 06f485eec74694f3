from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_POST

from catalog_app.search.facets import filters_in
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, ids_in
from quality_app.bulk_rules import services


@requires(Role.STEWARD)
@require_POST
def choose_tables(request: PageRequest) -> HttpResponse:
    query, filters = request.GET.get("q", ""), filters_in(request.GET)
    with errors_as_messages(request):
        return redirect(services.preview(query, filters, actor=request.user))
    return redirect(f"{reverse('search')}?{urlencode({'q': query, **filters})}")


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
def batch_page(request: PageRequest, pk: int) -> HttpResponse:
    batch = get_object_or_404(services.batches_of(request.user), pk=pk)
    if request.method != "POST":
        ready = sum(row["state"] == services.READY for row in batch.rows)
        return render(
            request,
            "quality/rule_batch.html",
            {"batch": batch, "cost": services.cost_of(batch), "ready": ready},
        )
    with errors_as_messages(request):
        if "undo" in request.POST:
            services.undo_batch(batch, actor=request.user)
        else:
            services.apply_batch(
                batch, ids_in(request.POST, "entry"), request.POST.get("cron", ""), actor=request.user
            )
    return redirect(batch)
