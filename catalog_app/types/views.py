from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from catalog_app.aspects.forms import GeneratedForm
from catalog_app.aspects.models import AspectType
from catalog_app.aspects.values import Checker
from catalog_app.edits.aspects import editable_types
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.types.field_rows import ROWS_TEMPLATE, record_from, rows_of
from catalog_app.types.services import can_be_defined, open_write_of, save_type
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.forms import ChangeForm, saved_in_turn
from portal.outbox import decisions
from portal.pages import errors_on
from portal.sources.models import Source
from portal.sources.services import PORTAL_SOURCE
from portal.stale_guard import check_version
from portal.versions import version_of


def project_choices(user: User) -> list[tuple[str, str]]:
    sources = Source.objects.visible_to(user).filter(kind=Source.Kind.GOOGLE)
    return [
        *((each.name, f"Dataplex, in {each.name}") for each in sources),
        (PORTAL_SOURCE, "The portal alone"),
    ]


class TypeForm(ChangeForm):
    type_id = forms.CharField(label="Id", help_text="As in data-retention. It cannot be changed.")
    project = forms.ChoiceField(label="Where it lives")
    location = forms.CharField(initial="global", help_text="Entries anywhere can use a global type.")
    display_name = forms.CharField(label="Name", required=False)
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))

    def __init__(self, request: PageRequest, row: AspectType | EntryType | None) -> None:
        super().__init__(request.POST or None, initial=vars(row) if row else None)
        self.row = row
        self.fields["project"] = forms.ChoiceField(
            label="Where it lives", choices=project_choices(request.user)
        )
        fixed = ["type_id", "project", "location"] if row else []
        if row and not can_be_defined(row):
            fixed += ["display_name", "description"]
        for name in fixed:
            del self.fields[name]

    def save(self, model: Any, actor: User, **more: Any) -> Any:
        given = dict(self.cleaned_data)
        name = (
            self.row.name
            if self.row
            else TypeName(given.pop("project"), given.pop("location").lower(), given.pop("type_id"))
        )
        return save_type(model, name, actor=actor, is_new=self.row is None, **given, **more)


@requires(Role.ADMIN)
@require_safe
def type_list(request: PageRequest) -> HttpResponse:
    waiting = {item.lane: item for item in decisions.open_writes(request.user)}

    def listed(model: Any) -> list[dict[str, Any]]:
        rows = sorted(
            model.objects.filter(deleted_at=None), key=lambda each: (each.is_system, each.title.lower())
        )
        return [{"type": each, "write": waiting.get(each.lane)} for each in rows]

    return render(
        request, "types/list.html", {"aspect_types": listed(AspectType), "entry_types": listed(EntryType)}
    )


def _page(request: PageRequest, form: TypeForm, noun: str, **context: Any) -> HttpResponse:
    row = form.row
    context |= {
        "form": form,
        "row": row,
        "noun": noun,
        "is_fixed": row and not can_be_defined(row),
        "write": row and open_write_of(row),
    }
    return render(request, "types/form.html", context)


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def aspect_type_page(request: PageRequest, pk: int | None = None) -> HttpResponse:
    row = get_object_or_404(AspectType, pk=pk) if pk else None
    form, earlier = TypeForm(request, row), row.template if row else {}
    form.fields["marks_sensitive"] = forms.ChoiceField(
        label="Marks a column as sensitive", choices=AspectType.Marks.choices
    )
    form.fields["fields_seen"] = forms.CharField(
        widget=forms.HiddenInput, required=False, initial=version_of(earlier)
    )
    rows = GeneratedForm(ROWS_TEMPLATE, {"fields": rows_of(earlier) if row else [{}]}, request.POST or None)
    if rows.is_being_reshaped:
        form.errors.clear()
    elif form.is_valid():
        checker = Checker(ROWS_TEMPLATE)
        typed, rows.problems = checker.fitted(rows.data(), {}).get("fields", []), checker.problems
        with errors_on(form):
            check_version(form.cleaned_data.pop("fields_seen"), earlier)
            if not rows.problems:
                fields = {"template": record_from(typed, earlier)} if not row or can_be_defined(row) else {}
                saved = form.save(AspectType, request.user, **fields)
                messages.success(request, f"Saved {saved.title}.")
                return redirect("types")
    return _page(request, form, "aspect type", inputs=rows.inputs())


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def entry_type_page(request: PageRequest, pk: int | None = None) -> HttpResponse:
    row = get_object_or_404(EntryType, pk=pk) if pk else None
    form = TypeForm(request, row)
    if not row or can_be_defined(row):
        choices = {
            each.key: f"{each.title} ({each.key})"
            for each in editable_types(request.user)
            if not each.deleted_at
        }
        form.fields["required_aspects"] = forms.MultipleChoiceField(
            label="Aspects that each entry must have",
            required=False,
            choices=({key: key for key in row.required_aspects} if row else {}) | choices,
            widget=forms.CheckboxSelectMultiple,
        )
    if form.is_valid():
        with errors_on(form):
            messages.success(request, f"Saved {form.save(EntryType, request.user).title}.")
            return redirect("types")
    return _page(request, form, "entry type")
