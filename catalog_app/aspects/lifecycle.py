"""Whether an entry is certified or deprecated, as its labels, tags and description say."""

import re

from catalog_app.aspects.contributed import tags_of
from catalog_app.aspects.current import Aspect
from catalog_app.entries.models import CERTIFIED, DEPRECATED, Entry

_STATUS_LABELS = ("status", "state", "lifecycle", "certification")
_NO = ("false", "no", "0", "off")
_SAYS_DEPRECATED = re.compile(r"\W*(this (table|view|model) (is|has been) )?deprecated\b", re.I)


def lifecycle_of(entry: Entry, aspects: list[Aspect]) -> str:
    labels = {key.lower(): value.lower() for key, value in entry.labels.items()}
    said = {key for key, value in labels.items() if value not in _NO}
    said.update(map(str.lower, tags_of(aspects)), (labels.get(key, "") for key in _STATUS_LABELS))
    if DEPRECATED in said or _SAYS_DEPRECATED.match(entry.description):
        return DEPRECATED
    return CERTIFIED if CERTIFIED in said else ""
