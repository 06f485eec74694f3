from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from catalog_app.conversations import requests
from catalog_app.conversations.follows import set_following
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, ids_in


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
    text, back = request.POST.get("text", ""), redirect(f"{entry.get_absolute_url()}?tab=questions")
    with errors_as_messages(request):
        requests.ask(entry, request.POST.get("kind", ""), text, actor=request.user)
        messages.success(request, "Sent. The answer will come to your inbox.")
        return back
    _show_again(request, text)
    return back


@requires(Role.VIEWER)
@require_POST
def decide(request: PageRequest, pk: int) -> HttpResponse:
    asked = requests.visible_requests(request.user).filter(pk=pk).first()
    answer = request.POST.get("answer", "")
    if asked is None:
        # A newer request takes the place of the old one, so only the page knows its entry.
        entry = visible_entry(request.user, next(iter(ids_in(request.POST, "entry")), 0))
        messages.error(request, requests.NO_LONGER_OPEN)
        _show_again(request, answer)
        return redirect(f"{entry.get_absolute_url()}?tab=questions")
    check_maintains(request.user, asked.entry)
    if (choice := request.POST.get("choice")) in ("accept", "decline"):
        with errors_as_messages(request):
            requests.decide(asked, accept=choice == "accept", answer=answer, actor=request.user)
            return redirect(asked)
        _show_again(request, answer)
    return redirect(asked)


def _show_again(request: PageRequest, text: str) -> None:
    if text.strip():
        messages.info(request, f"Your text was not saved. You wrote: {text[: requests.LONGEST_TEXT]}")
