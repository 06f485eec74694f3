"""A term's page, and the form that adds, changes or proposes one."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.aspects.html import markdown_as_html, rich_text
from catalog_app.entries.owner_names import Spellings
from catalog_app.glossary import proposals, services
from catalog_app.glossary.history import events_for, history_of
from catalog_app.glossary.links import links_of_term
from catalog_app.glossary.presenters import Wording, Words
from catalog_app.glossary.revisions import Clash
from catalog_app.glossary.suggestions import suggested_links
from catalog_app.glossary.views.forms import TermForm
from catalog_app.glossary.views.glossaries import delete_node
from catalog_app.glossary.views.links import link_rows
from catalog_app.glossary.views.shared import chosen, glossaries_for, stored_words, visible_node, write_of
from catalog_app.glossary.workspace import Workspace
from catalog_app.ownership.claims import identity_of, named_by
from catalog_app.ownership.permissions import maintains_anything
from catalog_app.ownership.rules import departed_people
from catalog_app.search.gaps import count_click
from catalog_app.terms.models import Category, Glossary, Proposal, Status, Term
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, errors_on, ids_in, page_of
from portal.sources.health import troubled_sources

_SUGGESTIONS_SHOWN = 20


@requires(Role.VIEWER)
@require_safe
def term_page(request: PageRequest, pk: int) -> HttpResponse:
    user, workspace = request.user, Workspace()
    term = visible_node(workspace, Term, user, pk)
    count_click(request)
    wording, values = Wording(workspace, term.glossary, user), workspace.values(term)
    wording.prepare([values])
    departed = departed_people() if term.contacts else Spellings()
    links, history = links_of_term(term, user), history_of(term, user)
    tab, may_link = (
        "history" if request.GET.get("tab") == "history" or term.deleted_at else "links",
        maintains_anything(user),
    )
    page = page_of(request, links if tab == "links" else history)
    tabs = [
        {"key": key, "label": label, "count": page.paginator.count if key == tab else rows.count()}
        for key, label, rows in (("links", "Used in", links), ("history", "History", history))
    ]
    context: dict[str, Any] = {
        "term": term,
        "contacts": [
            each | {"left": departed.include(named_by(identity_of(each)))} for each in term.contacts
        ],
        "above": workspace.ancestry(term.category_id),
        "overview": rich_text(markdown_as_html(term.overview)) if term.overview else "",
        "replacement": next(iter(wording.shown_terms([term.replacement_id])), None),
        "replaces": term.replaces.filter(deleted_at=None).order_by("folded_name")[:50],
        "proposals": term.proposals.open().order_by("id"),
        "tabs": tabs,
        "tab": tab,
        "page": page,
        "may_link": may_link,
        "troubled": troubled_sources(user, [term.glossary.source_id]),
    }
    for name, key in (("synonyms", "synonym_terms"), ("related", "related")):
        context[key] = [each for each in wording.shown_terms(values[name]) if each.is_published]
    if tab == "history":
        context["events"] = events_for(page, wording)
    else:
        for link in page:
            link.term = term
        context["rows"] = link_rows(page, user)
        context["suggested_links"] = (
            suggested_links(user, term=term, most=_SUGGESTIONS_SHOWN) if may_link else []
        )
    return render(request, "glossary/term.html", context | write_of(term))


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def add_term(request: PageRequest) -> HttpResponse:
    user, glossaries = request.user, glossaries_for(request.user)
    glossary = chosen(request, glossaries) or (glossaries[0] if len(glossaries) == 1 else None)
    if glossary is None:
        return render(request, "glossary/choose.html", {"glossaries": glossaries})
    category = chosen(request, Category.objects.filter(glossary=glossary))
    words: Words = {
        "name": request.GET.get("name", ""),
        "definition": "",
        "category": Workspace().path(category and category.pk),
    }
    words |= {"synonyms": [], "related": [], "contacts": [], "overview": ""}
    form = TermForm(
        request.POST or None, glossary, words | ({"status": Status.APPROVED} if user.is_steward else {})
    )
    if form.is_valid():
        with errors_on(form):
            if _is_direct(request):
                return redirect(services.add_term(glossary, form.words(), actor=user))
            reason = form.cleaned_data["reason"]
            return _proposed(
                request, proposals.propose_term(glossary, form.words(), actor=user, reason=reason)
            )
    return _form_page(request, form, glossary)


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def edit_term(request: PageRequest, pk: int) -> HttpResponse:
    user = request.user
    term = visible_node(Workspace(), Term, user, pk)
    version, words = stored_words(term, user)
    earlier = None
    for proposal_id in ids_in(request.GET, "revises")[:1]:
        earlier = get_object_or_404(Proposal.objects.filter(term=term, author=user), pk=proposal_id)
        words = proposals.reviews_of([earlier], user)[0].words
    if "deprecate" in request.GET:
        words = {"status": Status.DEPRECATED, "replacement": words["replacement"]}

    def form_with(data: Any, shown: Words, version: int) -> TermForm:
        is_fixed = term.status == Status.DRAFT and (earlier or not user.is_steward)
        names = words.keys() - ({"status", "replacement"} if is_fixed else set())
        stored = (version, stored_words(term, user)[1])
        form = TermForm(data, term.glossary, {name: shown[name] for name in names}, stored)
        form.initial["reason"] = request.POST.get("reason", earlier.reason if earlier else "")
        return form

    form, clash = form_with(request.POST or None, words, version), None
    if form.is_valid():
        with errors_on(form):
            try:
                return _changed(request, term, form, earlier)
            except Clash as error:
                form, clash = form_with(None, error.merged, error.version), error
    return _form_page(request, form, term.glossary, term=term, clash=clash, earlier=earlier)


def _is_direct(request: PageRequest) -> bool:
    return request.user.is_steward and "propose" not in request.POST


def _changed(request: PageRequest, term: Term, form: TermForm, earlier: Proposal | None) -> HttpResponse:
    given: dict[str, Any] = {"actor": request.user, "version": form.cleaned_data["version"]}
    if _is_direct(request) and not earlier:
        return redirect(services.change_node(term, form.words(), **given))
    given |= {"reason": form.cleaned_data["reason"], "in_place_of": earlier}
    return _proposed(request, proposals.propose_change(term, form.words(), **given))


def _proposed(request: PageRequest, proposal: Proposal) -> HttpResponse:
    messages.success(request, "The stewards have your proposal. Your inbox will say what became of it.")
    return redirect(proposal)


def _form_page(request: PageRequest, form: TermForm, glossary: Glossary, **more: Any) -> HttpResponse:
    context = {"form": form, "glossary": glossary, **more}
    return render(request, "glossary/term_form.html", context, status=409 if more.get("clash") else 200)


@requires(Role.STEWARD)
@require_POST
def delete_term(request: PageRequest, pk: int) -> HttpResponse:
    return delete_node(request, visible_node(Workspace(), Term, request.user, pk))


@requires(Role.STEWARD)
@require_POST
def restore_term(request: PageRequest, pk: int) -> HttpResponse:
    term = visible_node(Workspace(), Term, request.user, pk)
    for version in ids_in(request.POST, "version")[:1]:
        with errors_as_messages(request):
            services.restore_term(term, version, actor=request.user)
            messages.success(request, f"Restored version {version}.")
        return redirect(term)
    return HttpResponseBadRequest("Give a version.")
