"""Finding entries by whatever name a person has at hand."""

import re
from collections.abc import Collection

from django.db.models import Q

from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.entries.names import (
    CONTRIBUTED_PROJECT,
    EntryName,
    TableName,
    family_key,
    key_of,
    read_pasted_name,
    shard_prefix,
)
from catalog_app.entries.project_numbers import project_ids
from portal.db.rows import rows_of
from portal.errors import Ambiguous, PortalError

# A model's id or file. Every search looks its text up, so a bare name is not tried as a model's.
_OF_A_MODEL = re.compile(r"(model|seed|snapshot|source)\.\S+\.\S+|.+/.+\.(sqlx?|py|csv)")


def entries_named(entries: EntryQuerySet, text: str, *, most: int = 50) -> list[Entry]:
    """Names are case-sensitive in BigQuery, so an exact spelling shuts out the others."""
    name = read_pasted_name(text)
    matches = Q(fqn_key=key_of(text.strip()))
    if isinstance(name, EntryName):
        matches |= Q(name_key=key_of(str(name.with_project_id(project_ids()))))
    elif name:
        if name.project.isdigit():
            name = name._replace(project=project_ids().get(name.project, name.project))
        matches |= _matching(name)
    found = list(entries.assets().filter(matches).order_by("project", "dataset", "id")[:most])
    if isinstance(name, TableName) and name.table:
        exact = [
            entry for entry in found if entry.short_name == name.table and name.dataset in ("", entry.dataset)
        ]
        found = exact or found or _newest_shards(entries, name, most)
    return found or (models_named(entries, text, most=most) if _OF_A_MODEL.fullmatch(text.strip()) else [])


def models_named(entries: EntryQuerySet, text: str, *, most: int = 50) -> list[Entry]:
    """Finds the tables of the dbt or Dataform models that have this name, id or file."""
    keys = [f"{CONTRIBUTED_PROJECT}.global.{tool}" for tool in ("dbt", "dataform")]
    # Without their ids the planner cannot tell that few aspects have these types, and reads them all.
    type_ids = [pk for (pk,) in rows_of("SELECT id FROM catalog_app_aspecttype WHERE key = ANY(%s)", [keys])]
    text = text.strip().removeprefix("./")
    fits = Q(remote_aspects__data__name__iexact=text) | Q(remote_aspects__data__id=text)
    fits |= Q(remote_aspects__data__file=text)
    return list(entries.filter(fits, remote_aspects__type__in=type_ids).order_by("id")[:most])


def _newest_shards(entries: EntryQuerySet, name: TableName, most: int) -> list[Entry]:
    """Finds the newest shards for hits, hits_*, or a shard that the catalog has not seen."""
    prefix = shard_prefix(name.table) or (
        name.table[:-1].rstrip("0123456789") if name.table[-1] == "*" else name.table
    )
    newest = entries.filter(family__isnull=False, is_older_shard=False)
    if name.project:
        newest = newest.filter(family=family_key(name.project.lower(), name.dataset, prefix))
    elif name.dataset:
        newest = newest.filter(dataset=name.dataset)
    stem = prefix.rstrip("_")
    found = newest.filter(short_name__startswith=stem).order_by("project", "dataset")
    return [entry for entry in found if (shard_prefix(entry.short_name) or "").rstrip("_") == stem][:most]


def entry_for_each(entries: EntryQuerySet, names: Collection[str]) -> dict[str, Entry | PortalError]:
    """Finds exactly one entry for each name in a file, or else gives the name an error.

    Full names are looked up together.
    """
    keys = {name: [key_of(name), key_of(f"bigquery:{name}")] for name in names}
    every_key = [key for pair in keys.values() for key in pair]
    known = list(entries.assets().filter(Q(fqn_key__any=every_key) | Q(name_key__any=every_key)))
    by_key = {key: entry for entry in known for key in (entry.fqn_key, entry.name_key)}
    result: dict[str, Entry | PortalError] = {}
    for name in names:
        found = [by_key[key] for key in keys[name] if key in by_key][:1] or entries_named(entries, name)
        # One shard is never taken for another. The newest stands for hits_*, which means them all.
        if not name.rstrip("`").endswith("*"):
            found = [each for each in found if not each.family or each.answers_to(name)]
        if len(found) == 1:
            result[name] = found[0]
        elif found:
            some = ", ".join(entry.unique_label for entry in found[:5])
            result[name] = Ambiguous(f"Several entries are called {name}: {some}. Give the full name.")
        else:
            result[name] = PortalError(f"The catalog has nothing called {name[:200]}.")
    return result


def _matching(name: TableName) -> Q:
    if not name.table:
        return Q(fqn_key=key_of(name.fqn))
    matches = Q(short_name__iexact=name.table)
    if name.dataset:
        matches &= Q(dataset__iexact=name.dataset) & ~Q(kind="dataset")
    if name.project:
        return matches & Q(project=name.project.lower())
    if name.dataset:
        # Two parts may also be a project and a dataset.
        return matches | Q(fqn_key=key_of(TableName(name.dataset, name.table, "").fqn))
    return matches
