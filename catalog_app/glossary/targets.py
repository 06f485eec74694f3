"""The tables and columns that a term can be linked to, by the names that people give them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from django.db.models import Q

from catalog_app.aspects.current import aspects_by_entry, system_data
from catalog_app.aspects.models import AspectType
from catalog_app.entries.columns import Column, columns_of
from catalog_app.entries.lookup import entries_named, entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.entries.names import key_of
from catalog_app.mirror.snapshots import SCHEMA
from catalog_app.search.results import suggestions
from catalog_app.words import folded, words_in
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.errors import Ambiguous, PortalError
from portal.typos import nearest

_MOST_OPTIONS = 10
_MOST_PARTS = 8


class Target(NamedTuple):
    entry: Entry
    column: str = ""

    @property
    def label(self) -> str:
        return f"{self.entry.unique_label}.{self.column}" if self.column else self.entry.unique_label


def columns_by_entry(entry_ids: Iterable[int]) -> dict[int, list[Column]]:
    entry_ids = list(entry_ids)
    aspects = aspects_by_entry(entry_ids, AspectType.objects.filter(key=str(SCHEMA))) if entry_ids else {}
    return {pk: columns_of(system_data(aspects.get(pk, []), "schema")) for pk in entry_ids}


def target_in(entry: Entry, column: str, columns: list[Column]) -> Target:
    """Returns the target, with its column spelt as the schema spells it."""
    paths = {each.path.casefold(): each.path for each in columns}
    if column and column.casefold() not in paths:
        raise PortalError(
            f"{entry.label} has no column {column[:200]}.", remedy=nearest(column, paths.values())
        )
    return Target(entry, paths[column.casefold()] if column else "")


def _cuts(text: str) -> list[tuple[str, str]]:
    """Every way to part an entry's name from a column's, the longest name first."""
    places = [len(text), *(place for place in reversed(range(len(text))) if text[place] == ".")]
    return [(text[:place], text[place + 1 :]) for place in places[:_MOST_PARTS]]


def targets_named(user: Viewer, texts: Collection[str]) -> dict[str, Target | PortalError]:
    entries = Entry.objects.visible_to(user).assets().live()
    names = {name for text in texts for name, _ in _cuts(text)}
    keys = {key: name for name in names for key in (key_of(name), key_of(f"bigquery:{name}"))}
    # Full names, which is what exports have, are looked up together.
    known = list(entries.filter(Q(fqn_key__any=keys) | Q(name_key__any=keys))) if keys else []
    exact = {keys[key]: entry for entry in known for key in (entry.fqn_key, entry.name_key) if key in keys}
    loose: dict[str, Entry | PortalError] = {}

    def cut(text: str) -> tuple[Entry, str] | PortalError:
        for name, column in _cuts(text):
            if name in exact and (exact[name].kind != "dataset" or not column):
                return exact[name], column
        unknown = PortalError(f"The catalog has nothing called {text[:200]}.")
        for name, column in _cuts(text):
            if name not in loose:
                loose.update(entry_for_each(entries, [name]))
            if isinstance(found := loose[name], Entry):
                return unknown if found.kind == "dataset" and column else (found, column)
            if isinstance(found, Ambiguous):
                return found
        return unknown

    cuts = {text: cut(text) for text in texts}
    columns = columns_by_entry({each[0].pk for each in cuts.values() if isinstance(each, tuple) and each[1]})
    targets: dict[str, Target | PortalError] = {}
    for text, each in cuts.items():
        try:
            targets[text] = target_in(*each, columns.get(each[0].pk, [])) if isinstance(each, tuple) else each
        except PortalError as error:
            targets[text] = error
    return targets


def targets_begun(user: User, text: str) -> list[Target]:
    """Completes a name as it is typed. Both `orders.net` and `orders net rev` offer the column."""
    text, entries = text.strip()[:500], Entry.objects.visible_to(user).live()
    for name, start in _cuts(text)[1:4]:
        if tables := [each for each in entries_named(entries, name, most=3) if each.column_count]:
            columns = columns_by_entry(each.pk for each in tables)
            fitting = [
                Target(table, column.path)
                for table in tables
                for column in columns[table.pk]
                if folded(start) in folded(column.path)
            ]
            return sorted(fitting, key=lambda each: not folded(each.column).startswith(folded(start)))[
                :_MOST_OPTIONS
            ]
    ids = [hit.entry.pk for hit in suggestions(user, text, assets_only=True)]
    found, columns = entries.in_bulk(ids), columns_by_entry(ids)
    options = []
    for entry in filter(None, map(found.get, ids)):
        wanted = [word for word in words_in(text) if word not in folded(entry.label)]
        fitting_paths = [
            each.path for each in columns[entry.pk] if all(word in folded(each.path) for word in wanted)
        ]
        options += [Target(entry, path) for path in fitting_paths[:3] if wanted] or [Target(entry)]
    return options[:_MOST_OPTIONS]
