"""A policy, ready to be applied to entries."""

import functools

from django.db.models import Q

from catalog_app.aspects.contributed import DBT, contributed_data
from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.merge import Data, is_blank, value_at
from catalog_app.aspects.models import AspectType
from catalog_app.entries.names import CONTRIBUTED_PROJECT, TypeName, system_type
from catalog_app.ownership import claims
from catalog_app.ownership.claims import DEFAULT_FIELDS, DEFAULT_TYPE_ID, Claim
from catalog_app.ownership.models import Owner, OwnershipPolicy
from portal.accounts.people import departed_addresses

# Holds owners until Dataplex has a type for them. No Google project can have this id.
PORTAL_TYPE = TypeName("_portal", "global", DEFAULT_TYPE_ID)


class OwnershipRules:
    def __init__(self, policy: OwnershipPolicy | None = None) -> None:
        self.policy = policy or OwnershipPolicy.current()
        self._departed = departed_addresses()
        chosen = (
            Q(pk=self.policy.aspect_type_id) if self.policy.aspect_type_id else Q(type_id=DEFAULT_TYPE_ID)
        )
        keys = [str(PORTAL_TYPE), str(system_type("contacts")), f"{CONTRIBUTED_PROJECT}.global.{DBT}"]
        self.read_types = list(AspectType.objects.filter((chosen & Q(holds_data=False)) | Q(key__in=keys)))
        # The portal's own type comes first, since what it holds is an unsent edit.
        candidates = [each for each in self.read_types if each.key not in keys[1:]]
        self.ownership_types = sorted(candidates, key=lambda each: (each.name != PORTAL_TYPE, each.key))

    def fields_for(self, aspect_type: AspectType) -> dict[str, str]:
        mapping = DEFAULT_FIELDS if aspect_type.name == PORTAL_TYPE else self.policy.fields
        return {role: mapping[role] for role in DEFAULT_FIELDS if mapping.get(role)}

    def missing_team_field(self, aspect_type: AspectType, data: Data) -> str:
        """The name of the team's field, if this is an ownership aspect that leaves it empty."""
        team = self.fields_for(aspect_type).get("team", "")
        return team if aspect_type in self.ownership_types and is_blank(value_at(data, team)) else ""

    def ownership_aspects(self, aspects: list[Aspect]) -> list[Aspect]:
        on_entry = {aspect.type.pk: aspect for aspect in aspects if not aspect.path}
        return [on_entry[each.pk] for each in self.ownership_types if each.pk in on_entry]

    def claims_of(self, labels: dict[str, str], aspects: list[Aspect]) -> list[Claim]:
        found: dict[str, list[Claim | None]] = {
            "aspect": [
                claims.aspect_claim(each.type.key, each.data, self.fields_for(each.type), self._departed)
                for each in self.ownership_aspects(aspects)
            ],
            "contacts": [claims.contacts_claim(system_data(aspects, "contacts"), self._departed)],
            "labels": [*claims.label_claims(labels, self.policy.team_labels, self.policy.on_call_labels)],
        }
        made = [claim for rule in self.policy.order for claim in found[rule] if claim]
        # Last, so that whatever people set in the catalog wins.
        if team := contributed_data(aspects, DBT).get("owner"):
            made.append(Claim(rule=DBT, where=DBT, team=team, on_call=""))
        for claim in made:
            if claim["team"] and (name := self._merged.get(claims.team_key(claim["team"]))):
                claim["spelt"], claim["team"] = claim["team"], name
        return made

    @functools.cached_property
    def _merged(self) -> dict[str, str]:
        return dict(Owner.objects.exclude(merged_into=None).values_list("key", "merged_into__name"))

    def addresses_of(self, aspects: list[Aspect]) -> list[str]:
        data = [system_data(aspects, "contacts"), *(each.data for each in self.ownership_aspects(aspects))]
        return sorted(claims.addresses_in(data))
