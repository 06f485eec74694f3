"""Setting an entry's owner, which is an edit of its ownership aspect."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction

from catalog_app.aspects.current import Aspect, aspects_by_entry
from catalog_app.aspects.edits import edit_aspect, remove_aspect
from catalog_app.aspects.fields import Field, as_text, fields_of, fitted, label_of
from catalog_app.aspects.merge import Data, is_blank, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import winning
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.portal_type import portal_ownership_type
from catalog_app.ownership.rules import PORTAL_TYPE, OwnershipRules
from portal.accounts.models import User
from portal.errors import InvalidFields
from portal.locks import Lock, hold_until_commit


@dataclass(frozen=True)
class OwnerTarget:
    """The aspect that an edit of this entry's owner goes to."""

    aspect: Aspect
    mapped: dict[str, Field]  # by team, on_call, classification or retention
    unmapped: dict[str, Field]  # by the field's own name

    @property
    def also_required(self) -> dict[str, Field]:
        """Fields outside the mapping without which Dataplex would refuse the aspect."""
        data = self.aspect.data
        return {
            name: each
            for name, each in self.unmapped.items()
            if each.required and is_blank(value_at(data, name))
        }


def dataplex_type_for(entry: Entry, rules: OwnershipRules) -> AspectType | None:
    usable = [
        each
        for each in rules.ownership_types
        if each.name != PORTAL_TYPE and not each.deleted_at and each.location in ("global", entry.location)
    ]
    decided_by = winning(entry.inherited_from.claims) if entry.inherited_from else None
    parents_type = decided_by["where"] if decided_by else ""

    def preference(each: AspectType) -> tuple[bool, ...]:
        return each.origin == each.Origin.PORTAL, each.key != parents_type, each.project != entry.project

    return min(usable, key=preference, default=None)


def target_in(aspect: Aspect, rules: OwnershipRules) -> OwnerTarget:
    fields, mapped = fields_of(aspect.type.template), {}
    for role, name in rules.fields_for(aspect.type).items():
        if name in fields:
            mapped[role] = fields.pop(name)
        elif aspect.type.origin == AspectType.Origin.INFERRED:
            # An inferred template knows only the fields that somebody has filled in.
            mapped[role] = Field(name, label_of({"name": name}), "string")
    return OwnerTarget(aspect, {role: each for role, each in mapped.items() if each.takes_text}, fields)


def owner_target(entry: Entry) -> OwnerTarget:
    rules = OwnershipRules()
    return target_among(entry, aspects_by_entry([entry.pk], rules.ownership_types)[entry.pk], rules)


def target_among(entry: Entry, aspects: list[Aspect], rules: OwnershipRules) -> OwnerTarget:
    present = rules.ownership_aspects(aspects)
    usual_type = dataplex_type_for(entry, rules)
    for aspect in [*present, *([Aspect(usual_type, "")] if usual_type else [])]:
        if "team" in (target := target_in(aspect, rules)).mapped:
            return target
    known = next((each for each in rules.ownership_types if each.name == PORTAL_TYPE), None)
    return target_in(Aspect(known or portal_ownership_type(), ""), rules)


def fitted_changes(target: OwnerTarget, values: dict[str, Any], other_fields: dict[str, Any]) -> Data:
    changes, problems = {}, {}
    for known, given in ((target.mapped, values), (target.unmapped, other_fields)):
        for name, value in given.items():
            if name not in known:
                problems[name] = f"{target.aspect.type.title} has no field for this."
            # What is sent back untouched stays as it is, even if the type no longer allows it.
            elif as_text(value) != as_text(value_at(target.aspect.data, known[name].name)):
                try:
                    changes[known[name].name] = fitted(known[name], value)
                except ValueError as error:
                    problems[name] = str(error)
    if problems:
        raise InvalidFields(problems)
    return changes


@transaction.atomic
def set_owner(
    entry: Entry,
    values: dict[str, Any],
    *,
    actor: User | None,
    other_fields: dict[str, Any] | None = None,
    expected: dict[str, Any] | None = None,
) -> AspectEdit | None:
    """`values` and `expected` go by team, on_call, classification and retention. Those left out stay."""
    hold_until_commit(Lock.CATALOG)
    check_maintains(actor, entry)
    target = owner_target(entry)
    aspect_type, team_field = target.aspect.type, target.mapped["team"]
    if values and team_field.required and not target.aspect.exists and entry.team:
        values = {"team": entry.team.name, **values}
    changes = fitted_changes(target, values, other_fields or {})
    if changes and aspect_type.pk is None:
        aspect_type.save()
    seen = (
        {field.name: expected[role] for role, field in target.mapped.items() if role in expected}
        if expected
        else {}
    )
    try:
        return edit_aspect(entry, aspect_type, changes, actor=actor, expected=seen) if changes else None
    except InvalidFields as error:
        roles = {field.name: role for role, field in target.mapped.items()}
        raise InvalidFields(
            {roles.get(name, name): problem for name, problem in error.problems.items()}
        ) from error


@transaction.atomic
def remove_owner(entry: Entry, *, actor: User | None) -> AspectEdit | None:
    """Remove the entry's ownership aspect, so that the next place in the order decides."""
    hold_until_commit(Lock.CATALOG)
    check_maintains(actor, entry)
    aspect = owner_target(entry).aspect
    return remove_aspect(entry, aspect.type, actor=actor) if aspect.exists else None
