"""Linking from either end, with type-ahead, and deciding about suggested links."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.entries.models import TERM_KIND, Entry
from catalog_app.glossary import links
from catalog_app.glossary.suggestions import MOST_SUGGESTIONS, suggested_links
from catalog_app.glossary.targets import Target, targets_begun
from catalog_app.glossary.views.shared import chosen, glossaries_for, navigation
from catalog_app.ownership.permissions import check_maintains, check_maintains_anything, maintains
from catalog_app.search.results import suggestions
from catalog_app.terms.models import Link, Term
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.outbox.models import OutboxItem
from portal.pages import errors_as_messages

_SUGGESTIONS_ON_AN_ENTRY = 50


def link_rows(shown: Iterable[Link], user: User) -> list[dict[str, Any]]:
    shown = list(shown)
    waiting = OutboxItem.objects.filter(
        lane__in=[link.lane for link in shown if link.is_unsent], closed_at=None
    )
    states = dict(waiting.values_list("lane", "state"))
    return [
        {"link": link, "state": states.get(link.lane), "may_remove": maintains(user, link.entry)}
        for link in shown
    ]


def terms_tab(request: PageRequest, entry: Entry, shown: list[Link], columns: list[str]) -> dict[str, Any]:
    """Returns the context of the Terms tab on an entry's page."""
    user = request.user
    for link in shown:
        link.entry = entry
    may_link = maintains(user, entry) and not entry.deleted_at
    return {
        "rows": link_rows(shown, user),
        "column_paths": columns,
        "chosen_column": request.GET.get("column", ""),
        "suggested_links": suggested_links(user, entry=entry, most=_SUGGESTIONS_ON_AN_ENTRY)
        if may_link
        else [],
    }


def _back(request: PageRequest, otherwise: str) -> HttpResponse:
    asked = request.POST.get("next", "")
    return redirect(
        asked if asked.startswith("/") and url_has_allowed_host_and_scheme(asked, None) else otherwise
    )


@requires(Role.VIEWER)
@require_POST
def link_from_term(request: PageRequest, pk: int) -> HttpResponse:
    term = get_object_or_404(Term.objects.visible_to(request.user), pk=pk)
    check_maintains_anything(request.user)
    with errors_as_messages(request):
        target = links.target_called(request.POST.get("target", ""), request.user)
        links.link_term(term, target, actor=request.user)
        messages.success(request, f"Linked {term.name} to {target.label}.")
    return redirect(term)


@requires(Role.VIEWER)
@require_POST
def link_from_entry(request: PageRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(Entry.objects.visible_to(request.user).assets(), pk=pk)
    check_maintains(request.user, entry)
    with errors_as_messages(request):
        term, target = (
            links.term_called(request.POST.get("term", ""), request.user),
            Target(entry, request.POST.get("column", "")),
        )
        links.link_term(term, target, actor=request.user)
        messages.success(request, f"Linked {term.name} to {target.label}.")
    return redirect(f"{entry.get_absolute_url()}?tab=terms")


@requires(Role.VIEWER)
@require_POST
def unlink(request: PageRequest, pk: int) -> HttpResponse:
    link = get_object_or_404(Link.objects.visible_to(request.user).filter(kind=Link.Kind.DEFINITION), pk=pk)
    links.unlink(link, actor=request.user)
    messages.success(request, f"Unlinked {link.term.name} from {link.target}.")
    return _back(request, link.term.get_absolute_url())


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def suggestion_list(request: PageRequest) -> HttpResponse:
    user = request.user
    check_maintains_anything(user)
    if request.method == "POST":
        return _decide(request)
    term = chosen(request, Term.objects.visible_to(user))
    found = suggested_links(user, term=term)
    context = {"suggested_links": found, "is_cut": len(found) >= MOST_SUGGESTIONS, "term": term}
    return render(request, "glossary/suggestions.html", navigation(user) | context)


def _decide(request: PageRequest) -> HttpResponse:
    accept, wanted = request.POST.get("choice") == "accept", []
    for text in request.POST.getlist("link"):
        term, entry, column = [*text.split(":", 2), "", ""][:3]
        if not all(each.isascii() and each.isdecimal() and len(each) < 19 for each in (term, entry)):
            return HttpResponseBadRequest("A link is TERM:ENTRY:COLUMN.")
        wanted.append((int(term), int(entry), column))
    if request.POST.get("choice") not in ("accept", "dismiss"):
        return HttpResponseBadRequest("choice must be accept or dismiss.")
    with errors_as_messages(request):
        if count := len(links.decide_links(wanted, accept=accept, actor=request.user)):
            told = f"{'Accepted' if accept else 'Dismissed'} {count:,} suggested link{'s' * (count > 1)}."
            messages.success(request, told)
        else:
            messages.error(request, "Tick the suggestions first.")
    return _back(request, reverse("suggested-links"))


@requires(Role.VIEWER)
@require_safe
def term_options(request: PageRequest) -> HttpResponse:
    """A term is offered as its glossary's forms would write it."""
    home = chosen(request, glossaries_for(request.user))
    terms = [
        hit.term
        for hit in suggestions(request.user, request.GET.get("q", ""), {"kind": TERM_KIND})
        if hit.term
    ]
    is_alone = home is None and glossaries_for(request.user).count() == 1
    options = [
        (term, term.name if is_alone or term.glossary == home else f"{term.name} @{term.glossary.key}")
        for term in terms
    ]
    return render(request, "glossary/_term_options.html", {"options": options})


@requires(Role.VIEWER)
@require_safe
def target_options(request: PageRequest) -> HttpResponse:
    return render(
        request,
        "glossary/_target_options.html",
        {"targets": targets_begun(request.user, request.GET.get("q", ""))},
    )
