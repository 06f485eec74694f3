"""Works out what a row of a bulk change would do to its entry's aspects."""

import functools
from typing import Any, TypedDict

from catalog_app.aspects.attaching import changes_to, fitted_data, may_be_empty
from catalog_app.aspects.current import Aspect
from catalog_app.aspects.edits import Editor
from catalog_app.aspects.merge import Data, applied, real_changes, value_at
from catalog_app.aspects.models import AspectType
from catalog_app.bulk.models import BulkRow
from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import ADDRESS, RULE_NAMES, addresses_in, winning
from catalog_app.ownership.editing import fitted_changes, target_among
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.ownership.teams import team_called
from portal.errors import InvalidFields, PortalError


class Step(TypedDict):
    type: str
    path: str
    before: Data
    after: Data
    existed: bool


class Planner:
    """Raises InvalidFields by the keys of a row's `headers`, or another PortalError."""

    def __init__(self, editor: Editor, types: dict[str, AspectType]) -> None:
        self._editor, self._types, self._rules = editor, types, OwnershipRules()
        self._team = functools.cache(team_called)

    def steps_for(self, row: BulkRow, entry: Entry) -> list[Step]:
        path = self._editor.column_path(entry.pk, row.column)
        planned: dict[str, tuple[Aspect, Data]] = {}
        if leaver := row.wanted.get("leaver"):
            planned = self._without_leaver(entry, leaver["address"], leaver["successor"])
        if values := row.wanted.get("owner"):
            if path:
                raise InvalidFields(
                    {"column": "A column has no owner of its own. Leave this or the team empty."}
                )
            aspect, changes = self._owner(entry, values, is_pinned="pinned" in row.wanted)
            _, earlier = planned.get(aspect.type.key, (aspect, {}))
            planned[aspect.type.key] = aspect, earlier | changes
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
        return [
            Step(
                type=key,
                path=aspect.path,
                before={name: value_at(aspect.data, name) for name in real},
                after=real,
                existed=aspect.exists,
            )
            for key, (aspect, changes) in planned.items()
            if (real := real_changes(aspect.data, changes)) and self._editor.check(entry.pk, aspect, real)
        ]

    def _owner(self, entry: Entry, values: dict[str, Any], *, is_pinned: bool) -> tuple[Aspect, Data]:
        target = target_among(entry, self._editor.aspects[entry.pk], self._rules)
        values, team_field = dict(values), target.mapped["team"]
        team = self._team(values["team"]) if "team" in values else entry.team
        moves = "team" in values and (team is None or team != entry.team)
        if is_pinned and not moves:
            values = (
                {"on_call": entry.on_call} if entry.on_call and "on_call" in target.mapped else {}
            ) | values
        elif not moves:
            values.pop("team", None)
            if values.get("on_call") == entry.on_call:
                del values["on_call"]
            if values and team_field.required and not target.aspect.exists and entry.team:
                values["team"] = entry.team.name
        else:
            self._check_aspect_decides(entry)
            if team and not team_field.choices:
                values["team"] = team.name
            # The old team's pager must not go on ringing.
            if (paged := target.mapped.get("on_call")) and "on_call" not in values:
                values["on_call"] = team.on_call if team and paged.required else None
        return target.aspect, fitted_changes(target, values, {})

    def _check_aspect_decides(self, entry: Entry) -> None:
        order, claim = self._rules.policy.order, winning(entry.claims)
        if claim and claim["rule"] in order[: order.index("aspect")]:
            raise PortalError(
                f"Its owner comes from its {RULE_NAMES[claim['rule']]}, which the set-up puts first."
            )

    def _without_leaver(self, entry: Entry, address: str, successor: str) -> dict[str, tuple[Aspect, Data]]:
        aspects = self._editor.aspects[entry.pk]
        planned = {
            each.type.key: (each, changes_to(each, _replaced(each.data, address, successor)))
            for each in self._rules.ownership_aspects(aspects)
        }
        for each in aspects:
            if (
                each.type.is_system
                and each.type.type_id == "contacts"
                and isinstance(listed := each.data.get("identities"), list)
            ):
                named = (
                    {"name": successor, "id": successor}
                    if ADDRESS.fullmatch(successor)
                    else {"name": successor}
                )
                identities = [
                    {key: value for key, value in one.items() if key == "role"} | named
                    if isinstance(one, dict) and address in addresses_in(one)
                    else one
                    for one in listed
                ]
                planned[each.type.key] = each, {"identities": identities}
        return planned


def _replaced(value: Any, address: str, successor: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(member, address, successor) for key, member in value.items()}
    if isinstance(value, list):
        return [_replaced(item, address, successor) for item in value]
    if isinstance(value, str):
        return ADDRESS.sub(lambda found: successor if found[0].lower() == address else found[0], value)
    return value


def keeps_empty_after_undo(step: Step, aspect_type: AspectType) -> bool:
    return step["existed"] and may_be_empty(aspect_type)
