"""Tabs and lines that higher apps add to an entry's page."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from catalog_app.entries.columns import Column
from catalog_app.entries.models import Entry
from portal.accounts.access import PageRequest
from portal.accounts.models import User


class Inherited(NamedTuple):
    """What a column takes from the column upstream of which it is a plain copy."""

    entry: Entry
    column: str
    description: str
    terms: list[Any]


class Tab(NamedTuple):
    template: str
    applies_to: Callable[[Entry], bool]
    context: Callable[[PageRequest, Entry], dict[str, Any]]


# By key, which is also the label.
further_tabs: dict[str, Tab] = {}
# Lines under an entry's name, which show whichever tab is open.
header_lines: list[Tab] = []
# Each is given an entry and some of its columns in lower case, and says what those inherit.
inheritance_finders: list[Callable[[Entry, Collection[str], User], dict[str, Inherited]]] = []


def inherited_columns(entry: Entry, columns: Iterable[Column], user: User) -> dict[str, Inherited]:
    """Returns what those without a description of their own inherit, by their paths."""
    bare = {each.path.lower(): each.path for each in columns if not each.description}
    return {
        bare[path]: each for find in inheritance_finders for path, each in find(entry, bare, user).items()
    }
