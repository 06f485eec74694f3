"""A policy, ready to be applied to entries."""

import functools
from dataclasses import replace

from django.db.models import Q

from catalog_app.aspects.contributed import DBT, contributed_data
from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.merge import Data, applied, is_blank, same, value_at
from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry
from catalog_app.entries.names import CONTRIBUTED_PROJECT, TypeName, system_type
from catalog_app.entries.owner_names import (
    Named,
    Spellings,
    distinct,
    is_placeholder,
    key_of_owner,
    sounds_like_a_team,
    team_key,
    written,
)
from catalog_app.ownership import claims
from catalog_app.ownership.claims import DEFAULT_FIELDS, DEFAULT_TYPE_ID, Claim
from catalog_app.ownership.models import Owner, OwnershipPolicy
from portal.people.services import departed_names

# Holds owners until Dataplex has a type for them. No Google project can have this id.
PORTAL_TYPE = TypeName("_portal", "global", DEFAULT_TYPE_ID)
CONTACTS = system_type("contacts")


def departed_people() -> Spellings:
    """All that deactivated people go by, except the names of teams that somebody has set up."""
    departed = Spellings.of(departed_names())
    if not departed:
        return departed
    set_up = Q(is_curated=True) | Q(merged_into__isnull=False)
    teams = Owner.objects.teams().filter(set_up, key__in=departed.keys).values_list("key", flat=True)
    return replace(departed, keys=departed.keys - set(teams))


class OwnershipRules:
    def __init__(self, policy: OwnershipPolicy | None = None) -> None:
        self.policy = policy or OwnershipPolicy.current()
        chosen = (
            Q(pk=self.policy.aspect_type_id) if self.policy.aspect_type_id else Q(type_id=DEFAULT_TYPE_ID)
        )
        keys = [str(PORTAL_TYPE), str(CONTACTS), f"{CONTRIBUTED_PROJECT}.global.{DBT}"]
        self.read_types = list(AspectType.objects.filter((chosen & Q(holds_data=False)) | Q(key__in=keys)))
        # The portal's own type comes first, since what it holds is an unsent edit.
        candidates = [each for each in self.read_types if each.key not in keys[1:]]
        self.ownership_types = sorted(candidates, key=lambda each: (each.name != PORTAL_TYPE, each.key))
        self._ownership_keys = {str(PORTAL_TYPE), *(each.key for each in candidates)}

    @functools.cached_property
    def departed(self) -> Spellings:
        return departed_people()

    def fields_for(self, aspect_type: AspectType) -> dict[str, str]:
        mapping = DEFAULT_FIELDS if aspect_type.name == PORTAL_TYPE else self.policy.fields
        return {role: mapping[role] for role in DEFAULT_FIELDS if mapping.get(role)}

    def is_ownership(self, aspect_type: AspectType, path: str = "") -> bool:
        return not path and (aspect_type.key in self._ownership_keys)

    def paired_fields(self, aspect_type: AspectType, path: str = "") -> tuple[str, str] | None:
        """The fields for the team and for whom to page, if this is an ownership aspect that has both."""
        fields = self.fields_for(aspect_type) if self.is_ownership(aspect_type, path) else {}
        return (fields["team"], fields["on_call"]) if "on_call" in fields else None

    def missing_team_field(self, aspect_type: AspectType, data: Data) -> str:
        """The name of the team's field, if this is an ownership aspect that leaves it empty."""
        team = self.fields_for(aspect_type).get("team", "")
        return team if aspect_type in self.ownership_types and is_blank(value_at(data, team)) else ""

    def ownership_aspects(self, aspects: list[Aspect]) -> list[Aspect]:
        found = (each for each in aspects if self.is_ownership(each.type, each.path))
        return sorted(found, key=lambda each: (each.type.name != PORTAL_TYPE, each.type.key))

    def claims_of(self, entry: Entry, aspects: list[Aspect]) -> list[Claim]:
        """Returns what the entry itself says, in the policy's order."""
        stated = [
            (each, claims.aspect_claim(each.type.key, self._paired(each), self.fields_for(each.type)))
            for each in self.ownership_aspects(aspects)
        ]
        stated += [
            (each, claims.contacts_claim(each.data, self.departed))
            for each in aspects
            if each.type.name == CONTACTS and not each.path
        ]
        made = claims.label_claims(entry.labels, self.policy.team_labels, self.policy.on_call_labels)
        for aspect, claim in stated:
            if claim:
                made.append(claim)
                if entry.family:
                    claim["at"] = _changed_at(aspect)
        if owners := claims.owners_at(contributed_data(aspects, DBT), "owner"):
            made.append(Claim(rule=DBT, where=DBT, owners=owners, on_call=""))
        return [self._tidied(claim) for claim in self.in_order(made)]

    def in_order(self, made: list[Claim]) -> list[Claim]:
        """dbt comes last, so that whatever people set in the catalog wins."""
        return [claim for rule in (*self.policy.order, DBT) for claim in made if claim["rule"] == rule]

    def _paired(self, aspect: Aspect) -> Data:
        """Returns the aspect's data.

        While edits wait, a sync must not give their team another team's on-call.
        """
        pair = self.paired_fields(aspect.type) if aspect.edits else None
        if pair is None:
            return aspect.data
        team_field, pager_field = pair
        team, pager = (value_at(aspect.remote_data, field) for field in pair)
        for edit in aspect.edits:
            our_team, our_pager = (value_at(applied(edit.base, edit.changes), field) for field in pair)
            if team_field in edit.changes and not same(team, our_team):
                team, pager = our_team, our_pager
            elif pager_field in edit.changes and same(team, our_team):
                pager = our_pager
        return applied(aspect.data, {pager_field: pager})

    def _tidied(self, claim: Claim) -> Claim:
        """Returns the claim without deactivated people, and with each team under its own name."""
        said, on_call = claim["owners"], self.departed.replaced_in(claim["on_call"], "")
        if left := list(filter(self.departed.include, said)):
            claim["left"] = left
        if on_call != claim["on_call"]:
            claim["on_call_as_stated"] = claim["on_call"]
        present = [each for each in said if not self.departed.include(each)]
        claim["owners"] = distinct(
            each for each in map(self.canonical, present) if not self.departed.include(each)
        )
        claim["on_call"] = "" if is_placeholder(on_call) else on_call
        if present and key_of_owner(present[0]) in self._merged:
            claim["spelt"] = present[0]["name"]
        return claim

    def canonical(self, owner: Named) -> Named:
        """Whom a name stands for. An address with a team's name, as in `Billing <b@x>`, is that team."""
        if merged := self._merged.get(key_of_owner(owner)):
            return merged
        name, key = owner["name"], team_key(owner["name"])
        has_both = owner["address"] and "@" not in name
        if has_both and (sounds_like_a_team(name) or key in self._set_up or key in self._merged):
            return self.canonical(Named(name=name, address=""))
        return owner

    def canonical_key(self, key: str) -> str:
        return key_of_owner(self._merged[key]) if key in self._merged else key

    @functools.cached_property
    def _merged(self) -> dict[str, Named]:
        aliases = Owner.objects.exclude(merged_into=None)
        rows = aliases.values_list("key", "merged_into__name", "merged_into__address")
        return {key: Named(name=name, address=address) for key, name, address in rows}

    @functools.cached_property
    def _set_up(self) -> set[str]:
        return set(Owner.objects.teams().filter(is_curated=True).values_list("key", flat=True))

    def names_departed(self, aspect: Aspect) -> list[str]:
        """Returns the aspect's owners, on-calls and contacts that name a deactivated person."""
        if aspect.type.name == CONTACTS:
            named = map(claims.named_by, claims.identities_in(aspect.data))
            return [written(each) for each in named if self.departed.include(each)]
        fields = self.fields_for(aspect.type) if self.is_ownership(aspect.type, aspect.path) else {}
        said = (
            text for role in ("team", "on_call") for text in claims.texts_at(aspect.data, fields.get(role))
        )
        return list(filter(self.departed.occur_in, said))

    def without_departed_pagers(self, aspect: Aspect) -> Data:
        """Returns the aspect's data, with no deactivated person where it says whom to page."""
        if not self.departed:
            return aspect.data
        if aspect.type.name == CONTACTS:
            listed = claims.listed_contacts(aspect.data)
            kept = [each for each in listed if not self._is_departed_pager(claims.identity_of(each))]
            return aspect.data if kept == listed else aspect.data | {"identities": kept}
        if not (pair := self.paired_fields(aspect.type, aspect.path)):
            return aspect.data
        said = claims.texts_at(aspect.data, field := pair[1])
        kept = list(filter(None, (self.departed.replaced_in(each, "") for each in said)))
        value = kept if isinstance(value_at(aspect.data, field), list) else "".join(kept)
        return aspect.data if kept == said else applied(aspect.data, {field: value or None})

    def _is_departed_pager(self, identity: claims.Identity) -> bool:
        return claims.is_on_call(identity) and self.departed.include(claims.named_by(identity))

    def addresses_of(self, aspects: list[Aspect]) -> list[str]:
        data = [system_data(aspects, "contacts"), *(each.data for each in self.ownership_aspects(aspects))]
        return sorted(claims.addresses_in(data))


def _changed_at(aspect: Aspect) -> str:
    times = [edit.item.created_at for edit in aspect.edits]
    if aspect.remote and aspect.remote.changed_at:
        times.append(aspect.remote.changed_at)
    return f"{max(times).timestamp():018.6f}" if times else ""
