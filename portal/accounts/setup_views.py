"""Where admins manage people, what their groups give them, and who sees what."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from portal.accounts import groups, people, tokens
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import AccessScope, GroupRule, Role, User
from portal.accounts.scopes import restrict_scope
from portal.pages import errors_on, full_url, ids_in, page_of


class Lines(forms.CharField):
    widget = forms.Textarea({"rows": 3})

    def clean(self, value: str) -> list[str]:
        return [each.strip() for each in super().clean(value).splitlines() if each.strip()]


class PersonForm(forms.Form):
    username = forms.CharField(label="Name", max_length=150)
    email = forms.EmailField(required=False, help_text="Sign-on finds a person by it.")
    role = forms.ChoiceField(choices=Role.choices)
    groups = Lines(required=False, help_text="One on each line.")
    can_see_sensitive = forms.BooleanField(label="May see sensitive values", required=False)
    is_active = forms.BooleanField(label="May sign in, and use tokens", required=False, initial=True)


class RuleForm(forms.Form):
    group = forms.CharField(max_length=150, help_text="As the provider names it.")
    role = forms.ChoiceField(choices=[("", "None"), *Role.choices], required=False)
    team = forms.CharField(max_length=200, required=False)


class ScopeForm(forms.Form):
    key = forms.CharField(label="Source or dataset", help_text="source:NAME or bigquery:PROJECT.DATASET")
    groups = Lines(required=False, help_text="One on each line. Admins always see it.")


@requires(Role.ADMIN)
@require_safe
def person_list(request: PageRequest) -> HttpResponse:
    text = request.GET.get("name", "").strip()
    found = User.objects.filter(Q(username__icontains=text) | Q(email__icontains=text))
    page = page_of(request, found.order_by("-is_active", "username").prefetch_related("groups"))
    return render(request, "setup/people.html", {"page": page, "name": text})


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def person_page(request: PageRequest, pk: int | None = None) -> HttpResponse:
    person, link = None if pk is None else get_object_or_404(User, pk=pk), ""
    known = vars(person) | {"groups": "\n".join(each.name for each in person.groups.all())} if person else {}
    form = PersonForm(request.POST if "role" in request.POST else None, initial=known)
    form.fields["username"].disabled = bool(person)
    if person and person.is_active and "link" in request.POST:
        link = full_url(tokens.create_sign_in_path(person, actor=request.user))
    elif person and "forget" in request.POST:
        people.forget_sign_on(person, actor=request.user)
        messages.success(request, f"The next sign-on with their address joins {person.username}.")
        return redirect("person", person.pk)
    elif form.is_valid():
        with errors_on(form):
            save = people.save_user if person else people.add_user
            saved = save(actor=request.user, **form.cleaned_data)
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
    scope = ScopeForm(given if "key" in given else None)
    if rule.is_valid():
        with errors_on(rule):
            groups.add_rule(**rule.cleaned_data, actor=actor)
    if scope.is_valid():
        with errors_on(scope):
            restrict_scope(**scope.cleaned_data, actor=actor)
    for removed in GroupRule.objects.filter(pk__in=ids_in(given, "remove")):
        groups.remove_rule(removed, actor=actor)
    restricted = AccessScope.objects.filter(restricted=True).order_by("key")
    for opened in restricted.filter(pk__in=ids_in(given, "open")):
        restrict_scope(opened.key, None, actor=actor)
    if request.method == "POST" and not (rule.errors or scope.errors):
        return redirect("access")
    scope.fields["key"].widget.attrs["list"] = "scope-keys"
    context = {
        "rule_form": rule,
        "scope_form": scope,
        "rules": GroupRule.objects.all(),
        "restricted": restricted.prefetch_related("groups"),
        "keys": AccessScope.objects.order_by("-key").values_list("key", flat=True)[:2000],
        "has_provider": "oidc" in settings.PORTAL_PROVIDERS,
    }
    return render(request, "setup/access.html", context)
