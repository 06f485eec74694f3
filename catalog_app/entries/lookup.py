"""Finding entries by whatever name a person has at hand."""

from django.db.models import Q

from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.entries.names import EntryName, TableName, key_of, read_pasted_name
from catalog_app.mirror.projects import project_ids


def entries_named(entries: EntryQuerySet, text: str, *, most: int = 50) -> list[Entry]:
    """Names are case-sensitive in BigQuery, so an exact spelling shuts out the others."""
    name = read_pasted_name(text)
    matches = Q(fqn_key=key_of(text.strip()))
    if isinstance(name, EntryName):
        matches |= Q(name_key=key_of(str(name.with_project_id(project_ids()))))
    elif name:
        matches |= _matching(name)
    found = list(entries.filter(matches).order_by("project", "dataset", "id")[:most])
    if isinstance(name, TableName) and name.table:
        exact = [
            entry for entry in found if entry.short_name == name.table and name.dataset in ("", entry.dataset)
        ]
        return exact or found
    return found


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
