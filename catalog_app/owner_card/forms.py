import json
from typing import Any

from django import forms
from django.http import QueryDict

from catalog_app.aspects.fields import Field, as_text
from catalog_app.aspects.merge import value_at
from catalog_app.edits.owners import OwnerTarget, people_of, remove_owner, set_owner
from catalog_app.entries.models import Entry
from catalog_app.ownership.pagers import dropped_pager
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.teams.forms import TeamNameForm
from portal.accounts.models import User
from portal.errors import StateConflict
from portal.pages import errors_on
from portal.stale_guard import check_as_seen

_LABELS = {
    "team": "Team",
    "on_call": "Whom to page",
    "classification": "Classification",
    "retention": "Retention",
}
_OTHER = "other-"


class OwnerForm(TeamNameForm):
    """Made from the ownership type's template. It sends only what the person changed."""

    def __init__(self, entry: Entry, target: OwnerTarget, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id="owner-%s")
        self.entry, self.target = entry, target
        self.current = self.initial = {"people": people_of(entry, "\n")}
        for role, field in target.mapped.items():
            self.current[role] = as_text(value_at(target.aspect.data, field.name))
            self.fields[role] = _input(field, _LABELS[role], self.current[role])
        self.fields["people"] = forms.CharField(
            initial=self.current["people"],
            widget=forms.Textarea({"rows": max(2, min(8, len(entry.owners)))}),
            required=False,
            help_text="An address or a user name on each line. They own it with the team, or alone.",
        )
        for name, field in target.also_required.items():
            self.fields[_OTHER + name] = _input(field, field.label, "")
        if entry.owners and entry.on_call:
            label = f"Keep paging {entry.on_call} under a new owner"
            self.fields["keep_on_call"] = forms.BooleanField(label=label, required=False)
        elif dropped := dropped_pager(entry, OwnershipRules()):
            self.fields["keep_on_call"] = forms.BooleanField(label=f"Page {dropped} again", required=False)
        self.order_fields(["team", "people", "on_call", "keep_on_call"])
        self.fields["team"].widget.attrs |= {"autofocus": True, "list": "known-teams"}
        team = entry.team.name if entry.team and not entry.team.address else ""
        for role, inherited in (("team", team), ("on_call", entry.on_call)):
            if role in self.fields and inherited and not self.fields[role].initial:
                self.fields[role].widget.attrs["placeholder"] = inherited

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        if "on_call" in self.errors and "team" in given:
            # A new team drops the on-call, so the person hears of both at once.
            with errors_on(self):
                check_as_seen({"team": self.values_seen["team"]}, self.current)
            self._show_current_as_seen()
        return given

    def save(self, *, actor: User, remove: bool) -> None:
        try:
            if remove:
                check_as_seen({role: self.values_seen[role] for role in self.current}, self.current)
                remove_owner(self.entry, actor=actor)
                return
            arguments = self._arguments()
            if "team" in arguments["values"]:
                self.check_is_no_slip("team", actor)
            set_owner(self.entry, actor=actor, **arguments)
        except StateConflict:
            self._show_current_as_seen()
            raise

    def _arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        changed = [
            role for role in self.current if given[role].splitlines() != self.current[role].splitlines()
        ]
        # The people who are shown stay owners, even if the team's field has named them so far.
        if "team" in changed and given["people"]:
            changed.append("people")
        others = {
            name.removeprefix(_OTHER): text
            for name, text in given.items()
            if name.startswith(_OTHER) and text
        }
        return {
            "values": {role: given[role] for role in changed},
            # An on-call depends on the team that the person saw.
            "expected": {"team": self.values_seen["team"]} | {role: self.current[role] for role in changed},
            "other_fields": others,
            "keep_on_call": given.get("keep_on_call", False),
        }

    def _show_current_as_seen(self) -> None:
        """The person has been told of the newer value, so saving again replaces it."""
        untouched = {role: now for role, now in self.current.items() if self.cleaned_data.get(role) == now}
        self.show(untouched | {"seen": json.dumps(self.current)})


def _input(field: Field, label: str, current: str) -> forms.CharField:
    """Makes a text field, so that the service checks values alike for the page and the API."""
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
