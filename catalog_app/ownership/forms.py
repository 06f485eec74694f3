from typing import Any

from django import forms
from django.http import QueryDict

from catalog_app.aspects.fields import Field, as_text
from catalog_app.aspects.merge import value_at
from catalog_app.entries.models import Entry
from catalog_app.ownership.editing import OwnerTarget, remove_owner, set_owner
from portal.accounts.models import User
from portal.errors import StateConflict

_LABELS = {
    "team": "Team",
    "on_call": "Whom to page",
    "classification": "Classification",
    "retention": "Retention",
}
_OTHER = "other-"
_SEEN = "seen-"


class OwnerForm(forms.Form):
    """Made from the ownership type's template. It remembers what it showed, and sends only what changed."""

    def __init__(self, entry: Entry, target: OwnerTarget, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id="owner-%s")
        self.entry, self.target = entry, target
        for role, field in target.mapped.items():
            current = as_text(value_at(target.aspect.data, field.name))
            self.fields[role] = _input(field, _LABELS[role], current)
            self.fields[_SEEN + role] = forms.CharField(
                widget=forms.HiddenInput, required=False, initial=current
            )
        for name, field in target.also_required.items():
            self.fields[_OTHER + name] = _input(field, field.label, "")
        self.fields["team"].widget.attrs |= {"autofocus": True, "list": "known-teams"}
        for role, inherited in (("team", entry.team.name if entry.team else ""), ("on_call", entry.on_call)):
            if role in self.fields and inherited and not self.fields[role].initial:
                self.fields[role].widget.attrs["placeholder"] = inherited

    def save(self, *, actor: User, remove: bool) -> None:
        try:
            if remove:
                remove_owner(self.entry, actor=actor)
            else:
                set_owner(self.entry, actor=actor, **self._arguments())
        except StateConflict:
            self._show_current_as_seen()
            raise

    def _arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        changed = [role for role in self.target.mapped if given[role] != given[_SEEN + role]]
        others = {
            name.removeprefix(_OTHER): text
            for name, text in given.items()
            if name.startswith(_OTHER) and text
        }
        return {
            "values": {role: given[role] for role in changed},
            "expected": {role: given[_SEEN + role] for role in changed},
            "other_fields": others,
        }

    def _show_current_as_seen(self) -> None:
        """The person has been told of the newer value, so saving again replaces it."""
        data = QueryDict(mutable=True)
        data.update(self.data)
        for role, field in self.target.mapped.items():
            now = as_text(value_at(self.target.aspect.data, field.name))
            if data.get(role) == data.get(_SEEN + role):
                data[role] = now
            data[_SEEN + role] = now
        self.data = data


def _input(field: Field, label: str, current: str) -> forms.CharField:
    """Always text: the service checks values, the same way for the page and the API."""
    choices = ("true", "false") if field.type == "bool" else field.choices
    hint = field.description
    widget: forms.Widget = forms.TextInput({"autocomplete": "off"})
    if field.is_list:
        hint = f"{hint} Separate several with commas{': ' + ', '.join(choices) if choices else ''}.".strip()
    elif choices:
        widget = forms.Select(
            choices=[(each, each or "Not set") for each in dict.fromkeys(["", *choices, current])]
        )
    return forms.CharField(label=label, initial=current, required=False, help_text=hint, widget=widget)
