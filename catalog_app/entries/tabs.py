"""Tabs and lines that higher apps add to an entry's page."""

from collections.abc import Callable
from typing import Any, NamedTuple

from catalog_app.entries.models import Entry
from portal.accounts.access import PageRequest


class Tab(NamedTuple):
    template: str
    applies_to: Callable[[Entry], bool]
    context: Callable[[PageRequest, Entry], dict[str, Any]]


# By key, which is also the label.
further_tabs: dict[str, Tab] = {}
# Lines under an entry's name, which show whichever tab is open.
header_lines: list[Tab] = []
