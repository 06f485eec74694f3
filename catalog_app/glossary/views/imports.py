from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from catalog_app.glossary.files import imports
from catalog_app.glossary.files.undo import undo_import
from catalog_app.glossary.history import FieldChange
from catalog_app.glossary.presenters import LABELS
from catalog_app.glossary.views.forms import ImportForm
from catalog_app.glossary.views.shared import chosen, glossaries_for, navigation
from catalog_app.terms.models import GlossaryImport
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, errors_on, page_of
from portal.work.slow_requests import UPLOAD, answered_by_a_worker, has_large_upload

_STEPS = {"apply": imports.apply_import, "undo": undo_import}


def _has_many_terms(request: PageRequest, pk: int) -> bool:
    return GlossaryImport.objects.filter(pk=pk, terms__200__isnull=False).exists()


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
@answered_by_a_worker(UPLOAD, when=has_large_upload)
def import_list(request: PageRequest) -> HttpResponse:
    user, glossaries = request.user, glossaries_for(request.user)
    wanted = chosen(request, glossaries)
    form = ImportForm(
        request.POST or None, request.FILES or None, initial={"glossary": wanted and wanted.key}
    )
    new = [(imports.DEFAULT_GLOSSARY, "A new glossary in the portal")]
    form.fields["glossary"].choices = [(each.key, each.name) for each in glossaries] or new  # type: ignore[attr-defined]
    if form.is_valid():
        with errors_on(form):
            upload, glossary, encoding = (form.cleaned_data[key] for key in ("file", "glossary", "encoding"))
            file = imports.read_import(upload.read(), upload.name, glossary, actor=user, encoding=encoding)
            return redirect(imports.keep_preview(file, actor=user))
    earlier = (
        GlossaryImport.objects.visible_to(user).select_related("author").defer("sheet", "terms", "errors")
    )
    context = {"form": form, "page": page_of(request, earlier, 20), "glossaries": glossaries}
    return render(request, "glossary/imports.html", navigation(user) | context)


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
@answered_by_a_worker(UPLOAD, when=_has_many_terms)
def import_page(request: PageRequest, pk: int) -> HttpResponse:
    file = get_object_or_404(GlossaryImport.objects.visible_to(request.user).defer("sheet"), pk=pk)
    if request.method == "POST":
        if (step := _STEPS.get(request.POST.get("choice", ""))) is None:
            return HttpResponseBadRequest("choice must be apply or undo.")
        with errors_as_messages(request):
            messages.success(request, f"The import is {step(file, actor=request.user).state}.")
        return redirect(file)
    counts = {"errors": len(file.errors)} | imports.counts_of(file)
    tabs = [{"key": key, "label": key.capitalize(), "count": count} for key, count in counts.items() if count]
    tab = request.GET.get("tab", "")
    tab = tab if counts.get(tab) else next((key for key, count in counts.items() if count), "")
    page = page_of(
        request, file.errors if tab == "errors" else [each for each in file.terms if each["change"] == tab]
    )
    context = {
        "file": file,
        "tabs": tabs,
        "tab": tab,
        "page": page,
        "has_work": any(counts[key] for key in imports.CHANGES[:-1]),
    }
    if tab != "errors":
        cells = [{each["field"]: FieldChange(**each) for each in term["cells"]} for term in page]
        context["rows"] = [
            (term, each.get("name"), [each[name] for name in LABELS if name in each and name != "name"])
            for term, each in zip(page, cells, strict=True)
        ]
    return render(request, "glossary/import.html", context)
