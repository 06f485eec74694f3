"""The rules for descriptions and statuses. They hold for every edit, from a form or from a file."""

from datetime import date

from django.utils import timezone

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.lifecycle import CERTIFIED_FOR
from catalog_app.aspects.merge import Data
from catalog_app.aspects.own_types import DESCRIPTION, STATUS
from catalog_app.entries.hidden_names import names_a_hidden_entry
from catalog_app.entries.models import CERTIFIED, Entry
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields

# BigQuery takes no more.
_LONGEST_OF_AN_ENTRY, _LONGEST_OF_A_COLUMN = 16_384, 1024
WHEN_CERTIFICATIONS_END = "A certification ends between today and two years from now."


def check_own_aspect(entry: Entry, aspect: Aspect, data: Data, actor: Viewer) -> None:
    """`data` is what the aspect would have. A field that stays as it is passes."""
    new = {name: str(value) for name, value in data.items() if value != aspect.data.get(name)}
    if aspect.type.type_id == DESCRIPTION:
        check_description(new.get("text", ""), is_of_a_column=bool(aspect.path))
    if aspect.type.type_id != STATUS:
        return
    if data.get("date") and new.keys() & {"date", "state"}:
        is_far = checked_day(str(data["date"])) > timezone.now().date() + 2 * CERTIFIED_FOR
        if is_far and data.get("state") == CERTIFIED:
            raise InvalidFields({"date": WHEN_CERTIFICATIONS_END})
    if "replacement" in new and names_a_hidden_entry(new["replacement"], entry, actor):
        raise InvalidFields(
            {"replacement": "It is restricted, and its name would show to all who see this one."}
        )


def check_description(text: str, *, is_of_a_column: bool) -> None:
    if len(text) > (most := _LONGEST_OF_A_COLUMN if is_of_a_column else _LONGEST_OF_AN_ENTRY):
        raise InvalidFields({"text": f"Give at most {most:,} characters."})


def checked_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InvalidFields({"date": "Give a day such as 2027-03-31."}) from None
