from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from catalog_app.conversations import requests
from catalog_app.conversations.follows import set_following
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages


@requires(Role.VIEWER)
@require_POST
def follow(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk, or_term=True)
    set_following(entry, request.user, follows=request.POST.get("follows") == "yes")
    return redirect(entry)


@requires(Role.VIEWER)
@require_POST
def ask(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    with errors_as_messages(request):
        requests.ask(entry, request.POST.get("kind", ""), request.POST.get("text", ""), actor=request.user)
        messages.success(request, "Sent. The answer will come to your inbox.")
    return redirect(f"{entry.get_absolute_url()}?tab=questions")


@requires(Role.VIEWER)
@require_POST
def decide(request: PageRequest, pk: int) -> HttpResponse:
    asked = get_object_or_404(requests.visible_requests(request.user), pk=pk)
    check_maintains(request.user, asked.entry)
    if (choice := request.POST.get("choice")) in ("accept", "decline"):
        with errors_as_messages(request):
            requests.decide(
                asked, accept=choice == "accept", answer=request.POST.get("answer", ""), actor=request.user
            )
    return redirect(asked)
