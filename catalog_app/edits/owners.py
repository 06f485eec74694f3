"""Setting an entry's owners. Its team goes into its ownership aspect, and its people into its contacts."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction

from catalog_app.aspects.current import Aspect, aspects_by_entry
from catalog_app.aspects.fields import Field, as_text, fields_of, fitted, label_of
from catalog_app.aspects.merge import Data, is_blank, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.edits.aspects import remove_aspect
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, distinct, is_placeholder, owners_in, written
from catalog_app.ownership.claims import RULE_NAMES, owners_at, people_in, winning
from catalog_app.ownership.contacts import contacts_with_people, people_named
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.portal_type import portal_ownership_type
from catalog_app.ownership.rules import CONTACTS, PORTAL_TYPE, OwnershipRules
from portal.accounts.viewer import Viewer
from portal.db.locks import lock_catalog
from portal.errors import ChangedMeanwhile, InvalidFields
from portal.stale_guard import check_as_seen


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


def people_of(entry: Entry, separator: str = ", ") -> str:
    return separator.join(map(written, people_in(entry.named_owners)))


@dataclass
class OwnerEdit:
    """What a change of owner comes to. `values` goes by role, and `contacts` is empty if they stay."""

    values: dict[str, Any]
    contacts_aspect: Aspect
    contacts: Data


def owner_edit(
    editor: OwnershipEditor, entry: Entry, target: OwnerTarget, values: dict[str, Any]
) -> OwnerEdit:
    """`values` goes by team, people, on_call, classification and retention. Those left out stay."""
    values, rules, data = dict(values), editor.rules, editor.shown_data(entry.pk, target.aspect)
    _check_names(values, target, rules)
    known = next((each for each in rules.read_types if each.name == CONTACTS), None)
    aspect = editor.aspect(entry.pk, known or AspectType(key=str(CONTACTS), **CONTACTS._asdict()))
    edit, team_field = OwnerEdit(values, aspect, {}), target.mapped["team"]
    people = people_named(values.pop("people"), rules) if "people" in values else None
    named = owners_at(values, "team") if "team" in values else owners_at(data, team_field.name)
    # People whom the team's field has named so far stay owners if they are still listed.
    would_go = "team" in values and not people_in(named) and people_in(owners_at(data, team_field.name))
    if people is not None and (would_go or _addresses(people) != _addresses(entry.named_owners)):
        if "contacts" not in rules.policy.order:
            raise InvalidFields(
                {"people": "The set-up leaves contacts out. Give their addresses as the team."}
            )
        people = distinct([*people, *people_in(named)]) if "team" in values else people
        edit.contacts = contacts_with_people(editor.shown_data(entry.pk, aspect), people)
        # Contacts of its own would end a team that the entry inherits or has from a label.
        teams = [each for each in named or _implied_owners(entry, values) if not each["address"]]
        if teams != named:
            values["team"] = [written(each) for each in teams or (people if team_field.required else [])]
    if values and "team" not in values and team_field.required and not target.aspect.exists and entry.team:
        values["team"] = written(entry.named_owners[0])
    if isinstance(values.get("team"), list) and not team_field.is_list:
        values["team"] = as_text(values["team"])
    return edit


def _implied_owners(entry: Entry, values: dict[str, Any]) -> list[Named]:
    claim = winning(entry.claims)
    return [] if "team" in values or (claim and claim["rule"] == "contacts") else entry.named_owners


def _addresses(owners: list[Named]) -> set[str]:
    return {each["address"] for each in people_in(owners)}


def _check_names(values: dict[str, Any], target: OwnerTarget, rules: OwnershipRules) -> None:
    for role in values.keys() & target.mapped.keys() & {"team", "on_call"}:
        text, before = (
            as_text(values[role]).strip(),
            as_text(value_at(target.aspect.data, target.mapped[role].name)),
        )
        if not text or text == before:
            continue
        if role == "team" and is_placeholder(text) and not target.mapped[role].choices:
            raise InvalidFields({role: f"“{text[:200]}” is no team. Leave this empty if there is none."})
        if rules.departed.occur_in(text) and not rules.departed.occur_in(before):
            raise InvalidFields({role: f"“{text[:200]}” names somebody who is deactivated."})


def check_aspect_decides(entry: Entry, rules: OwnershipRules) -> None:
    order, claim = rules.policy.order, winning(entry.claims)
    if claim and claim["rule"] in order[: order.index("aspect")]:
        raise InvalidFields(
            {"team": f"Its owner comes from its {RULE_NAMES[claim['rule']]}, which the set-up puts first."}
        )


def kept_pager(entry: Entry, target: OwnerTarget, values: dict[str, Any]) -> dict[str, Any]:
    """The value that keeps today's on-call through a change of team, by stating it beside the new one."""
    is_needed = "team" in values and "on_call" in target.mapped and entry.on_call
    return {"on_call": entry.on_call} if is_needed else {}


@transaction.atomic
def set_owner(
    entry: Entry,
    values: dict[str, Any],
    *,
    actor: Viewer,
    other_fields: dict[str, Any] | None = None,
    expected: dict[str, Any] | None = None,
    keep_on_call: bool = False,
) -> AspectEdit | None:
    """`values` and `expected` are as for `owner_edit`. An on-call among the values is meant to be kept."""
    editor = OwnershipEditor([entry.pk], actor=actor, drops_pagers=not keep_on_call)
    entry, expected = editor.entries[entry.pk], expected or {}
    check_maintains(actor, entry)
    target = target_among(entry, editor.aspects[entry.pk], editor.rules)
    _check_is_as_seen(entry, target, values, expected)
    if keep_on_call:
        values = kept_pager(entry, target, values) | values
        editor.forget_former_pagers(entry.pk)
    planned = owner_edit(editor, entry, target, values)
    changes = fitted_changes(target, planned.values, other_fields or {})
    meant, seen = (
        {field.name: given[role] for role, field in target.mapped.items() if role in given}
        for given in (values, expected)
    )
    try:
        edit = (
            editor.change(entry.pk, target.aspect, changes, meant=meant, expected=seen) if changes else None
        )
    except InvalidFields as error:
        roles = {field.name: role for role, field in target.mapped.items()}
        raise InvalidFields(
            {roles.get(name, name): problem for name, problem in error.problems.items()}
        ) from error
    if planned.contacts:
        of_contacts = editor.change(entry.pk, planned.contacts_aspect, planned.contacts, meant={})
        edit = edit or of_contacts
    editor.save()
    return edit


def _check_is_as_seen(
    entry: Entry, target: OwnerTarget, values: dict[str, Any], seen: dict[str, Any]
) -> None:
    """The editor checks the fields that change. An on-call also depends on the team that was seen."""
    people = owners_in(as_text(seen["people"])) if "people" in seen else entry.named_owners
    if "people" in values and _addresses(people) != _addresses(entry.named_owners):
        raise ChangedMeanwhile(f"people was changed to {people_of(entry) or 'nobody'}")
    if values.get("on_call") and "team" not in values and "team" in seen:
        team = value_at(target.aspect.data, target.mapped["team"].name)
        check_as_seen({"team": seen["team"]}, {"team": team}, as_text)


@transaction.atomic
def remove_owner(entry: Entry, *, actor: Viewer) -> AspectEdit | None:
    """Remove the entry's ownership aspect, so that the next place in the order decides."""
    lock_catalog()
    check_maintains(actor, entry)
    return remove_aspect(entry, owner_target(entry).aspect.type, actor=actor)
