"""The glossary terms that a search names, so that it also finds what is linked to them."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from catalog_app.terms.models import Link, Term
from catalog_app.terms.text import folded_name, spelling_of
from catalog_app.words import forms_of
from portal.accounts.models import User
from portal.db.rows import ids_text, prepared_rows

# Nearly every search asks this.
_SPELT = """
    SELECT term.entry_id, spellings, replacement_id
    FROM catalog_app_term term JOIN catalog_app_entry entry ON entry.id = term.entry_id
    WHERE spellings && %s::text[] AND entry.deleted_at IS NULL AND entry.scope_id <> ALL(%s::bigint[])
    LIMIT 200
"""
_LONGEST_NAME = 10


def runs_of(words: list[str]) -> list[tuple[int, int]]:
    """Returns where each stretch of the words starts and ends."""
    ends = range(1, len(words) + 1)
    return [(start, end) for end in ends for start in range(max(0, end - _LONGEST_NAME), end)]


def terms_spelt(spellings: Iterable[str], user: User) -> dict[str, set[int]]:
    """Maps each spelling to the terms that have it, with their synonyms and replacements."""
    wanted = defaultdict(list)
    for spelling in spellings:
        for form in forms_of(spelling):
            wanted[form].append(spelling)
    rows = prepared_rows(_SPELT, [list(wanted), ids_text(user.hidden_scope_ids)]) if wanted else []
    if not rows:
        return {}
    meant = {pk: {pk, replacement or pk} for pk, _, replacement in rows}
    synonyms = Link.objects.visible_to(user).filter(
        Q(term__any=meant) | Q(entry__any=meant), kind=Link.Kind.SYNONYM, state=Link.State.LINKED
    )
    for ends in synonyms.filter(entry__deleted_at=None, term__entry__deleted_at=None).values_list(
        "term", "entry"
    ):
        for pk in meant.keys() & ends:
            meant[pk].update(ends)
    found: dict[str, set[int]] = defaultdict(set)
    for pk, forms, _ in rows:
        for spelling in (each for form in forms for each in wanted.get(form, [])):
            found[spelling] |= meant[pk]
    return found


def terms_matching(value: str, is_exact: bool, user: User) -> list[int]:
    """Returns the ids of the terms that the predicate `term` names."""
    named = Q(folded_name=folded_name(value)) if is_exact else Q(folded_name__contains=folded_name(value))
    terms = (
        Term.objects.visible_to(user).published().filter(named | Q(spellings__contains=[spelling_of(value)]))
    )
    return list(terms.values_list("pk", flat=True))
