"""What an entry says about its own owner: in an ownership aspect, in its contacts and in its labels."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data, value_at

RULES = ("aspect", "contacts", "labels")
RULE_NAMES = {"aspect": "ownership aspect", "contacts": "contacts aspect", "labels": "labels"}
DEFAULT_TYPE_ID = "ownership"
DEFAULT_FIELDS = {name: name for name in ("team", "on_call", "classification", "retention")}
DEFAULT_TEAM_LABELS = ("owner", "team")
DEFAULT_ON_CALL_LABELS = ("on_call", "oncall", "on-call")
ADDRESS = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}")
_ON_CALL_ROLE = re.compile(r"on.?call|pager", re.I)


class Claim(TypedDict):
    rule: str
    where: str
    team: str
    on_call: str
    address: NotRequired[str]
    # How the entry spells a team that has been merged into another.
    spelt: NotRequired[str]
    classification: NotRequired[str]
    retention: NotRequired[str]
    # A contact who is not called an owner stands in for one, and contradicts nobody.
    stand_in: NotRequired[bool]


@functools.lru_cache(maxsize=4096)
def team_key(name: str) -> str:
    return ("-".join(re.findall(r"[^\W_]+", name.casefold())) or name)[:200]


def aspect_claim(
    type_key: str, data: Data, fields: Mapping[str, str], departed: Collection[str]
) -> Claim | None:
    def present(role: str) -> list[str]:
        value = value_at(data, fields[role]) if fields.get(role) else None
        texts = [as_text(item).strip() for item in (value if isinstance(value, list) else [value])]
        return [text for text in texts if text and text.lower() not in departed]

    teams, on_call = present("team"), present("on_call")
    claim = Claim(rule="aspect", where=type_key, team=teams[0] if teams else "", on_call=", ".join(on_call))
    if classification := present("classification"):
        claim["classification"] = ", ".join(classification)
    if retention := present("retention"):
        claim["retention"] = ", ".join(retention)
    return claim if teams or on_call or classification or retention else None


def identities_in(contacts: Data) -> list[dict[str, str]]:
    listed = contacts.get("identities")
    people = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    described = [{key: as_text(each.get(key)).strip() for key in ("role", "name", "id")} for each in people]
    return [each for each in described if each["name"] or each["id"]]


def contacts_claim(contacts: Data, departed: Collection[str]) -> Claim | None:
    people = [each for each in identities_in(contacts) if each["id"].lower() not in departed]
    paged = [each for each in people if _ON_CALL_ROLE.search(each["role"])]
    owners = [each for each in people if "owner" in each["role"].lower()]
    owner = next(iter(owners or [each for each in people if each not in paged]), None)
    on_call = ", ".join(each["id"] or each["name"] for each in paged)
    if owner is None:
        return Claim(rule="contacts", where="on-call", team="", on_call=on_call) if on_call else None
    return Claim(
        rule="contacts",
        where=owner["role"] or "contact",
        team=owner["name"] or owner["id"],
        on_call=on_call,
        address=owner["id"],
        stand_in=not owners,
    )


def label_claims(
    labels: Mapping[str, str], team_labels: Sequence[str], on_call_labels: Sequence[str]
) -> list[Claim]:
    values = {key.lower(): value.strip() for key, value in labels.items()}
    paged = next((key for key in on_call_labels if values.get(key)), None)
    claims = [
        Claim(rule="labels", where=key, team=values[key], on_call="")
        for key in team_labels
        if values.get(key)
    ]
    if paged and claims:
        claims[0]["on_call"] = values[paged]
    elif paged:
        claims.append(Claim(rule="labels", where=paged, team="", on_call=values[paged]))
    return claims


def addresses_in(value: Any) -> set[str]:
    """Every value that may be a person's address, to find the entries that a departure touches."""
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        return set().union(*map(addresses_in, members))
    return set(ADDRESS.findall(value.lower())) if isinstance(value, str) and "@" in value else set()


def winning(claims: Sequence[Claim]) -> Claim | None:
    return next((claim for claim in claims if claim["team"]), None)


def speaks_for(claim: Claim, team: str) -> bool:
    """Whether the claim is about this team: billing, Billing team and billing@example.com all are."""
    spellings = (claim["team"], claim["team"].partition("@")[0], claim.get("address", "").partition("@")[0])
    wanted = {bare_name(team), bare_name(team.partition("@")[0])}
    return any(bare_name(spelling) in wanted for spelling in spellings if spelling)


def bare_name(name: str) -> str:
    return team_key(name).removeprefix("team-").removesuffix("-team")


def on_call_claim(claims: Sequence[Claim], team: str) -> Claim | None:
    """Another team's on-call is never the one to page."""
    usable = (
        c for c in claims if c["on_call"] and (not c["team"] or c.get("stand_in") or speaks_for(c, team))
    )
    return next(usable, None)


def dissenting(claims: Sequence[Claim]) -> list[Claim]:
    winner = winning(claims)
    others = [claim for claim in claims if claim["team"] and not claim.get("stand_in")]
    return [claim for claim in others if winner and not speaks_for(claim, winner["team"])]
