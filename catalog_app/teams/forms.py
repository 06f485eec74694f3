from django import forms

from catalog_app.teams.services import likely_slip
from portal.accounts.models import User
from portal.errors import InvalidFields
from portal.forms import ChangeForm


class TeamNameForm(ChangeForm):
    """Asks once before a name that looks like a slip makes a new team. Sending it again confirms it."""

    asked_about = forms.CharField(widget=forms.HiddenInput, required=False)

    def check_is_no_slip(self, field: str, user: User) -> None:
        name = self.cleaned_data[field]
        if name != self.cleaned_data["asked_about"] and (question := likely_slip(name, user)):
            self.show({"asked_about": name})
            raise InvalidFields({field: f"{question} To keep the new name, send this again."})
