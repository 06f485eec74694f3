"""Narrows a phrase down to the entries that may have it, by the places where two words meet.

A junction is the three letters before such a place and the three after it. They are indexed in the
background, so an entry that has changed since then always counts as one that may have the phrase.
"""

import itertools
import zlib
from collections.abc import Iterable

from catalog_app.index import backlog, terms
from catalog_app.index.models import Junctions, SearchDocument
from catalog_app.index.vocabulary import known_terms_holding
from catalog_app.words import words_in
from portal.db.rows import copy_rows, ids_text, new_row, rows_of
from portal.errors import PassingError

FOLLOWER = "phrases"
_LETTERS = 3
# A phrase that so many may have is soon found without help.
_MOST_CANDIDATES = 10_000
_CANDIDATES = f"""
    SELECT array_agg(entry_id) FROM (
        SELECT entry_id FROM catalog_app_entrychange WHERE id > coalesce(
            (SELECT position FROM catalog_app_changecursor WHERE follower = '{FOLLOWER}'), 0
        )
        UNION ALL SELECT entry_id FROM catalog_app_junctions WHERE hashes @> (SELECT %s::integer[])
        LIMIT (SELECT {_MOST_CANDIDATES + 1})
    ) found
"""


def _hashes(words: list[str], places: Iterable[int]) -> set[int]:
    """A place is the number of letters before it."""
    text = "".join(words)
    junctions = (text[each - _LETTERS : each + _LETTERS] for each in places if each >= _LETTERS)
    return {zlib.crc32(each.encode()) >> 1 for each in junctions if len(each) == 2 * _LETTERS}


def follow_entries(entry_ids: list[int]) -> None:
    if backlog.is_waiting():
        raise PassingError("Some entries have yet to be indexed.")
    names = ("entry__project", "entry__dataset", "entry__short_name", "entry__display_name")
    wanted = {}
    for pk, passages, *place in SearchDocument.objects.filter(entry__any=entry_ids).values_list(
        "entry", "passages", *names
    ):
        words = words_in(" ".join([*place, passages]))
        wanted[pk] = sorted(_hashes(words, itertools.accumulate(map(len, words))))
    stored = dict(Junctions.objects.filter(entry__any=entry_ids).values_list("entry", "hashes"))
    changed = [pk for pk in entry_ids if stored.get(pk) != wanted.get(pk)]
    Junctions.objects.filter(entry__any=changed).delete()
    copy_rows(new_row(Junctions, entry_id=pk, hashes=ids_text(wanted[pk])) for pk in changed if pk in wanted)


def entries_that_may_have(words: list[str]) -> list[int] | None:
    """Returns None if that is too many of them, or cannot be told."""
    # Where two words are also written as one, the text may have no junction.
    places = [
        place
        for place, pair in zip(itertools.accumulate(map(len, words)), itertools.pairwise(words), strict=False)
        if known_terms_holding(terms.ANYWHERE, "".join(pair), 0) is not None
    ]
    if not (hashes := _hashes(words, places)):
        return None
    found = rows_of(_CANDIDATES, [ids_text(hashes)])[0][0] or []
    return found if len(found) <= _MOST_CANDIDATES else None
