import json
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from catalog_app.entries.views import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import PortalError
from portal.pages import ids_in
from quality_app.scans.models import Scan


@requires(Role.ONCALL)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def rule_editor(request: PageRequest, pk: int) -> HttpResponse:
    from lineage_app.graph.cards import column_names
    from quality_app.editor.drafts import SCHEDULES, Draft
    from quality_app.editor.forms import RuleForm
    from quality_app.specs.model import Spec

    entry, given = visible_entry(request.user, pk), request.POST
    if not entry.is_table:
        raise Http404("Only a table has rules.")
    own = (
        Scan.objects.visible_to(request.user).judging().filter(entry=entry, runner__in=["portal", "dataplex"])
    )
    scan = get_object_or_404(own, pk=wanted[0]) if (wanted := ids_in(request.GET, "scan")) else own.first()
    draft = Draft(entry, scan, request.user)
    place = next((each - 1 for each in ids_in(request.GET, "rule") if 0 < each <= len(draft.rules)), None)
    first = draft.rules[place] if place is not None else {"column": request.GET.get("column", "")}
    action = "use" if "use" in given else given.get("action", "")
    context: dict[str, Any] = {
        "entry": entry,
        "scan": scan,
        "draft": draft,
        "place": place,
        "schedules": SCHEDULES,
        # A preview is no look at what others have changed meanwhile.
        "seen": given.get("seen", "") if action == "preview" else draft.version,
    }
    context |= {"rules": Spec(draft.definition).rules, "is_free": not entry.source.is_google}
    try:
        first = _rules_in([given["use"]])[0] if action == "use" else first
    except PortalError as error:
        context["problem"] = str(error)
    context["form"] = form = RuleForm(
        given if action in ("preview", "save") else None, column_names(entry.pk), first
    )
    try:
        if action == "suggest":
            context["suggestions"] = [(each, json.dumps(each.body)) for each in draft.suggestions()]
        elif action == "preview" and form.is_valid():
            context |= _preview(draft, form.rule())
        elif (rules := _changed(draft.rules, action, place, form, given)) is not None:
            if not draft.can_be_saved:
                context["diff"] = draft.diff(rules, given.get("schedule", ""))
            else:
                saved = draft.save(rules, given.get("seen", ""), given.get("schedule", ""))
                messages.success(request, "The rules are saved.")
                return redirect(saved)
    except PortalError as error:
        context["problem"] = str(error)
    is_part = action == "suggest" and request.htmx
    return render(request, "quality/_suggestions.html" if is_part else "quality/rules.html", context)


def _preview(draft: Any, rule: dict[str, Any]) -> dict[str, Any]:
    from quality_app import reports

    result, warnings = draft.preview(rule)
    return {
        "preview": reports.rule_lines(result)[0],
        "window": reports.window_text(result),
        "warnings": warnings,
    }


def _rules_in(texts: list[str]) -> list[dict[str, Any]]:
    """Suggestions come back as they were sent, and are checked like any rule."""
    from portal.as_code.yaml_files import documents_in
    from quality_app.specs.reading import scan_in
    from quality_app.specs.shapes import QUALITY, canonical

    if not texts:
        raise PortalError("Tick at least one suggestion.")
    documents = documents_in(f'{{"rules": [{",".join(texts)}]}}', "The suggestions")
    return canonical(scan_in(documents[0])).get(QUALITY, {}).get("rules", [{}])


def _changed(rules: list[Any], action: str, place: int | None, form: Any, given: Any) -> list[Any] | None:
    if action == "add":
        return [*rules, *_rules_in(given.getlist("suggestion"))]
    if action == "remove" and place is not None:
        return rules[:place] + rules[place + 1 :]
    if action == "save" and form.is_valid():
        return [*rules, form.rule()] if place is None else [*rules[:place], form.rule(), *rules[place + 1 :]]
    return None
