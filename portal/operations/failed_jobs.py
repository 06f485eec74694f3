"""Shows admins the background work that has stopped, and lets them try it again."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.audit import log
from portal.inbox.sections import Item, Section
from portal.pages import ids_in, page_of
from portal.work.jobs import retry_failed
from portal.work.models import FailedJob

INBOX = Section(
    "failed-jobs",
    "Background work that has stopped",
    8,
    lambda user: FailedJob.objects.all() if user.is_admin else [],
    lambda each: Item(each.pk, f"{each.kind}: {each.problem}", reverse("failed-jobs"), each.failed_at),
)


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def failed_jobs_page(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "setup/failed_jobs.html", {"page": page_of(request, FailedJob.objects.all())})
    for failed in FailedJob.objects.filter(pk__in=ids_in(request.POST, "retry")):
        log.record("job.retried", failed, failed.kind, request.user)
        retry_failed(failed)
        messages.success(request, f"{failed.kind} is queued again.")
    for failed in FailedJob.objects.filter(pk__in=ids_in(request.POST, "discard")):
        log.record("job.discarded", failed, failed.kind, request.user, before={"problem": failed.problem})
        failed.delete()
    return redirect("failed-jobs")
