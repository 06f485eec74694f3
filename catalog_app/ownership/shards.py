"""The shards of one table share its owners. A shard without an aspect borrows the one that changed last."""

from collections import defaultdict

from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import Claim
from catalog_app.ownership.rules import OwnershipRules


def own_claims(entry: Entry) -> list[Claim]:
    return [claim for claim in entry.claims if "lender" not in claim]


def borrowed_claim(entry: Entry, rule: str) -> Claim | None:
    return next((claim for claim in entry.claims if claim["rule"] == rule and "lender" in claim), None)


def share_claims(shards: list[Entry], rules: OwnershipRules) -> None:
    """Sets the borrowed claims of whole families. A shard that has expired goes on lending its own."""
    families = defaultdict(list)
    for shard in shards:
        families[shard.family].append(shard)
    for family in families.values():
        stated = [(claim, shard) for shard in family for claim in own_claims(shard) if "at" in claim]
        stated.sort(key=lambda each: (each[0]["at"], each[1].short_name[-8:]))
        lent: dict[str, Claim] = {
            claim["rule"]: {**claim, "lender": shard.pk, "lender_name": shard.short_name}
            for claim, shard in stated
        }
        for shard in family:
            own = own_claims(shard)
            lacking = lent.keys() - {claim["rule"] for claim in own}
            shard.claims = rules.in_order([*own, *(lent[rule] for rule in lacking)])


def shards_stating(entry: Entry, rule: str) -> list[Entry]:
    """The entry's other shards that have such an aspect of their own, expired ones included."""
    if not entry.family:
        return []
    others = Entry.objects.filter(family=entry.family, claims__contains=[{"rule": rule}]).exclude(pk=entry.pk)
    return [shard for shard in others.order_by("id") if not borrowed_claim(shard, rule)]
