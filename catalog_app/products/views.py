from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import check_maintains
from catalog_app.products import services
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import ChangeForm, saved_in_turn
from portal.pages import errors_on, page_of


class ProductForm(ChangeForm):
    name = forms.CharField(max_length=200)
    purpose = forms.CharField(required=False, widget=forms.Textarea({"rows": 3}))
    refresh = forms.CharField(
        label="Promised refresh",
        required=False,
        max_length=200,
        help_text="Such as hourly, or daily at 06:00.",
    )
    tables = forms.CharField(
        required=False, help_text="One on each line.", widget=forms.Textarea({"rows": 6, "class": "mono"})
    )


@requires(Role.VIEWER)
@require_safe
def product_list(request: PageRequest) -> HttpResponse:
    return render(
        request, "catalog/products.html", {"page": page_of(request, services.visible_products(request.user))}
    )


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
def add_product(request: PageRequest) -> HttpResponse:
    return _form_page(request, None, {})


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
@saved_in_turn
def edit_product(request: PageRequest, pk: int) -> HttpResponse:
    product = get_object_or_404(services.visible_products(request.user), pk=pk)
    check_maintains(request.user, product)
    schedule = refresh_schedule(product, aspects_of(product), None)
    initial = {
        "name": product.display_name,
        "purpose": product.description,
        "refresh": schedule.text if schedule else "",
        "tables": "\n".join(each.unique_label for each in services.assets_of(product, request.user)),
    }
    return _form_page(request, product, initial)


def _form_page(request: PageRequest, product: Entry | None, initial: dict[str, str]) -> HttpResponse:
    form = ProductForm(request.POST or None, initial=initial)
    if form.is_valid():
        with errors_on(form):
            name, purpose, refresh, tables = (
                form.cleaned_data[name] for name in ("name", "purpose", "refresh", "tables")
            )
            return redirect(
                services.save_product(
                    product, name, purpose, refresh, tables.splitlines(), actor=request.user
                )
            )
    title = f"Edit {product.display_name}" if product else "New data product"
    return render(
        request, "catalog/entry_form.html", {"entry": product, "form": form, "title": title, "button": "Save"}
    )
