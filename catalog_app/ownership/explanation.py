"""Why an entry has the owner that it has."""

import functools
from dataclasses import dataclass

from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import listed_names
from catalog_app.ownership.claims import Claim, dissenting, winning
from catalog_app.ownership.pagers import paging_claim
from catalog_app.ownership.rules import OwnershipRules
from portal.accounts.models import User
from portal.db.compiled import CompiledQuery

_DEEPEST_ANCESTOR = 10


@dataclass(frozen=True)
class Statement:
    entry: Entry
    claim: Claim
    verdict: str  # decides, agrees, disagrees or overridden

    @property
    def place(self) -> str:
        return describe(self.claim)

    @property
    def team(self) -> str:
        return next((each["name"] for each in self.claim["owners"]), "")

    @property
    def names(self) -> str:
        return listed_names(self.claim["owners"])


@dataclass(frozen=True)
class Explanation:
    statements: list[Statement]
    on_call_from: Statement | None
    classification: str
    retention: str

    @property
    def deciding(self) -> Statement | None:
        return next((each for each in self.statements if each.verdict == "decides"), None)

    @property
    def disagreements(self) -> list[Statement]:
        return [each for each in self.statements if each.verdict == "disagrees"]

    @property
    def overridden(self) -> Statement | None:
        return next((each for each in self.statements if each.verdict == "overridden"), None)


def describe(claim: Claim) -> str:
    if claim["rule"] == "labels":
        return f"label “{claim['where']}”"
    if claim["rule"] == "dbt":
        return "dbt owner"
    place = "ownership aspect" if claim["rule"] == "aspect" else f"contacts aspect ({claim['where']})"
    return f"{place}, set on the shard {claim['lender_name']}" if "lender" in claim else place


@functools.cache
def _with_name_key() -> CompiledQuery[Entry]:
    return CompiledQuery(Entry, "own.name_key = %s")


def ancestors_of(entry: Entry, user: User) -> list[Entry]:
    """Returns the entry's visible ancestors, the nearest first."""
    chain = [entry]
    while (key := chain[-1].parent_key) and len(chain) <= _DEEPEST_ANCESTOR:
        parent = next(iter(_with_name_key().rows(key)), None)
        if parent is None or parent in chain or parent.scope_id in user.hidden_scope_ids:
            break
        chain.append(parent)
    return chain[1:]


def explain_owner(entry: Entry, ancestors: list[Entry], rules: OwnershipRules) -> Explanation:
    statements: list[Statement] = []
    decider: Claim | None = None
    for level in [entry, *ancestors]:
        differs = "disagrees" if decider is None else "overridden"
        decider = decider or winning(level.claims)
        differing = dissenting(level.claims, entry.named_owners)
        for claim in level.claims:
            verdict = "decides" if claim is decider else differs if claim in differing else "agrees"
            statements.append(Statement(level, claim, verdict))
    claims = [each.claim for each in statements]
    paged = paging_claim(entry, [claim for claim in claims if claim["on_call"] == entry.on_call], rules)
    return Explanation(
        statements=statements,
        on_call_from=next((each for each in statements if each.claim is paged), None),
        classification=next((claim["classification"] for claim in claims if "classification" in claim), ""),
        retention=next((claim["retention"] for claim in claims if "retention" in claim), ""),
    )
