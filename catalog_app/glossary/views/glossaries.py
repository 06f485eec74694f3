"""The list of terms, and the forms for glossaries and categories."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from catalog_app.glossary import selectors, services
from catalog_app.glossary.files.sheet import glossary_as_sheet
from catalog_app.glossary.revisions import Clash
from catalog_app.glossary.views.forms import CategoryForm, NewGlossaryForm, NodeForm
from catalog_app.glossary.views.shared import (
    chosen,
    glossaries_for,
    navigation,
    stored_words,
    visible_node,
    write_of,
)
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Category, Glossary, Node, Term
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.files.sheet_writer import CONTENT_TYPES, sheet_download
from portal.pages import errors_as_messages, errors_on, page_of
from portal.sources.health import troubled_sources
from portal.sources.models import Source

_FORM_METHODS = ["GET", "HEAD", "POST"]


@requires(Role.VIEWER)
@require_safe
def term_list(request: PageRequest) -> HttpResponse:
    user, workspace = request.user, Workspace()
    glossaries = list(glossaries_for(user))
    category = chosen(request, Category.objects.visible_to(user).live())
    glossary = category.glossary if category else chosen(request, glossaries_for(user))
    glossary = glossary or (glossaries[0] if len(glossaries) == 1 else None)
    state, text = request.GET.get("state", ""), request.GET.get("filter", "").strip()
    terms = selectors.listed_terms(user, glossary=glossary, category=category, state=state, text=text)
    page = page_of(request, terms.select_related("glossary", "replacement").defer("overview", "remote"))
    links = selectors.link_counts(user, [term.pk for term in page])
    workspace.fetch(Category, {term.category_id for term in page if term.category_id})
    node = category or glossary
    context: dict[str, Any] = navigation(user) | {
        "glossaries": glossaries,
        "glossary": glossary,
        "category": category,
        "node": node,
        "above": workspace.ancestry(category and category.category_id),
        "branches": selectors.branches_of(workspace, glossary) if glossary else [],
        "states": [each for each in selectors.STATES if user.is_steward or each != selectors.DELETED],
        "state": state,
        "filter": text,
        "page": page,
        "rows": [(term, workspace.path(term.category_id), links.get(term.pk, 0)) for term in page],
        "formats": CONTENT_TYPES,
        "troubled": troubled_sources(
            user, {each.source_id for each in ([glossary] if glossary else glossaries)}
        ),
    }
    return render(request, "glossary/list.html", context | (write_of(node) if node else {}))


@requires(Role.VIEWER)
@require_safe
def export(request: PageRequest, pk: int) -> HttpResponse:
    glossary, kind = get_object_or_404(glossaries_for(request.user), pk=pk), request.GET.get("as", "csv")
    if kind not in CONTENT_TYPES:
        return HttpResponseBadRequest(f"as must be one of {', '.join(CONTENT_TYPES)}.")
    return sheet_download(glossary.resource_id, kind, glossary_as_sheet(glossary, kind, request.user))


@requires(Role.STEWARD)
@require_http_methods(_FORM_METHODS)
def add_glossary(request: PageRequest) -> HttpResponse:
    form = NewGlossaryForm(request.POST or None, None, {"name": "", "definition": ""})
    projects = Source.objects.visible_to(request.user).filter(kind=Source.Kind.GOOGLE)
    places = [
        (each.name, f"In Dataplex: {each.name}" + ("" if each.write_back else " (write-back is off)"))
        for each in projects
    ]
    form.fields["project"].choices = [("", "In the portal alone"), *places]  # type: ignore[attr-defined]
    if not places:
        del form.fields["project"], form.fields["location"]
    if form.is_valid():
        with errors_on(form):
            given = {
                name: value for name, value in form.cleaned_data.items() if name not in ("version", "names")
            }
            return redirect(services.add_glossary(actor=request.user, **given))
    return render(request, "glossary/node_form.html", {"form": form, "title": "New glossary"})


@requires(Role.STEWARD)
@require_http_methods(_FORM_METHODS)
def add_category(request: PageRequest, pk: int) -> HttpResponse:
    glossary = get_object_or_404(glossaries_for(request.user), pk=pk)
    inside = chosen(request, glossary.categories.all())
    words = {"name": "", "definition": "", "category": Workspace().path(inside and inside.pk)}
    form = CategoryForm(request.POST or None, glossary, words)
    if form.is_valid():
        with errors_on(form):
            return redirect(services.add_category(glossary, form.words(), actor=request.user))
    return render(
        request, "glossary/node_form.html", {"form": form, "title": "New category", "glossary": glossary}
    )


@requires(Role.STEWARD)
@require_http_methods(_FORM_METHODS)
def edit_node(request: PageRequest, pk: int, model: type[Node]) -> HttpResponse:
    node = visible_node(Workspace(), model, request.user, pk)
    if "delete" in request.POST:
        return delete_node(request, node)
    stored = stored_words(node, request.user)
    kind = CategoryForm if model is Category else NodeForm
    form, clash = kind(request.POST or None, node.home, stored[1], stored), None
    if form.is_valid():
        with errors_on(form):
            try:
                return redirect(
                    services.change_node(
                        node, form.words(), actor=request.user, version=form.cleaned_data["version"]
                    )
                )
            except Clash as error:
                stored = (error.version, stored_words(node, request.user)[1])
                form, clash = kind(None, node.home, error.merged, stored), error
    context = {"form": form, "title": node.name, "node": node, "glossary": node.home, "clash": clash}
    return render(request, "glossary/node_form.html", context, status=409 if clash else 200)


def delete_node(request: PageRequest, node: Any) -> HttpResponse:
    with errors_as_messages(request):
        services.delete_node(node, actor=request.user)
        messages.success(request, f"Deleted {node.name}.")
        return redirect(
            "glossary" if isinstance(node, Glossary) else node if isinstance(node, Term) else node.home
        )
    return redirect(node)
