"""Changes who is listed in a contacts aspect."""

import re
from typing import Any

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data
from catalog_app.entries.owner_names import ADDRESS, Named, Spellings, distinct, key_of_owner, owners_in
from catalog_app.ownership.claims import (
    identity_of,
    is_on_call,
    is_owner,
    listed_contacts,
    named_by,
)
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.ownership.selectors import person_called
from portal.errors import InvalidFields

_MOST_PEOPLE = 50
_LONGEST_LIST = 10_000


def people_named(given: Any, rules: OwnershipRules) -> list[Named]:
    """Reads a list of addresses and user names, as a person types it or a program sends it."""
    text = as_text(given)
    if len(text) > _LONGEST_LIST or "\x00" in text:
        raise InvalidFields({"people": f"Give at most {_LONGEST_LIST:,} characters, and no NUL."})
    said = (
        owners_in(text)
        if "@" in text
        else [each for part in re.split("[,;\n]", text) for each in owners_in(part)]
    )
    if len(said) > _MOST_PEOPLE:
        raise InvalidFields({"people": f"Give at most {_MOST_PEOPLE} people."})
    people = []
    for each in said:
        person = each if each["address"] else person_called(each["name"])
        if person is None:
            raise InvalidFields({"people": f"{each['name'][:200]} is no address, and no user who has one."})
        if rules.departed.include(person):
            raise InvalidFields({"people": f"{person['name']} is deactivated."})
        people.append(person)
    return distinct(people)


def _identity(role: str, owner: Named) -> Data:
    return {
        key: value
        for key, value in {"role": role, "name": owner["name"], "id": owner["address"]}.items()
        if value
    }


def contacts_with_people(contacts: Data, people: list[Named]) -> Data:
    """Returns the changes that make exactly these people owners. Teams and contacts in other roles stay."""
    missing, identities = {each["address"]: each for each in people}, []
    for listed in listed_contacts(contacts):
        identity = identity_of(listed)
        address = named_by(identity)["address"] if is_owner(identity) else ""
        if not address or address in missing:
            missing.pop(address, None)
            identities.append(listed)
    return {"identities": [*identities, *(_identity("Owner", each) for each in missing.values())] or None}


def contacts_without(contacts: Data, leaver: Spellings, successor: Named, pager: str) -> Data:
    """Returns the changes that put the successor in each of the leaver's roles.

    `pager` is for an on-call role.
    """
    listed = [(each, identity_of(each)) for each in listed_contacts(contacts)]
    held = {(identity["role"].lower(), key_of_owner(named_by(identity))) for _, identity in listed}
    identities = []
    for each, identity in listed:
        role = identity["role"]
        if not leaver.include(named_by(identity)):
            identities.append(each)
        elif (place := (role.lower(), key_of_owner(successor))) not in held:
            held.add(place)
            pages_a_team = is_on_call(identity) and not successor["address"]
            identities.append(_identity(role, Named(name=pager, address="") if pages_a_team else successor))
    return {"identities": identities or None}


def linked(text: str) -> dict[str, str]:
    link = f"mailto:{text}" if ADDRESS.fullmatch(text) else text if _WEB_ADDRESS.fullmatch(text) else ""
    return {"text": text, "link": link}


_WEB_ADDRESS = re.compile(r"https?://\S+")
