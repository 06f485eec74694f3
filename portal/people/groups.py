"""Turns the names of groups, as an admin types them, into known groups."""

import difflib
import re
from collections.abc import Iterable

from django.contrib.auth.models import Group

from portal.accounts.models import GroupRule
from portal.errors import PortalError

LONGEST_NAME = 150
_SLIP = 0.75


def known_group_names() -> list[str]:
    """Returns the groups that a person, a restriction or a rule has had, or the provider has sent."""
    names = {
        *Group.objects.values_list("name", flat=True),
        *GroupRule.objects.values_list("group", flat=True),
    }
    return sorted(names, key=lambda name: (name.casefold(), name))


def known_spellings(typed: Iterable[str], *, may_be_new: bool = False) -> list[str]:
    """Case does not count, and commas separate names, unless a known group is spelt just so.

    With `may_be_new`, a name that looks like no known group is taken as it is.
    """
    known, names = known_group_names(), []
    for text in map(str.strip, typed):
        is_one = any(each.casefold() == text.casefold() for each in known)
        for name in [text] if is_one else filter(None, map(str.strip, re.split("[,;]", text))):
            names.append(_spelling_of(name, known, may_be_new))
    return list(dict.fromkeys(names))


def _spelling_of(name: str, known: list[str], may_be_new: bool) -> str:
    alike = [each for each in known if each.casefold() == name.casefold()]
    if name in alike or len(alike) == 1:
        return name if name in alike else alike[0]
    folded = {each.casefold(): each for each in known}
    close = alike or [
        folded[each] for each in difflib.get_close_matches(name.casefold()[:200], folded, 3, _SLIP)
    ]
    if close:
        remedy = f"Did you mean {' or '.join(close)}? To add it all the same, give it as a new group."
        raise PortalError(f"There is no group {name[:200]}.", remedy=remedy)
    if not may_be_new:
        raise PortalError(f"There is no group {name[:200]}.", remedy="To add it, give it as a new group.")
    return name


def new_group_name(typed: str) -> str:
    """A name that differs from a known one only in case is that group."""
    name, known = typed.strip(), {each.casefold(): each for each in known_group_names()}
    # A comma is usual only in a directory's names, such as CN=HR,OU=Staff.
    if name.casefold() not in known and re.search("[,;]", name) and "=" not in name:
        raise PortalError("Give one new group at a time, without commas.")
    return known.get(name.casefold(), name)


def groups_named(names: list[str]) -> list[Group]:
    """Adds those that are new."""
    if not all(0 < len(name) <= LONGEST_NAME for name in names):
        raise PortalError(f"A group's name has 1 to {LONGEST_NAME} characters.")
    return [Group.objects.get_or_create(name=name)[0] for name in names]
