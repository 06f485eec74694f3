"""Finds an entry that a person may see."""

import functools

from django.http import Http404

from catalog_app.entries.models import VISIBLE_BY_ID, Entry
from portal.accounts.models import User
from portal.db.compiled import CompiledQuery


@functools.cache
def _by_id() -> CompiledQuery[Entry]:
    related = ("source", "team", "entry_type", "inherited_from", "confirmation")
    return CompiledQuery(Entry, VISIBLE_BY_ID, related=related)


def visible_entry(user: User, pk: int, *, or_term: bool = False) -> Entry:
    for entry in _by_id().rows([pk], user.hidden_scope_ids):
        if or_term or not entry.is_term:
            return entry
    raise Http404("There is no such entry.")
