from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.inbox import sections
from portal.inbox.digest import choose_digest
from portal.pages import errors_as_messages, ids_in


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def inbox(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        context = {"trays": sections.inbox_of(request.user), "sends_email": settings.PORTAL_SENDS_EMAIL}
        return render(request, "inbox/_short.html" if "short" in request.GET else "inbox/inbox.html", context)
    for newest in ids_in(request.POST, "clear_news"):
        sections.clear_news(request.user, up_to=newest)
    if "digest" in request.POST:
        with errors_as_messages(request):
            choose_digest(request.user, wanted=request.POST["digest"] == "on")
    return redirect("inbox")


@requires(Role.VIEWER)
@require_safe
def inbox_count(request: PageRequest) -> HttpResponse:
    """Loaded after each page, which so never waits for it."""
    return render(request, "inbox/_count.html", {"count": sections.count_waiting(request.user)})
