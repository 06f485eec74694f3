"""Whether an entry is certified or deprecated. What a person has set wins over labels, tags and dbt."""

import contextlib
import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from catalog_app.aspects.contributed import DBT, contributed_data, tags_of
from catalog_app.aspects.current import Aspect
from catalog_app.aspects.own_types import NEITHER, STATUS, own_aspect
from catalog_app.entries.models import CERTIFIED, DEPRECATED, Entry

CERTIFIED_FOR = timedelta(days=365)
EXPIRED = "expired"
_STATUS_LABELS = ("status", "state", "lifecycle", "certification")
_NO = ("false", "no", "0", "off")
# "Deprecated products are kept here" says nothing of the table.
_SAYS_DEPRECATED = re.compile(
    r"\W*(this (table|view|model) (is|has been) deprecated\b|(?-i:DEPRECATED)\b|deprecated\b"
    r"(?! +(?!(as|by|do|for|from|in|on|please|see|since|table|use|view)\b)[a-z]))",
    re.I,
)


class Status(NamedTuple):
    state: str = ""
    # A person's name, or the place that says so.
    by: str = ""
    at: datetime | None = None
    reason: str = ""
    # The last day of a certification, or the day on which a deprecated entry goes.
    date: "date | None" = None
    replacement: str = ""


def _day(text: object) -> date | None:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(str(text)[:10])
    return None


def _set_by_a_person(aspect: Aspect) -> Status:
    data, item = aspect.data, aspect.edits[-1].item if aspect.edits else None
    state, day = data.get("state", NEITHER), _day(data.get("date"))
    at = item.created_at if item else aspect.remote.changed_at if aspect.remote else None
    if state == CERTIFIED:
        day = day or ((at or timezone.now()) + CERTIFIED_FOR).date()
        state = EXPIRED if day < timezone.now().date() else state
    by = item.author.username if item and item.author else "a command" if item else "its source"
    return Status(
        "" if state == NEITHER else state, by, at, data.get("reason", ""), day, data.get("replacement", "")
    )


def set_elsewhere(entry: Entry, aspects: list[Aspect]) -> Status:
    if day := _day(contributed_data(aspects, DBT).get("deprecation_date", "")):
        return Status(DEPRECATED, "dbt", date=day)
    labels = {key.lower(): value.lower() for key, value in entry.labels.items()}
    said = dict.fromkeys(map(str.lower, tags_of(aspects)), "a tag")
    said |= {key: "a label" for key, value in labels.items() if value not in _NO}
    said |= {labels[key]: "a label" for key in _STATUS_LABELS if key in labels}
    if _SAYS_DEPRECATED.match(entry.description):
        said.setdefault(DEPRECATED, "its description")
    return next((Status(state, said[state]) for state in (DEPRECATED, CERTIFIED) if state in said), Status())


def status_of(entry: Entry, aspects: list[Aspect]) -> Status:
    """A certification does not hide that the table's source has deprecated it."""
    other, aspect = set_elsewhere(entry, aspects), own_aspect(aspects, STATUS)
    own = _set_by_a_person(aspect) if aspect else other
    return other if own.state in (CERTIFIED, EXPIRED) and other.state == DEPRECATED else own


def lifecycle_of(entry: Entry, aspects: list[Aspect]) -> str:
    state = status_of(entry, aspects).state
    return state if state in (CERTIFIED, DEPRECATED) else ""
