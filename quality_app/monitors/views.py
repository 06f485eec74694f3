import json
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from catalog_app.ownership.permissions import maintains_anything
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import ChangeForm, saved_in_turn
from portal.pages import errors_as_messages, errors_on, ids_in, page_of
from quality_app.incidents.models import Incident
from quality_app.incidents.views import keeping_the_comment, seen_at
from quality_app.monitors import services, settings
from quality_app.monitors.models import Finding, MonitorSetting
from quality_app.monitors.presenters import watched_by_team


class SettingForm(ChangeForm):
    target = forms.ChoiceField(label="For a", choices=MonitorSetting.Target.choices)
    name = forms.CharField(
        max_length=2000, help_text="Such as acme.sales.orders, acme.sales, or owner:billing."
    )
    sensitivity = forms.ChoiceField(
        choices=MonitorSetting.Sensitivity.choices,
        initial="normal",
        help_text="High finds smaller and earlier faults, and raises more false alarms.",
    )
    paging = forms.ChoiceField(
        label="Page the owners",
        choices=MonitorSetting.Paging.choices,
        help_text="A table matters if it is used, certified or followed, or feeds one that is.",
    )
    quiet = forms.CharField(
        label="Quiet periods",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text=(
            "One on each line, in UTC: Sunday, 2026-12-25 or 2026-12-24/2026-12-26. Nothing is found then."
        ),
    )

    def clean(self) -> dict[str, Any]:
        """A page that did not show the stored setting asks before it replaces that."""
        seen = self.cleaned_data.get("seen")
        if self.initial and not (isinstance(seen, dict) and seen.get("name") == self.initial["name"].strip()):
            stored = self.stored()
            quiet = ", ".join(stored["quiet"].split()) or "none"
            self.show({"seen": json.dumps(stored)})
            raise ValidationError(
                f"This has a setting already: the sensitivity is {stored['sensitivity']}, paging is "
                f"{stored['paging']}, and its quiet periods are {quiet}. Save again to replace it with yours."
            )
        return super().clean()


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def monitors_page(request: PageRequest) -> HttpResponse:
    user, visible = request.user, settings.visible_settings(request.user)
    for removed in visible.filter(pk__in=ids_in(request.POST, "remove")):
        with errors_as_messages(request):
            settings.remove_setting(removed, actor=user)
    if "remove" in request.POST:
        return redirect("monitors")
    chosen = request.POST or request.GET
    initial: dict[str, Any] = {name: chosen[name] for name in ("target", "name") if name in chosen}
    if len(initial) == 2 and (stored := settings.stored_setting(**initial, actor=user)):
        initial |= {
            "sensitivity": stored.sensitivity,
            "paging": stored.paging,
            "quiet": "\n".join(stored.quiet),
        }
    form = SettingForm(
        request.POST or None, initial=initial if "quiet" in initial or not request.POST else {}
    )
    if form.is_valid():
        with errors_on(form):
            given: dict[str, Any] = form.cleaned_data | {
                "quiet": [each for each in form.cleaned_data["quiet"].splitlines() if each.strip()]
            }
            settings.save_setting(given["target"], given["name"], given, actor=user)
            messages.success(request, "Saved. It holds from the next look at each table.")
            return redirect("monitors")
    context = {
        "form": form,
        "page": page_of(request, visible),
        "teams": watched_by_team(user),
        "may_set": maintains_anything(user),
    }
    return render(request, "quality/monitors.html", context)


@requires(Role.ONCALL)
@require_POST
def answer_finding(request: PageRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident.objects.visible_to(request.user), pk=pk)
    with errors_as_messages(request), keeping_the_comment(request, incident):
        services.answer(
            incident,
            request.POST.get("answer", ""),
            request.POST.get("text", ""),
            seen_at(request),
            actor=request.user,
        )
    return redirect(incident)


@requires(Role.VIEWER)
@require_safe
def finding_incident(request: PageRequest, pk: int) -> HttpResponse:
    """Leads to a finding's incident, which may be that of a table upstream that the person may not see."""
    finding = get_object_or_404(Finding.objects.visible_to(request.user), pk=pk)
    if incident := Incident.objects.visible_to(request.user).filter(pk=finding.incident_id).first():
        return redirect(incident)
    messages.info(request, "It waits for a table that you may not see.")
    return redirect(f"{finding.entry.get_absolute_url()}?tab=loads")
