"""The answer to "who owns this?"."""

from dataclasses import dataclass

from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import winning
from catalog_app.ownership.explanation import describe
from catalog_app.ownership.models import Confirmation
from catalog_app.ownership.reviews import confirmation_of, is_confirmed
from catalog_app.ownership.selectors import ShownOwner, shown_owners
from portal.accounts.models import User


@dataclass(frozen=True)
class Answer:
    entry: Entry
    owners: list[ShownOwner]
    origin: str
    confirmation: Confirmation | None
    is_confirmed: bool


def answers_for(user: User, entry_ids: list[int]) -> list[Answer]:
    entries = (
        Entry.objects.visible_to(user)
        .select_related("team", "inherited_from", "confirmation")
        .in_bulk(entry_ids)
    )
    owners = shown_owners(entries.values())
    return [
        Answer(each, owners[each.pk], origin_of(each), confirmation_of(each), is_confirmed(each))
        for each in filter(None, map(entries.get, entry_ids))
    ]


def origin_of(entry: Entry) -> str:
    decider = entry.inherited_from or entry
    claim = winning(decider.claims)
    if claim is None:
        return ""
    if "lender" in claim:
        return f"the {describe(claim)}"
    return f"the {describe(claim)} of " + (
        f"this {entry.kind}" if decider is entry else f"the {decider.kind} {decider.display_name}"
    )
