"""Every result of a search as CSV, in a form that the import of owners reads back."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.http import StreamingHttpResponse

from catalog_app.edits.owners import people_of
from catalog_app.entries.models import LABEL_FIELDS, Entry
from catalog_app.entries.owner_names import written
from catalog_app.search.finder import all_matches
from portal.accounts.models import User
from portal.db.loading import attach_related
from portal.db.rows import in_batches
from portal.files.sheet_writer import csv_download
from portal.pages import full_url

_HEADER = [
    *("table", "team", "on_call", "inherited_from", "kind", "project", "dataset", "display_name"),
    *("description", "queries", "sensitive_columns", "modified_at", "fqn", "url", "people", "owners"),
]
_FIELDS = [
    *(*LABEL_FIELDS, "owners", "on_call", "inherited_from", "display_name", "description", "use_count"),
    *("sensitive_columns", "modified_at"),
]


def results_as_csv(
    user: User, text: str, filters: Mapping[str, str], *, correct: bool = True
) -> StreamingHttpResponse:
    return csv_download(
        "catalog.csv", _HEADER, _rows(user, all_matches(user, text, filters, correct=correct))
    )


def _rows(user: User, entry_ids: list[int]) -> Iterator[list[Any]]:
    base = full_url("")
    visible = Entry.objects.visible_to(user).only(*_FIELDS)
    for batch in in_batches(entry_ids, 1000):
        entries = {entry.pk: entry for entry in visible.filter(pk__any=batch)}
        attach_related(entries.values(), "inherited_from")
        for entry in filter(None, map(entries.get, batch)):
            owners = list(map(written, entry.named_owners))
            yield [
                *(entry.unique_label, next(iter(owners), None), entry.on_call),
                *(
                    entry.inherited_from and entry.inherited_from.label,
                    entry.kind,
                    entry.project,
                    entry.dataset,
                ),
                *(entry.display_name, entry.description, entry.use_count, ", ".join(entry.sensitive_columns)),
                *(
                    entry.modified_at,
                    entry.fqn,
                    base + entry.get_absolute_url(),
                    people_of(entry),
                    ", ".join(owners),
                ),
            ]
