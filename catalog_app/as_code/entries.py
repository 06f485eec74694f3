"""What people have said about entries, one document for each dataset.

An aspect that is listed replaces the stored one, null removes it, and what is left out stays as it is.
An export leaves a deactivated on-call out, and applying it keeps that for the day that they come back.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from catalog_app.aspects.current import Aspect, aspects_by_entry
from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import value_at
from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.custom import services as custom
from catalog_app.edits.aspects import changes_to, editable_types, fitted_data, may_be_empty, type_among
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import PRODUCT_KIND, Entry
from catalog_app.entries.names import EntryName
from catalog_app.index import backlog
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.products import services as products
from portal.accounts.viewer import SYSTEM
from portal.as_code.kinds import Document, Kind, Outcome, check_keys, report_progress
from portal.as_code.values import located, mapping_at, text_at, texts_at, without_blanks
from portal.db.locks import in_turns, is_previewing, lock_catalog
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.files.yaml_files import Located, plain
from portal.typos import nearest

_ENTRIES_PER_FILE = 2000
_BATCH = 400
_DETAILS = ("display_name", "description", "system", "fqn")
_KEYS = ["custom", "aspects", "columns", "keep_on_call", "tables"]
# The entries of a document, and the name of one of them.
_Listed = tuple[Located, str]


def export_entries() -> Iterator[tuple[list[str], Document]]:
    # A file is no place for sensitive values.
    types = [each for each in editable_types(SYSTEM) if each.pk and not each.holds_data]
    rules = OwnershipRules()
    here = {"entry": OuterRef("pk"), "type__in": types}
    curated = Q(Exists(RemoteAspect.objects.filter(removed_at=None, **here))) | Q(
        Exists(AspectEdit.objects.unsent().filter(**here))
    )
    entries = (
        Entry.objects.assets().live().filter(curated | Q(is_draft=True)).select_related("group", "entry_type")
    )
    in_order = entries.order_by("project", "dataset", "group__group_id", "name").iterator(_BATCH)
    for place, members in itertools.groupby(
        in_order, lambda each: (each.project, each.dataset or f"group-{each.group.group_id}")
    ):
        for number, batch in enumerate(in_batches(members, _ENTRIES_PER_FILE), 1):
            aspects = aspects_by_entry([each.pk for each in batch], types)
            described = {
                each.name if each.is_draft else each.unique_label: _described(each, aspects[each.pk], rules)
                for each in batch
            }
            if said := without_blanks(described):
                yield [place[0], place[1] + (f"-{number}" if number > 1 else "")], {"entries": said}


def _described(entry: Entry, aspects: list[Aspect], rules: OwnershipRules) -> Document:
    own: Document = {}
    columns: dict[str, Document] = {}
    for aspect in sorted(
        (each for each in aspects if each.exists), key=lambda each: (each.path, each.type.key)
    ):
        place = columns.setdefault(aspect.path.removeprefix("Schema."), {}) if aspect.path else own
        place[aspect.type.key] = _in_template_order(aspect.type, rules.without_departed_pagers(aspect))
    return without_blanks(
        {"custom": _details(entry) if entry.is_draft else None, "aspects": own, "columns": columns}
        | (_tables_of(entry) if _is_own_product(entry) else {})
    )


def _details(entry: Entry) -> Document:
    """A description that was written in the portal is an aspect, and is exported as one."""
    details = {key: getattr(entry, key) for key in _DETAILS} | {"description": entry.description_in_source}
    return without_blanks({"type": entry.entry_type and entry.entry_type.key} | details)


def _is_own_product(entry: Entry) -> bool:
    return entry.is_draft and entry.kind == PRODUCT_KIND


def _tables_of(product: Entry) -> Document:
    return {"tables": [each.unique_label for each in products.assets_of(product, SYSTEM).live()]}


def _in_template_order(aspect_type: AspectType, data: Document) -> Document:
    declared = [each.get("name") for each in aspect_type.editable_template.get("recordFields", [])]
    return {name: data[name] for name in [*declared, *sorted(data)] if name in data}


def apply_entries(documents: list[Located], outcome: Outcome) -> None:
    to_do: list[_Listed] = []
    for document in documents:
        with outcome.collecting(document):
            listed = mapping_at(check_keys(document, document, "entries", ["kind", "entries"]), "entries")
            to_do += [(listed, name) for name in listed if (id(listed), name) not in outcome.unchanged]
    done = 0
    for batch in in_batches(to_do, _BATCH) if is_previewing() else in_turns(to_do, _BATCH):
        report_progress("entries", done, len(to_do))
        with outcome.collecting(batch[0][0]), transaction.atomic():
            lock_catalog()
            _apply_batch(batch, outcome)
        done += len(batch)
        if outcome.goes_in_turns:
            backlog.keep_up(outcome.batch, is_done=done == len(to_do))
    # A product may hold custom entries that any of the batches has made.
    for listed, name in to_do:
        if isinstance(given := listed[name], Located) and "tables" in given:
            with outcome.collecting(), located(given, "tables"), transaction.atomic():
                _apply_tables(name, given, outcome)


def _apply_tables(name: str, given: Located, outcome: Outcome) -> None:
    lock_catalog()
    product = entry_for_each(Entry.objects.live(), [name])[name]
    if not (isinstance(product, Entry) and _is_own_product(product)):
        raise PortalError("Only a data product that was made in the portal has tables here.")
    before = _tables_of(product)
    # No file names those that were deleted upstream, and they may come back.
    deleted = [each.name for each in products.assets_of(product, SYSTEM).exclude(deleted_at=None)]
    products.set_tables(product, [*texts_at(given, "tables"), *deleted], actor=SYSTEM)
    outcome.compare(f"entry {name}", before, _tables_of(product))


def _entries_for(batch: list[_Listed], outcome: Outcome) -> Iterator[tuple[Located, str, Entry]]:
    """Also makes and changes the custom ones."""
    found, may_be_new = entry_for_each(Entry.objects.live(), {name for _, name in batch}), False
    for listed, name in batch:
        with outcome.collecting(), located(listed, name):
            given = check_keys(mapping_at(listed, name), listed, name, _KEYS)
            if may_be_new and isinstance(found[name], PortalError):
                found |= entry_for_each(Entry.objects.live(), [name])
            entry = _custom(name, given, found[name], outcome) if "custom" in given else found[name]
            if isinstance(entry, PortalError):
                raise entry
            may_be_new |= entry is not found[name]
            yield listed, name, entry


def _apply_batch(batch: list[_Listed], outcome: Outcome) -> None:
    ready = list(_entries_for(batch, outcome))
    editor = OwnershipEditor(
        (entry.pk for _, _, entry in ready), actor=SYSTEM, batch=outcome.batch, how="apply"
    )
    types = editable_types(SYSTEM)
    for listed, name, entry in ready:
        given, differences = mapping_at(listed, name), len(outcome.differences)
        with outcome.collecting():
            _apply_entry(editor, entry, given, types, outcome, with_shards=name.endswith("*"))
        if not is_previewing():
            continue
        # A later document may undo an earlier one, and one for all shards may reach those that differ.
        is_special = given.keys() & {"custom", "tables"} or name.endswith("*")
        is_plain = not is_special and entry.pk not in outcome.changed
        if len(outcome.differences) > differences:
            outcome.changed.add(entry.pk)
        elif is_plain:
            outcome.unchanged.add((id(listed), name))
    # A rehearsal keeps its edits in memory, where they lock no row.
    if outcome.goes_in_turns:
        editor.save_turn()
    elif not is_previewing():
        editor.save()


def _apply_entry(
    editor: OwnershipEditor,
    entry: Entry,
    given: Located,
    types: list[AspectType],
    outcome: Outcome,
    *,
    with_shards: bool,
) -> None:
    columns, own = mapping_at(given, "columns"), mapping_at(given, "aspects")
    if (keeps := plain(given.get("keep_on_call", False))) not in (True, False):
        raise given.error("keep_on_call must be true or false.", "keep_on_call")
    _apply_aspects(editor, entry, "", own, types, outcome, keep_on_call=keeps, with_shards=with_shards)
    for column in columns:
        with outcome.collecting(), located(columns, column):
            path = editor.column_path(entry.pk, column)
            _apply_aspects(editor, entry, path, mapping_at(columns, column), types, outcome)


def _apply_aspects(
    editor: OwnershipEditor,
    entry: Entry,
    path: str,
    given: Located,
    types: list[AspectType],
    outcome: Outcome,
    *,
    keep_on_call: bool = False,
    with_shards: bool = False,
) -> None:
    for key, data in given.items():
        with outcome.collecting(), located(given, key):
            aspect = editor.aspect(entry.pk, type_among(types, key), path)
            before = _shown(aspect)
            place = ".".join(filter(None, [entry.label, path.removeprefix("Schema.")]))
            if data is None:
                editor.change(entry.pk, aspect, dict.fromkeys(aspect.data), meant={}, with_shards=with_shards)
            elif not aspect.exists or plain(data) not in (
                aspect.data,
                editor.rules.without_departed_pagers(aspect),
            ):
                wanted = fitted_data(aspect, data, plain)
                editor.change(
                    entry.pk,
                    aspect,
                    changes_to(aspect, wanted),
                    meant=wanted if keep_on_call else {},
                    keeps_empty=may_be_empty(aspect.type),
                    with_shards=with_shards,
                )
                pair = editor.rules.paired_fields(aspect.type, path)
                if pair and (pager := value_at(wanted, pair[1])) and pager != value_at(aspect.data, pair[1]):
                    outcome.warnings.append(
                        f"{place}: {as_text(pager)} was its former team's on-call, and is left out. "
                        "Take it out of the file, or add `keep_on_call: true` beside `aspects`."
                    )
            outcome.compare(place, before, _shown(aspect))


def _shown(aspect: Aspect) -> Document | None:
    return {aspect.type.key: _in_template_order(aspect.type, aspect.data)} if aspect.exists else None


def _custom(name: str, given: Located, entry: Entry | PortalError, outcome: Outcome) -> Entry:
    said = check_keys(given["custom"], given, "custom", ["type", *_DETAILS])
    details: dict[str, Any] = {key: text_at(said, key) for key in _DETAILS if key in said}
    if isinstance(entry, Entry):
        before = _details(entry)
        if (details.pop("fqn", entry.fqn), text_at(said, "type") or before.get("type")) != (
            entry.fqn,
            before.get("type"),
        ):
            raise given.error("An entry's type and fqn cannot be changed.", "custom")
        custom.change_draft(entry, actor=SYSTEM, **details)
        entry.refresh_from_db()
        outcome.compare(f"entry {name}", before, _details(entry))
        return entry
    parsed, types = EntryName.parse(name), {each.key: each for each in custom.usable_entry_types(SYSTEM)}
    if parsed is None:
        raise PortalError(
            "A new entry is named projects/PROJECT/locations/LOCATION/entryGroups/GROUP/entries/ID."
        )
    if (key := text_at(said, "type")) not in types:
        raise said.error(f"There is no entry type {key}. {nearest(key, types)}", "type")
    aspects = {each: data for each, data in mapping_at(given, "aspects").items() if data is not None}
    entry = custom.create_entry(parsed, types[key], aspects, actor=SYSTEM, **details)
    outcome.compare(
        f"entry {name}", None, _described(entry, aspects_by_entry([entry.pk])[entry.pk], OwnershipRules())
    )
    return entry


KIND = Kind("entries", 50, "entries", export_entries, apply_together=apply_entries)
