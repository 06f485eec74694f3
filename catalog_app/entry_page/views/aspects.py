"""Attaching, editing and removing an aspect, in a form made from its type."""

import orjson
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods

from catalog_app.aspects.current import Aspect, aspects_of
from catalog_app.aspects.forms import GeneratedForm
from catalog_app.aspects.merge import Data, applied, value_at
from catalog_app.edits.aspects import editable_types, remove_aspect, save_aspect, type_among
from catalog_app.edits.services import can_be_sent, check_readable
from catalog_app.entries.models import Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.rules import PORTAL_TYPE
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import InvalidFields, PortalError, StateConflict


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def edit_aspect(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    check_maintains(request.user, entry)
    column, aspects = request.GET.get("column", ""), aspects_of(entry)
    path = f"Schema.{column}" if column else ""
    here = {each.type.key: each for each in aspects if each.path.lower() == path.lower() and each.exists}
    types = editable_types(request.user)
    if not request.GET.get("type"):
        offered = [
            {"type": each, "is_attached": each.key in here}
            for each in types
            if each.is_readable_by(request.user)
            and (
                each.key in here
                or (
                    not each.deleted_at
                    and each.name != PORTAL_TYPE
                    and each.location in ("global", entry.location)
                )
            )
            and not (column and each.is_system)
        ]
        return render(
            request, "catalog/aspect_choice.html", {"entry": entry, "column": column, "offered": offered}
        )
    try:
        aspect_type = type_among(types, request.GET["type"])
    except PortalError as error:
        raise Http404(str(error)) from error
    check_readable(request.user, aspect_type)
    return _form_page(request, entry, here.get(aspect_type.key) or Aspect(aspect_type, path), column)


def _seen_in(request: PageRequest, aspect: Aspect) -> Data:
    try:
        seen = orjson.loads(request.POST.get("seen", ""))
    except orjson.JSONDecodeError:
        seen = None
    return seen if isinstance(seen, dict) else aspect.data


def _form_page(request: PageRequest, entry: Entry, aspect: Aspect, column: str) -> HttpResponse:
    seen, error = _seen_in(request, aspect), ""
    form = GeneratedForm(
        aspect.type.editable_template, seen, request.POST if request.method == "POST" else None
    )
    if request.method == "POST" and not form.is_being_reshaped:
        try:
            data = form.data()
            if "remove_aspect" in request.POST:
                remove_aspect(entry, aspect.type, actor=request.user, column=column, seen=seen)
            elif form.problems:
                raise InvalidFields(form.problems)
            else:
                save_aspect(entry, aspect.type, data, actor=request.user, column=column, seen=seen)
            back = (
                {"tab": "columns", "column": column}
                if column
                else {}
                if aspect.type.is_system
                else {"tab": "aspects"}
            )
            return redirect(f"{entry.get_absolute_url()}?{urlencode(back)}".rstrip("?"))
        except InvalidFields as invalid:
            form.problems = invalid.problems
        except StateConflict as conflict:
            error = f"{conflict} Send this again to replace it." if not conflict.remedy else str(conflict)
            # Only what was in dispute counts as seen, so other people's other changes still stay.
            seen = applied(seen, {name: value_at(aspect.data, name) for name in conflict.fields})
        except PortalError as refusal:
            error = str(refusal)
    context = {
        "entry": entry,
        "aspect": aspect,
        "column": column,
        "inputs": form.inputs(),
        "errors": [*filter(None, [error]), *form.other_problems()],
        "seen": orjson.dumps(seen).decode(),
        "will_be_sent": can_be_sent(entry, aspect.type),
    }
    return render(request, "catalog/aspect_form.html", context)
