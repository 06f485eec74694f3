"""The form for changing something that another person may be changing too."""

import contextlib
import functools
import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict

from portal.db.locks import Lock, held
from portal.stale_guard import differences, merge


def saved_in_turn(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Decorates the view of a ChangeForm. Of two saves at once, the second reads what the first stored."""

    @functools.wraps(view)
    def answer(request: HttpRequest, **arguments: Any) -> HttpResponse:
        with held(Lock.ADDRESS, request.path_info) if request.method == "POST" else contextlib.nullcontext():
            return view(request, **arguments)

    return answer


class ChangeForm(forms.Form):
    """Saves only what the person changed, so that an older tab undoes nobody's work.

    `initial` must have the values as they are stored now. The page sends back those that it showed.
    A field that somebody else has changed too gets an error, and saving once more replaces their value.
    """

    seen = forms.JSONField(widget=forms.HiddenInput, required=False)
    # The other fields mean something else once one of these has changed, so such a change is always shown.
    leading_fields: tuple[str, ...] = ()

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name != "seen":
            return super().get_initial_for_field(field, field_name)
        return self.stored() if self.initial else None

    def show(self, values: dict[str, Any]) -> None:
        """Replaces what was sent, for the page that shows the form again."""
        data = QueryDict(mutable=True)
        data.update(self.data)
        for name, value in values.items():
            data[name] = value
        self.data = data

    def clean(self) -> dict[str, Any]:
        sent = self.cleaned_data.pop("seen", None)
        stored = self.stored() if self.initial else {}
        self.values_seen = stored | {
            name: sent[name] for name in stored if isinstance(sent, dict) and name in sent
        }
        moved = differences(self.values_seen, stored).keys() & self.cleaned_data.keys()
        typed = {name: _with_plain_line_ends(self.cleaned_data[name]) for name in moved}
        changes, clashes = merge(self.values_seen, typed, stored)
        clashes += [
            name
            for name in self.leading_fields
            if name in moved and name not in clashes and typed[name] != stored[name]
        ]
        self.cleaned_data |= {name: changes.get(name, stored[name]) for name in moved}
        for name in clashes:
            self.add_error(name, _changed_meanwhile(stored[name]))
        if clashes:
            self.show(
                {"seen": json.dumps(self.values_seen | {name: stored[name] for name in clashes}, default=str)}
            )
        return self.cleaned_data

    def stored(self) -> dict[str, Any]:
        """Returns each field's stored value as it would be if a person had typed it."""
        values = {}
        for name, field in self.fields.items():
            if not field.widget.is_hidden:
                value = self.get_initial_for_field(field, name)
                try:
                    values[name] = _with_plain_line_ends(field.clean(value))
                except ValidationError:
                    values[name] = value
        return values


def _with_plain_line_ends(value: Any) -> Any:
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def _changed_meanwhile(stored: Any) -> str:
    value = ", ".join(map(str, stored)) if isinstance(stored, list) else stored
    change = "has cleared this" if value in ("", None) else f"has changed this to “{str(value)[:300]}”"
    return f"Somebody {change} since you opened the page. Save again to replace that with yours."
