"""The set-up page. Its choices live in the address until they are saved, so a preview changes nothing."""

import itertools
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from catalog_app.aspects.fields import Field, fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.edits import ownership_type
from catalog_app.ownership.claims import DEFAULT_FIELDS, DEFAULT_TYPE_ID, RULE_NAMES
from catalog_app.ownership.models import OwnershipPolicy
from catalog_app.policy import services as policies
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import saved_in_turn
from portal.pages import errors_as_messages, errors_on
from portal.sources.health import troubled_sources
from portal.sources.models import Source
from portal.stale_guard import check_version
from portal.versions import version_of

_ROLES = {
    "team": ("Team", ("team", "owner", "squad", "group", "department")),
    "on_call": ("Whom to page", ("call", "pager", "escalat", "support", "rota")),
    "classification": ("Classification", ("classif", "sensitiv", "confidential")),
    "retention": ("Retention", ("retention", "retain", "keep")),
}
_ORDERS = [
    order for size in (3, 2, 1) for order in itertools.permutations(RULE_NAMES, size) if "aspect" in order
]


class PolicyForm(forms.Form):
    version = forms.CharField(widget=forms.HiddenInput, required=False)
    team_labels = forms.CharField(
        label="Labels that name the team", required=False, help_text="The first wins."
    )
    on_call_labels = forms.CharField(label="Labels that name whom to page", required=False)
    order = forms.ChoiceField(
        label="Who wins",
        help_text="All of a table's own places come before its dataset's.",
        choices=[
            (",".join(order), ", then ".join(RULE_NAMES[rule] for rule in order).capitalize())
            for order in _ORDERS
        ],
    )

    def __init__(self, given: QueryDict, types: list[AspectType]) -> None:
        stored = _as_data(OwnershipPolicy.current())
        data = given.dict() if "order" in given else stored | {"version": version_of(stored)}
        chosen = next((each for each in types if each.key == data.get("aspect_type")), None)
        known = _plain_fields(
            [chosen] if chosen else [each for each in types if each.type_id == DEFAULT_TYPE_ID]
        )
        names = list(known) if chosen else list(dict.fromkeys([*DEFAULT_FIELDS, *known]))
        if data.get("shown_type", data.get("aspect_type")) != data.get("aspect_type"):
            data |= _guess_mapping(names)
        super().__init__(data | {"shown_type": data.get("aspect_type", "")})
        choices = [
            ("", f"Any type whose id is {DEFAULT_TYPE_ID}"),
            *((each.key, f"{each.title} ({each.key})") for each in types),
        ]
        self.fields["aspect_type"] = forms.ChoiceField(label="Aspect type", choices=choices, required=False)
        self.fields["shown_type"] = forms.CharField(widget=forms.HiddenInput, required=False)
        for role, (label, _) in _ROLES.items():
            options = [("", "Not mapped"), *((name, name) for name in names)]
            self.fields[role] = forms.ChoiceField(label=label, choices=options, required=False)

    def policy(self) -> OwnershipPolicy:
        given = self.cleaned_data
        return policies.draft_policy(
            aspect_type=given["aspect_type"] or None,
            fields={role: given[role] for role in _ROLES},
            order=given["order"].split(","),
            team_labels=[given["team_labels"]],
            on_call_labels=[given["on_call_labels"]],
        )


def _as_data(policy: OwnershipPolicy) -> dict[str, Any]:
    labels = {name: ", ".join(getattr(policy, name)) for name in ("team_labels", "on_call_labels")}
    type_key = policy.aspect_type.key if policy.aspect_type else ""
    return policy.fields | labels | {"aspect_type": type_key, "order": ",".join(policy.order)}


def _plain_fields(types: list[AspectType]) -> dict[str, Field]:
    return {
        name: field for each in types for name, field in fields_of(each.template).items() if field.takes_text
    }


def _guess_mapping(names: list[str]) -> dict[str, str]:
    guesses: dict[str, str] = {}
    for role, (_, hints) in _ROLES.items():
        fitting = (
            name for hint in hints for name in names if hint in name.lower() and name not in guesses.values()
        )
        guesses[role] = next(fitting, "")
    return guesses


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def ownership_setup(request: PageRequest) -> HttpResponse:
    types = policies.mappable_types()
    form = PolicyForm(request.POST or request.GET, types)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with errors_on(form):
            draft = form.policy()
            if "save" in request.POST:
                check_version(form.cleaned_data["version"], _as_data(OwnershipPolicy.current()))
                policies.save_policy(draft, actor=request.user)
                messages.success(request, "Saved. Owners now follow these rules.")
                return redirect("ownership-setup")
            preview = policies.preview_policy(draft, request.user)
            context |= {
                "preview": preview,
                "by_rule": [(RULE_NAMES[rule], preview.by_rule[rule]) for rule in draft.order],
                "labels_in_use": preview.label_keys.most_common(12),
                "is_saved": policies.described(draft) == policies.described(OwnershipPolicy.current()),
            }
    context |= {
        "has_default_type": any(
            each.type_id == DEFAULT_TYPE_ID and each.origin == "dataplex" for each in types
        ),
        "google_sources": Source.objects.filter(kind=Source.Kind.GOOGLE),
        "type_request": ownership_type.latest_request(),
        "being_applied": policies.is_being_applied(),
        "troubled": troubled_sources(request.user),
    }
    return render(request, "catalog/ownership_setup.html", context)


@requires(Role.ADMIN)
@require_POST
def create_type(request: PageRequest) -> HttpResponse:
    source = get_object_or_404(Source, name=request.POST.get("source", "").replace("\x00", ""))
    with errors_as_messages(request):
        ownership_type.create_ownership_type(source, actor=request.user)
    return redirect("ownership-setup")
