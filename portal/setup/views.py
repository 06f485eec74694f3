"""Where admins manage people, what their groups give them, and who sees what."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Prefetch, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import AccessScope, GroupRule, Role, User
from portal.forms import ChangeForm, saved_in_turn
from portal.pages import errors_on, full_url, ids_in, note_done, page_of
from portal.people import group_rules as groups
from portal.people import services, tokens
from portal.people.groups import LONGEST_NAME, known_group_names, new_group_name
from portal.people.restrictions import groups_of_scope, restrict_scope

_PERSON_FIELDS = ("email", "role", "can_see_sensitive", "is_active")


class GroupsForm(ChangeForm):
    groups = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple({"class": "choices"}), required=False
    )
    new_group = forms.CharField(
        label="A new group",
        required=False,
        max_length=LONGEST_NAME,
        help_text="Spell it as the provider does.",
    )

    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        groups: Any = self.fields["groups"]
        groups.choices = [(name, name) for name in known_group_names()]
        groups.help_text = "" if groups.choices else "There is no group yet."

    def chosen_groups(self) -> list[str]:
        new = self.cleaned_data["new_group"]
        return self.cleaned_data["groups"] + ([new_group_name(new)] if new else [])


class PersonForm(GroupsForm):
    username = forms.CharField(label="Name", max_length=150)
    email = forms.EmailField(required=False, help_text="Sign-on finds a person by it.")
    role = forms.ChoiceField(choices=Role.choices)
    can_see_sensitive = forms.BooleanField(label="May see sensitive values", required=False)
    is_active = forms.BooleanField(
        label="May sign in, and use tokens",
        required=False,
        initial=True,
        help_text="Taking this away ends their sessions and revokes their tokens for good.",
    )
    field_order = ["username", "email", "role", "groups", "new_group"]

    def changes(self, now: dict[str, Any]) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in _PERSON_FIELDS}
        changed = {name: value for name, value in given.items() if value != now.get(name)}
        return changed | {"groups": list(dict.fromkeys(self.chosen_groups()))}


class RuleForm(forms.Form):
    group = forms.CharField(max_length=150, help_text="As the provider names it.")
    role = forms.ChoiceField(choices=[("", "None"), *Role.choices], required=False)
    team = forms.CharField(max_length=200, required=False)


class ScopeForm(GroupsForm):
    key = forms.CharField(label="Source or dataset", help_text="source:NAME or bigquery:PROJECT.DATASET")
    field_order = ["key"]


@requires(Role.ADMIN)
@require_safe
def person_list(request: PageRequest) -> HttpResponse:
    text = request.GET.get("name", "").strip()
    found = User.objects.filter(Q(username__icontains=text) | Q(email__icontains=text))
    page = page_of(request, found.order_by("-is_active", "username").prefetch_related("groups"))
    return render(request, "setup/people.html", {"page": page, "name": text})


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def person_page(request: PageRequest, pk: int | None = None) -> HttpResponse:
    person, link = None if pk is None else get_object_or_404(User, pk=pk), ""
    now: dict[str, Any] = {}
    if person:
        now = {name: getattr(person, name) for name in _PERSON_FIELDS}
        now["groups"] = sorted(each.name for each in person.groups.all())
    initial = now | {"username": person.username} if person else {}
    form = PersonForm(request.POST if "role" in request.POST else None, initial=initial)
    form.fields["username"].disabled = bool(person)
    if person and person.is_active and "link" in request.POST:
        link = full_url(tokens.create_sign_in_path(person, actor=request.user))
        note_done(request)
    elif person and "forget" in request.POST:
        services.forget_sign_on(person, actor=request.user)
        messages.success(request, f"The next sign-on with their address joins {person.username}.")
        return redirect("person", person.pk)
    elif form.is_valid():
        with errors_on(form):
            save = services.save_user if person else services.add_user
            saved = save(form.cleaned_data["username"], actor=request.user, **form.changes(now))
            messages.success(request, f"{saved.username} is saved.")
            return redirect("person", saved.pk)
    context = {
        "person": person,
        "form": form,
        "link": link,
        "tokens": person.tokens.all()[:50] if person else [],
    }
    return render(request, "setup/person.html", context)


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def access_page(request: PageRequest) -> HttpResponse:
    given, actor = request.POST, request.user
    rule = RuleForm(given if "group" in given else None)
    scope = ScopeForm(given if "key" in given else None, initial={"key": request.GET.get("key", "")})
    if rule.is_valid():
        with errors_on(rule):
            groups.add_rule(**rule.cleaned_data, actor=actor)
    if scope.is_valid():
        with errors_on(scope):
            key = scope.cleaned_data["key"]
            restrict_scope(
                key, list(dict.fromkeys(groups_of_scope(key) + scope.chosen_groups())), actor=actor
            )
    for removed in GroupRule.objects.filter(pk__in=ids_in(given, "remove")):
        groups.remove_rule(removed, actor=actor)
    restricted = AccessScope.objects.filter(restricted=True).order_by("key")
    for opened in restricted.filter(pk__in=ids_in(given, "open")):
        restrict_scope(opened.key, None, actor=actor)
    for closed in restricted.filter(pk__in=ids_in(given, "scope")):
        kept = [name for name in groups_of_scope(closed.key) if name != given.get("without")]
        restrict_scope(closed.key, kept, actor=actor)
    if request.method == "POST" and not (rule.errors or scope.errors):
        return redirect("access")
    scope.fields["key"].widget.attrs["list"] = "scope-keys"
    rule.fields["group"].widget.attrs["list"] = "known-groups"
    with_members = Group.objects.annotate(is_empty=~Exists(User.objects.filter(groups=OuterRef("pk"))))
    context = {
        "rule_form": rule,
        "scope_form": scope,
        "rules": GroupRule.objects.all(),
        "restricted": restricted.prefetch_related(Prefetch("groups", with_members.order_by("name"))),
        "known_groups": known_group_names(),
        "keys": AccessScope.objects.order_by("-key").values_list("key", flat=True)[:2000],
        "has_provider": "oidc" in settings.PORTAL_PROVIDERS,
    }
    return render(request, "setup/access.html", context)
