"""Works out what a row of a bulk change would do to its entry's aspects."""

import functools
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import Aspect
from catalog_app.aspects.merge import Data, applied, combined, real_changes, value_at
from catalog_app.aspects.models import AspectType, RemoteAspect
from catalog_app.aspects.own_types import DESCRIPTION
from catalog_app.bulk.leavers import Leaver
from catalog_app.bulk.models import BulkRow
from catalog_app.edits.aspects import changes_to, fitted_data, may_be_empty
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.edits.owners import (
    OwnerTarget,
    check_aspect_decides,
    fitted_changes,
    kept_pager,
    owner_edit,
    target_among,
)
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, key_of_owner, listed_names, owners_in, written
from catalog_app.ownership.claims import stated_owners
from catalog_app.ownership.contacts import contacts_without
from catalog_app.ownership.selectors import owner_called
from portal.db.rows import new_row
from portal.errors import InvalidFields


class Step(TypedDict):
    type: str
    path: str
    before: Data
    after: Data
    existed: bool
    # What showed before, where that is no part of the aspect: the description that the source gives.
    covered: NotRequired[Data]


Planned = dict[str, tuple[Aspect, Data]]


class Planner:
    """Raises InvalidFields by the keys of a row's `headers`, or another PortalError."""

    def __init__(self, editor: OwnershipEditor, types: dict[str, AspectType]) -> None:
        self._editor, self._types, self._rules = editor, types, editor.rules
        self._owner_called = functools.cache(owner_called)

    def steps_for(self, row: BulkRow, entry: Entry) -> list[Step]:
        """Returns a row's steps, and notes in the row which are about owners and who gets a parent."""
        path = self._editor.column_path(entry.pk, row.column)
        values, planned = dict(row.wanted.get("owner", {})), Planned()
        keeps_on_call = row.wanted.get("keep_on_call", False)
        if "leaver" in row.wanted:
            leaver = Leaver(**row.wanted["leaver"])
            planned = self._without_leaver(entry, leaver)
            # A person's successor takes over the pager as it is.
            keeps_on_call = bool(leaver.address)
            values = leaver.overrides(entry) | values
        elif values:
            if path:
                raise InvalidFields(
                    {"column": "A column has no owner of its own. Leave this or the team empty."}
                )
            values = self._new_values(entry, values, row)
        for aspect, changes in self._owner_changes(entry, values):
            planned[aspect.type.key] = (
                aspect,
                combined(planned.get(aspect.type.key, (aspect, {}))[1], changes),
            )
        for key, fields in row.wanted.get("aspects", {}).items():
            aspect, changes = planned.get(key) or (self._editor.aspect(entry.pk, self._types[key], path), {})
            try:
                planned[key] = (
                    aspect,
                    changes_to(aspect, fitted_data(aspect, applied(aspect.data, changes | fields))),
                )
            except InvalidFields as error:
                raise InvalidFields(
                    {f"{key}.{name}": cause for name, cause in error.problems.items()}
                ) from error
        steps = [self._step(row, entry, *each, keeps_on_call=keeps_on_call) for each in planned.values()]
        self._note_move(row, entry, real := [step for step in steps if step])
        return real

    def _step(
        self, row: BulkRow, entry: Entry, aspect: Aspect, changes: Data, *, keeps_on_call: bool
    ) -> Step | None:
        # A file may only carry an on-call along, as an exported search does. A form's was typed.
        is_typed = "headers" not in row.wanted
        meant = applied(aspect.data, changes) if keeps_on_call else changes if is_typed else {}
        changes = self._editor.completed(entry.pk, aspect, changes, meant=meant)
        real = real_changes(aspect.data, changes)
        if not (real and self._editor.check(entry.pk, aspect, real)):
            return None
        pair = self._rules.paired_fields(aspect.type, aspect.path)
        # An on-call that stays through a change of team is part of the step, so the preview shows it.
        if pair and pair[0] in real and (pager := value_at(applied(aspect.data, real), pair[1])):
            real[pair[1]] = pager
        before = {name: value_at(aspect.data, name) for name in real}
        step = Step(type=aspect.type.key, path=aspect.path, before=before, after=real, existed=aspect.exists)
        if aspect.type.type_id == DESCRIPTION and not aspect.data:
            step["covered"] = {"text": self._description(entry, aspect.path)}
        return step

    def _description(self, entry: Entry, path: str) -> str:
        if not path:
            return entry.description
        columns = described_columns(self._editor.with_schema(entry.pk))
        return next((each.description for each in columns if each.aspect_path == path), "")

    def _new_values(self, entry: Entry, values: dict[str, Any], row: BulkRow) -> dict[str, Any]:
        """Leaves out what only repeats what the entry has, so that nothing inherited is written onto it."""
        target = self._target(entry)
        if "team" in values and not self._is_as_now(entry, values["team"]):
            check_aspect_decides(entry, self._rules)
            known = self._owner_called(values["team"]) if "@" not in values["team"] else None
            if known and not target.mapped["team"].choices:
                values["team"] = written(Named(name=known.name, address=known.address))
            return (kept_pager(entry, target, values) if row.wanted.get("keep_on_call") else {}) | values
        values.pop("team", None)
        if values.get("on_call") == entry.on_call:
            del values["on_call"]
        if "pinned" in row.wanted:
            values["team"] = list(map(written, entry.named_owners))
            # The team's own on-call needs no copy.
            if entry.team and entry.on_call != entry.team.on_call:
                values = kept_pager(entry, target, values) | values
        return values

    def _is_as_now(self, entry: Entry, team: str) -> bool:
        given = [key_of_owner(self._rules.canonical(each)) for each in owners_in(team)]
        keys = list(map(key_of_owner, entry.named_owners))
        return bool(keys) and (given in (keys, keys[:1]) or team == entry.owners[0]["name"])

    def _target(self, entry: Entry) -> OwnerTarget:
        return target_among(entry, self._editor.aspects[entry.pk], self._rules)

    def _owner_changes(self, entry: Entry, values: dict[str, Any]) -> Iterator[tuple[Aspect, Data]]:
        if values:
            target = self._target(entry)
            edit = owner_edit(self._editor, entry, target, values)
            changes = fitted_changes(target, edit.values, {})
            # An on-call that is given counts as a change even if it is the same, since it is then kept.
            if edit.values.get("on_call"):
                name = target.mapped["on_call"].name
                changes.setdefault(name, value_at(target.aspect.data, name))
            yield from ((target.aspect, changes), (edit.contacts_aspect, edit.contacts))

    def _without_leaver(self, entry: Entry, leaver: Leaver) -> Planned:
        planned = Planned()
        for aspect in self._editor.aspects[entry.pk]:
            if (rule := self._editor.rule_of(aspect)) == "aspect":
                data = leaver.replaced_in_aspect(aspect.data, self._rules.fields_for(aspect.type))
                planned[aspect.type.key] = aspect, changes_to(aspect, data)
            elif rule:
                changes = contacts_without(
                    aspect.data, leaver.spellings, leaver.heir, leaver.pager or leaver.successor
                )
                planned[aspect.type.key] = aspect, changes
        return planned

    @functools.cached_property
    def _with_children(self) -> set[object]:
        """The keys of the few tables that a custom entry names as its parent."""
        keys = [each.name_key for each in self._editor.entries.values() if each.is_table]
        return set(Entry.objects.filter(parent_key__any_by_index=keys).values_list("parent_key", flat=True))

    def _note_move(self, row: BulkRow, entry: Entry, steps: list[Step]) -> None:
        aspects = {each.type.key: each for each in self._editor.aspects[entry.pk] if not each.path}
        row.wanted = {key: value for key, value in row.wanted.items() if key not in ("rules", "moves_to")}
        for step in steps:
            aspect = self._editor.aspect(entry.pk, self._types[step["type"]], step["path"])
            if rule := self._editor.rule_of(aspect):
                row.wanted.setdefault("rules", {})[step["type"]] = rule
                after = new_row(RemoteAspect, data=applied(aspect.data, step["after"]))
                aspects[step["type"]] = Aspect(aspect.type, "", after)
        if "rules" in row.wanted and (
            entry.family or not entry.is_table or entry.name_key in self._with_children
        ):
            owners = stated_owners(self._rules.claims_of(entry, list(aspects.values())))
            if set(map(key_of_owner, owners)) != set(map(key_of_owner, stated_owners(entry.claims))):
                row.wanted["moves_to"] = listed_names(owners)


def keeps_empty_after_undo(step: Step, aspect_type: AspectType) -> bool:
    return step["existed"] and may_be_empty(aspect_type)
