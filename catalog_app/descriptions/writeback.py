"""Sends descriptions on, however they were made: to Dataplex as aspects, and where allowed to BigQuery."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from catalog_app.aspects.current import aspects_by_entry, aspects_of, system_data
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.aspects.own_types import DESCRIPTION, own_type, written_descriptions
from catalog_app.bigquery.calls import read_table, update_table
from catalog_app.descriptions.services import describe
from catalog_app.edits.kept import release_all_kept_edits
from catalog_app.entries.columns import columns_of
from catalog_app.entries.models import Entry
from catalog_app.types.services import save_type
from portal.accounts.viewer import SYSTEM, Viewer
from portal.db.locks import lock_catalog
from portal.outbox import items
from portal.outbox.kinds import DefinitionWrite, Json
from portal.outbox.merge import Comparison
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.sources.services import PORTAL_SOURCE

OUTBOX_KIND = "catalog.describe_in_bigquery"
# The key of the table's own description. A column's key is its path, which has no space.
_TABLE = "the table"


def follow_entries(entry_ids: list[int]) -> None:
    _send_on(AspectEdit.objects.filter(entry__any=entry_ids))


def follow_write_back(source: Source) -> None:
    _send_on(AspectEdit.objects.filter(entry__source=source))


@transaction.atomic
def _send_on(edits: QuerySet[AspectEdit]) -> None:
    edits = edits.filter(type__type_id=DESCRIPTION, entry__source__write_back=True)
    if not (
        entries := list(Entry.objects.live().filter(pk__in=edits.values("entry")).select_related("source"))
    ):
        return
    lock_catalog()
    _move_to_dataplex(entries[0].source)
    tables = [
        each
        for each in entries
        if each.source.describes_bigquery and each.is_table and each.is_in_bigquery and not each.is_sharded
    ]
    aspects = aspects_by_entry(each.pk for each in tables)
    for entry in tables:
        mirrored = {
            each.path.lower(): each.description
            for each in columns_of(system_data(aspects[entry.pk], "schema"))
        }
        written = {path or _TABLE: text for path, text in written_descriptions(aspects[entry.pk]).items()}
        _queue_for_bigquery(entry, written, mirrored | {_TABLE: entry.description_in_source})


def _move_to_dataplex(source: Source) -> None:
    """The first project that gets a description also gets their aspect type, which serves all."""
    if (used := own_type(DESCRIPTION)).project == PORTAL_SOURCE:
        name = used.name._replace(project=source.name)
        used = save_type(AspectType, name, actor=SYSTEM, display_name=used.title, template=used.template)
    if AspectEdit.objects.filter(type__type_id=DESCRIPTION, type__project=PORTAL_SOURCE).update(type=used):
        release_all_kept_edits()


def _queue_for_bigquery(entry: Entry, written: Json, mirrored: Json) -> None:
    """Each text is sent once, so that what somebody writes in BigQuery afterwards stays."""
    lane, sent = f"bigquery:{entry.pk}", Json()
    for payload in OutboxItem.objects.filter(lane=lane).order_by("id").values_list("payload", flat=True):
        sent |= payload["ours"]
    if ours := {key: text for key, text in written.items() if key in mirrored and text != sent.get(key)}:
        payload = {
            "entry": entry.pk,
            "key": entry.label,
            "ours": ours,
            "base": {key: mirrored[key] for key in ours},
        }
        # The mirror may not show the portal's last write yet.
        payload["tried"] = {key: [sent[key]] for key in ours if key in sent}
        items.add_item(OUTBOX_KIND, entry.source, lane=lane, send=True, author=SYSTEM, payload=payload)


def _fields(record: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for field in record.get("fields", []):
        yield (path := prefix + field["name"].lower()), field
        yield from _fields(field, f"{path}.")


class BigQueryDescriptionWrite(DefinitionWrite):
    kind = OUTBOX_KIND
    system = "BigQuery"

    def subject(self) -> tuple[str, str]:
        payload = self.item.payload
        return f"The descriptions of {payload['key']} in BigQuery", reverse("entry", args=[payload["entry"]])

    def _entry(self) -> Entry:
        return Entry.objects.get(pk=self.item.payload["entry"])

    def compare(self) -> Comparison:
        self._table = read_table(self._entry())
        self._places: dict[str, Any] = dict(_fields(self._table.get("schema", {}))) | {_TABLE: self._table}
        ours = self.item.payload["ours"]
        # A column that has gone takes no description.
        self._theirs = {
            key: self._places[key].get("description", "").strip() if key in self._places else text
            for key, text in ours.items()
        }
        return self.compare_with(self._theirs)

    def send(self, changes: Json) -> None:
        for key, text in changes.items():
            self._places[key]["description"] = text
        parts = {"description" if key == _TABLE else "schema" for key in changes}
        update_table(self._entry(), self._table, sorted(parts))

    def store(self, changes: Json) -> None:
        """The next sync brings what BigQuery has now."""

    def store_conflict(self, disputed: list[str]) -> str:
        self.note(theirs=self._theirs)
        return f"Changed here and in BigQuery: {', '.join(disputed)}."

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        self._decided_on = self.item.payload["ours"]
        return super().rebase(keep_ours=keep_ours, actor=actor)

    def show(self, definition: Json, actor: Viewer) -> None:
        """A text that was written after the one in conflict stays. It has a write of its own."""
        written = written_descriptions(aspects_of(self._entry()))
        for key, text in definition.items():
            is_latest = written.get("" if key == _TABLE else key) == self._decided_on.get(key)
            if is_latest and text == self.theirs().get(key):
                describe(self._entry(), "" if key == _TABLE else key, text, actor=actor)

    def can_be_sent(self) -> bool:
        return self.item.source.write_back and self.item.source.describes_bigquery
