"""As in Dataplex, a term is also an entry. That is how the search knows it."""

from collections import defaultdict
from collections.abc import Iterable

from catalog_app.entries.changes import record_changes
from catalog_app.entries.models import TERM_KIND, Entry
from catalog_app.entries.names import EntryName, TermName, key_of
from catalog_app.entries.project_numbers import project_ids
from catalog_app.index.documents import Indexer, learn_terms
from catalog_app.mirror.groups import groups_holding
from catalog_app.terms.models import Glossary, Term
from portal.db.rows import copy_rows, new_row, update_rows

_SHOWN = ("short_name", "display_name", "description", "described", "modified_at", "deleted_at")
# An entry that was mirrored before its term may have had these.
_UNOWNED: dict[str, object] = {
    "team_id": None,
    "on_call": "",
    "owner_rule": "",
    "inherited_from_id": None,
    "parent_key": None,
    "owner_ids": [],
    "owners": [],
}


def project_numbers() -> dict[str, str]:
    return {project: number for number, project in project_ids().items()}


def entries_made_for(names: Iterable[TermName]) -> dict[TermName, int]:
    """The entries that an export, or a sync that knew no glossaries, has made for these terms."""
    numbers = project_numbers()
    by_key = {key_of(str(name.entry_name(numbers.get(name.project, name.project)))): name for name in names}
    found = Entry.objects.assets().filter(name_key__any=list(by_key)).values_list("name_key", "pk")
    return {by_key[key]: pk for key, pk in found}


def save_entries(terms: list[Term]) -> None:
    if not terms:
        return
    stored = {entry.pk: entry for entry in Entry.objects.filter(pk__any=[term.pk for term in terms])}
    new = _new_entries([term for term in terms if term.pk not in stored])
    indexer = Indexer()
    for term in terms:
        entry = stored.get(term.pk) or new[term.pk]
        source = term.glossary.source
        entry.__dict__.update(_UNOWNED, kind=TERM_KIND, source_id=source.pk, scope_id=source.scope_id)
        entry.short_name, entry.display_name, entry.description = term.name[:1024], term.name, term.definition
        entry.described, entry.modified_at = bool(term.definition), term.updated_at
        entry.deleted_at = None if term.is_published else term.updated_at
        if term.is_published:
            indexer.add_term(entry, term)
    copy_rows(new.values())
    update_rows(list(stored.values()), [*_SHOWN, *_UNOWNED, "kind", "source", "scope"])
    indexer.save(maybe_indexed=list(stored))
    learn_terms(indexer.vocabulary)
    record_changes(term.pk for term in terms)


def _new_entries(terms: list[Term]) -> dict[int, Entry]:
    numbers = project_numbers() if terms else {}
    by_glossary: dict[Glossary, dict[int, EntryName]] = defaultdict(dict)
    for term in terms:
        project = term.glossary.source.name
        by_glossary[term.glossary][term.pk] = term.term_name.entry_name(numbers.get(project, project))
    entries = {}
    for glossary, names in by_glossary.items():
        [group] = groups_holding(names.values(), glossary.source).values()
        place = {"group_id": group, "project": glossary.source.name, "location": glossary.location}
        keys = {pk: key_of(str(name)) for pk, name in names.items()}
        taken = set(Entry.objects.filter(name_key__any=keys.values()).values_list("name_key", flat=True))
        for pk, name in names.items():
            # An export may have an entry of this name, which then keeps it.
            key = key_of(f"term {pk}") if keys[pk] in taken else keys[pk]
            entries[pk] = new_row(Entry, id=pk, name=str(name), name_key=key, **place)
    return entries
