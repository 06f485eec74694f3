"""What an entry says about its own owners: in an ownership aspect, in its contacts and in its labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data, value_at
from catalog_app.entries.owner_names import (
    ADDRESS,
    Named,
    Spellings,
    distinct,
    is_placeholder,
    owner_in,
    owners_in,
    team_key,
    written,
)

RULES = ("aspect", "contacts", "labels")
RULE_NAMES = {"aspect": "ownership aspect", "contacts": "contacts aspect", "labels": "labels"}
DEFAULT_TYPE_ID = "ownership"
DEFAULT_FIELDS = {name: name for name in ("team", "on_call", "classification", "retention")}
DEFAULT_TEAM_LABELS = ("owner", "team")
DEFAULT_ON_CALL_LABELS = ("on_call", "oncall", "on-call")
_ON_CALL_ROLE = re.compile(r"on.?call|pager", re.I)

Identity = dict[str, str]


class Claim(TypedDict):
    """What one place on an entry, such as an aspect or a label, says of its owner."""

    rule: str
    where: str
    # Teams come before people.
    owners: list[Named]
    on_call: str
    # How the entry spells a team that has been merged into another.
    spelt: NotRequired[str]
    classification: NotRequired[str]
    retention: NotRequired[str]
    # A contact who is not called an owner stands in for one, and contradicts nobody.
    stand_in: NotRequired[bool]
    # The deactivated people whom it names, and its on-call before they were left out.
    left: NotRequired[list[Named]]
    on_call_as_stated: NotRequired[str]
    # On a shard, when its aspect last changed. The newest claim is lent to the shards that have none.
    at: NotRequired[str]
    # The id and the name of the shard that lent this claim.
    lender: NotRequired[int]
    lender_name: NotRequired[str]


def texts_at(data: Data, field: str | None) -> list[str]:
    value = value_at(data, field) if field else None
    texts = (as_text(item).strip() for item in (value if isinstance(value, list) else [value]))
    return list(filter(None, texts))


def owners_at(data: Data, field: str | None) -> list[Named]:
    return distinct(owner for text in texts_at(data, field) for owner in owners_in(text))


def aspect_claim(type_key: str, data: Data, fields: Mapping[str, str]) -> Claim | None:
    owners, on_call = owners_at(data, fields.get("team")), ", ".join(texts_at(data, fields.get("on_call")))
    claim = Claim(rule="aspect", where=type_key, owners=owners, on_call=on_call)
    if classification := texts_at(data, fields.get("classification")):
        claim["classification"] = ", ".join(classification)
    if retention := texts_at(data, fields.get("retention")):
        claim["retention"] = ", ".join(retention)
    return claim if owners or on_call or classification or retention else None


def identity_of(listed: Any) -> Identity:
    given = listed if isinstance(listed, dict) else {}
    return {key: as_text(given.get(key)).strip() for key in ("role", "name", "id")}


def listed_contacts(contacts: Data) -> list[Any]:
    listed = contacts.get("identities")
    return listed if isinstance(listed, list) else []


def identities_in(contacts: Data) -> list[Identity]:
    return [each for each in map(identity_of, listed_contacts(contacts)) if each["name"] or each["id"]]


def is_owner(identity: Identity) -> bool:
    return "owner" in identity["role"].lower()


def is_on_call(identity: Identity) -> bool:
    return bool(_ON_CALL_ROLE.search(identity["role"]))


def named_by(identity: Identity) -> Named:
    """A contact with an address counts as a person, unless the address is marked as a group's."""
    name, said = identity["name"], owner_in(identity["id"])
    if not (said and said["address"]):
        return owner_in(name) or said or Named(name="", address="")
    if identity["id"].startswith("group:"):
        return Named(name=name if name and "@" not in name else said["address"].partition("@")[0], address="")
    return Named(name=name if name and "@" not in name else said["name"], address=said["address"])


def _on_call_of(identities: list[Identity]) -> str:
    return ", ".join(each["id"] or each["name"] for each in identities if is_on_call(each))


def contacts_claim(contacts: Data, departed: Spellings) -> Claim | None:
    listed = [each for each in identities_in(contacts) if named_by(each)["name"]]
    left = [each for each in listed if departed.include(named_by(each))]
    present = [each for each in listed if each not in left]
    called_owners = list(filter(is_owner, present))
    owners = called_owners or [each for each in present if not is_on_call(each)][:1]
    claim = Claim(
        rule="contacts",
        where=(owners[0]["role"] or "contact") if owners else "on-call",
        owners=distinct(map(named_by, owners)),
        on_call=_on_call_of(present),
        stand_in=not called_owners,
    )
    if owners_left := [named_by(each) for each in left if not is_on_call(each)]:
        claim["left"] = owners_left
    if any(map(is_on_call, left)):
        claim["on_call_as_stated"] = _on_call_of(listed)
    return claim if listed else None


def label_claims(
    labels: Mapping[str, str], team_labels: Sequence[str], on_call_labels: Sequence[str]
) -> list[Claim]:
    values = {key.lower(): value.strip() for key, value in labels.items() if not is_placeholder(value)}
    paged = next((key for key in on_call_labels if key in values), None)
    claims = [
        Claim(rule="labels", where=key, owners=owners_in(values[key]), on_call="")
        for key in team_labels
        if key in values
    ]
    if paged and claims:
        claims[0]["on_call"] = values[paged]
    elif paged:
        claims.append(Claim(rule="labels", where=paged, owners=[], on_call=values[paged]))
    return claims


def addresses_in(value: Any) -> set[str]:
    """Every value that may be a person's address, to find the entries that name them."""
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        return set().union(*map(addresses_in, members))
    return set(ADDRESS.findall(value.lower())) if isinstance(value, str) and "@" in value else set()


def winning(claims: Sequence[Claim]) -> Claim | None:
    return next((claim for claim in claims if claim["owners"]), None)


def people_in(owners: Sequence[Named]) -> list[Named]:
    return [owner for owner in owners if owner["address"]]


def stated_owners(claims: Sequence[Claim]) -> list[Named]:
    """The first claim that names an owner decides. If it names only teams, the contacts add their people."""
    winner = winning(claims)
    if winner is None or people_in(winner["owners"]):
        return winner["owners"] if winner else []
    teams = winner["owners"]
    contacts = (claim for claim in claims if claim["rule"] == "contacts" and not claim.get("stand_in"))
    people = (person for claim in contacts for person in people_in(claim["owners"]))
    return [*teams, *(person for person in people if not _is_among(person, teams))]


def bare_name(name: str) -> str:
    return team_key(name).removeprefix("team-").removesuffix("-team")


def _is_among(owner: Named, others: Sequence[Named]) -> bool:
    """Billing, Billing team and billing@example.com are the same owner."""

    def stems(each: Named) -> set[str]:
        return {bare_name(text.partition("@")[0]) for text in (each["name"], each["address"]) if text}

    return any(
        owner["address"] == other["address"]
        if owner["address"] and other["address"]
        else stems(owner) & stems(other)
        for other in others
    )


def speaks_for(claim: Claim, owners: Sequence[Named]) -> bool:
    """Says whether the claim's first owner is one of these."""
    return _is_among(claim["owners"][0], owners)


def on_call_claims(claims: Sequence[Claim], owners: Sequence[Named]) -> list[Claim]:
    """The claims whose on-call may be paged, best first. Another owner's on-call never is."""
    return [
        claim
        for claim in claims
        if claim["on_call"] and (not claim["owners"] or claim.get("stand_in") or speaks_for(claim, owners))
    ]


def dissenting(claims: Sequence[Claim], owners: Sequence[Named]) -> list[Claim]:
    """Returns the claims that name somebody other than these owners."""
    others = [claim for claim in claims if claim["owners"] and not claim.get("stand_in")]
    return [claim for claim in others if owners and not speaks_for(claim, owners)]


def as_readable_text(value: Any) -> str:
    """Works like as_text, but a list of contacts reads as `Owner: Ada <ada@example.com>`."""
    if (
        isinstance(value, list)
        and value
        and all(isinstance(each, dict) and each.keys() <= {"role", "name", "id"} for each in value)
    ):
        people = ((each["role"], written(named_by(each))) for each in map(identity_of, value))
        return ", ".join(f"{role}: {who}" if role else who for role, who in people)
    return as_text(value)
