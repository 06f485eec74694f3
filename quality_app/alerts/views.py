from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from catalog_app.ownership.models import Owner
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.pages import errors_on, page_of
from quality_app.alerts import routing, services
from quality_app.alerts.models import Alert, Channel
from quality_app.scans.models import Scan

_SILENT_SHOWN = 200


class ChannelForm(forms.Form):
    team = forms.ModelChoiceField(
        Owner.objects.teams().filter(merged_into=None), required=False, empty_label="The fallback"
    )
    url = forms.CharField(
        label="URL",
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="A Slack, Google Chat or other webhook, or Apprise's mailtos:// or pagerduty://. "
        "It is not shown again.",
    )
    name = forms.CharField(required=False, max_length=100, help_text="Such as #billing-oncall.")


def visible_alerts(user: User) -> QuerySet[Alert]:
    return Alert.objects.filter(Q(scan=None) | Q(scan__in=Scan.objects.visible_to(user)))


def _page(request: PageRequest, form: ChannelForm) -> HttpResponse:
    silent, teams = routing.silent_scans(request.user), Owner.objects.visible_to(request.user)
    channels = (
        Channel.objects.all()
        if request.user.is_admin
        else Channel.objects.filter(Q(team=None) | Q(team__in=teams))
    )
    context = {
        "form": form,
        "channels": channels.select_related("team"),
        "silent": silent.defer("definition", "applied")[:_SILENT_SHOWN],
        "silent_count": silent.count(),
        "page": page_of(request, visible_alerts(request.user), 25),
    }
    return render(request, "quality/alerts.html", context)


@requires(Role.ONCALL)
@require_safe
def alerts_page(request: PageRequest) -> HttpResponse:
    return _page(request, ChannelForm())


@requires(Role.ADMIN)
@require_POST
def add_channel(request: PageRequest) -> HttpResponse:
    if (form := ChannelForm(request.POST)).is_valid():
        with errors_on(form):
            routing.add_channel(**form.cleaned_data, actor=request.user)
            return redirect("alerts")
    return _page(request, form)


@requires(Role.ADMIN)
@require_POST
def change_channel(request: PageRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    if "remove" in request.POST:
        routing.remove_channel(channel, actor=request.user)
    else:
        services.send_test(channel)
        messages.success(request, "A test is on its way. The log below says how it went.")
    return redirect("alerts")
