"""Ownership in Django's admin. It reads through visible_to, and writes through the same services."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.decorators.http import require_http_methods, require_safe

from catalog_app.bulk.drafts import draft_for_entries
from catalog_app.edits.owners import owner_target
from catalog_app.entries.models import Entry
from catalog_app.owner_card.forms import OwnerForm
from catalog_app.ownership.models import Owner
from catalog_app.search.finder import BadQuery, all_matches
from portal.accounts.access import requires
from portal.accounts.models import Role, User
from portal.pages import errors_as_messages, errors_on


def _user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionError
    return request.user


class OwnershipSite(admin.AdminSite):
    site_header = site_title = "Governance Portal"
    index_title = "Ownership"
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        return isinstance(request.user, User) and request.user.is_steward

    def get_log_entries(self, request: HttpRequest) -> Any:
        """An entry's history is in the portal's audit log."""
        return super().get_log_entries(request).none()

    def get_urls(self) -> list[URLPattern | URLResolver]:
        """Only these: signing in and passwords are the portal's."""
        page = requires(Role.STEWARD)
        return [
            path("", page(require_safe(self.admin_view(self.index))), name="index"),
            path("jsi18n/", page(require_safe(self.admin_view(self.i18n_javascript))), name="jsi18n"),
            re_path(
                r"^(?P<app_label>catalog_app)/$",
                page(require_safe(self.admin_view(self.app_index))),
                name="app_list",
            ),
            path("catalog_app/entry/", include(self.get_model_admin(Entry).urls)),
        ]


site = OwnershipSite()


@requires(Role.STEWARD)
@require_safe
def to_index(request: HttpRequest) -> HttpResponse:
    return redirect("admin:index")


class VisibleValuesFilter(admin.SimpleListFilter):
    """Django's own filters would list the values of hidden entries too."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        name = str(self.parameter_name)
        values = model_admin.get_queryset(request).order_by(name).values_list(name, flat=True).distinct()
        return [(value, value) for value in values[:200] if value]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Entry]) -> QuerySet[Entry]:
        return queryset.filter(**{str(self.parameter_name): self.value()}) if self.value() else queryset


class ProjectFilter(VisibleValuesFilter):
    title = parameter_name = "project"


class KindFilter(VisibleValuesFilter):
    title = parameter_name = "kind"


class TeamFilter(admin.SimpleListFilter):
    title = parameter_name = "owner"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("-", "No owner"), *Owner.objects.visible_to(_user(request)).values_list("key", "name")[:200]]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Entry]) -> QuerySet[Entry]:
        if self.value() == "-":
            return queryset.filter(team=None)
        owner_ids = list(Owner.objects.filter(key=self.value()).values_list("pk", flat=True))
        return queryset.filter(owner_ids__overlap=owner_ids) if self.value() else queryset


class AssignForm(ActionForm):
    team = forms.CharField(required=False)
    on_call = forms.CharField(required=False, label="Whom to page")


@admin.register(Entry, site=site)
class OwnershipAdmin(admin.ModelAdmin):
    list_display = ["entry", "kind", "owner", "on_call", "inherited_from"]
    list_filter = [TeamFilter, ProjectFilter, KindFilter]
    list_select_related = ["inherited_from"]
    ordering = ["id"]
    search_fields = ["short_name"]
    search_help_text = "The portal's own search, as in: orders is:unowned"
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    action_form = AssignForm
    actions = ["assign_owner"]

    @admin.display(ordering="table_id")
    def entry(self, entry: Entry) -> str:
        return entry.label

    @admin.display(ordering="team")
    def owner(self, entry: Entry) -> str:
        return entry.owner_names

    def get_urls(self) -> list[URLPattern]:
        def page(view: Any) -> Any:
            return requires(Role.STEWARD)(
                require_http_methods(["GET", "HEAD", "POST"])(self.admin_site.admin_view(view))
            )

        return [
            path("", page(self.changelist_view), name="catalog_app_entry_changelist"),
            path("<id:pk>/change/", page(self.change_owner), name="catalog_app_entry_change"),
        ]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.admin_site.has_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return self.admin_site.has_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Entry]:
        return Entry.objects.visible_to(_user(request)).assets().live()

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Entry], search_term: str
    ) -> tuple[QuerySet[Entry], bool]:
        if not search_term.strip():
            return queryset, False
        try:
            return queryset.filter(pk__any=all_matches(_user(request), search_term, {})), False
        except BadQuery as error:
            messages.error(request, error.cause)
            return queryset.none(), False

    @admin.action(description="Assign the owner named here")
    def assign_owner(self, request: HttpRequest, queryset: QuerySet[Entry]) -> HttpResponse | None:
        values = {name: request.POST.get(name, "") for name in ("team", "on_call")}
        with errors_as_messages(request):
            return redirect(
                draft_for_entries(list(queryset.values_list("pk", flat=True)), values, actor=_user(request))
            )
        return None

    def change_owner(self, request: HttpRequest, pk: int) -> HttpResponse:
        entry = get_object_or_404(self.get_queryset(request), pk=pk)
        form = OwnerForm(entry, owner_target(entry), request.POST or None)
        if form.is_valid():
            with errors_on(form):
                form.save(actor=_user(request), remove="remove_aspect" in request.POST)
                messages.success(request, f"The owner of {entry.label} was saved.")
                return redirect("admin:catalog_app_entry_changelist")
        context = {"title": f"Owner of {entry.label}", "opts": self.opts, "entry": entry, "form": form}
        return render(request, "admin/owner_form.html", self.admin_site.each_context(request) | context)
