"""Puts a successor wherever an entry names somebody who leaves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catalog_app.aspects.merge import Data, applied, value_at
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, Spellings, distinct, owners_in, written
from catalog_app.ownership.claims import Claim, speaks_for
from catalog_app.ownership.shards import own_claims

_WRITABLE = ("aspect", "contacts")


class Leaver(NamedTuple):
    """A person, or a team that shares an entry with others. A row of a bulk change stores this."""

    # Empty for a team, and for a user who has none.
    address: str
    names: Sequence[str] = ()
    successor: str = ""
    # What stands for the successor where the leaver was to be paged.
    pager: str = ""
    # The keys of teams that are called like the leaver.
    spared: Sequence[str] = ()
    # Whether an entry that only inherits from the leaver is to name the successor itself.
    pins: bool = False

    @property
    def spellings(self) -> Spellings:
        spellings = Spellings.of([self.address, *self.names])
        return replace(spellings, keys=spellings.keys - set(self.spared))

    @property
    def heir(self) -> Named:
        return owners_in(self.successor)[0]

    def is_named_by(self, entry: Entry) -> bool:
        spellings = self.spellings
        return not spellings.addresses.isdisjoint(entry.contact_addresses) or any(
            any(map(spellings.include, _all_owners(claim))) or spellings.occur_in(_whole_on_call(claim))
            for claim in own_claims(entry)
        )

    def replaced_in_aspect(self, data: Data, fields: dict[str, str]) -> Data:
        """Returns an ownership aspect's data without the leaver.

        Outside team and on-call, only addresses count.
        """
        spellings, team = self.spellings, value_at(data, fields["team"])
        changes = {fields["team"]: _replaced(team, spellings, self.successor)}
        # One text cannot name two teams, so there the team that stays is enough.
        if isinstance(team, str) and "@" not in changes[fields["team"]]:
            changes[fields["team"]] = spellings.replaced_in(team, "") or changes[fields["team"]]
        if "on_call" in fields:
            paged = value_at(data, fields["on_call"])
            changes[fields["on_call"]] = _replaced(paged, spellings, self.pager or self.successor)
        return applied(_replaced(data, Spellings(spellings.addresses), self.successor), changes)

    def overrides(self, entry: Entry) -> dict[str, Any]:
        """The team and on-call to set, where the leaver has them through a place that cannot be written."""
        spellings, values = self.spellings, dict[str, Any]()
        deciding = next((claim for claim in entry.claims if _all_owners(claim)), None)
        owners = _all_owners(deciding) if deciding else entry.named_owners
        if any(map(spellings.include, owners)) and self._needs_override(deciding):
            staying = [self.heir if spellings.include(each) else each for each in owners]
            left = deciding.get("left", []) if deciding else []
            values["team"] = [written(each) for each in distinct(staying) if each not in left]
        usable = (
            claim
            for claim in entry.claims
            if _whole_on_call(claim)
            and (claim is deciding or not claim["owners"] or speaks_for(claim, owners))
        )
        paging = next(usable, None)
        on_call = _whole_on_call(paging) if paging else entry.on_call
        if on_call and self._needs_override(paging) and (values or spellings.occur_in(on_call)):
            values["on_call"] = spellings.replaced_in(on_call, self.pager or self.successor)
        return values

    def _needs_override(self, claim: Claim | None) -> bool:
        return self.pins if claim is None or "lender" in claim else claim["rule"] not in _WRITABLE


def _all_owners(claim: Claim) -> list[Named]:
    return [*claim["owners"], *claim.get("left", [])]


def _whole_on_call(claim: Claim) -> str:
    return claim.get("on_call_as_stated", claim["on_call"])


def _replaced(value: Any, leaver: Spellings, successor: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(member, leaver, successor) for key, member in value.items()}
    if isinstance(value, list):
        items = [_replaced(item, leaver, successor) for item in value]
        return value if items == value else [item for at, item in enumerate(items) if item not in items[:at]]
    return leaver.replaced_in(value, successor) if isinstance(value, str) else value
