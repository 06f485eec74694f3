"""Why an entry has the owner that it has."""

from dataclasses import dataclass

from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import Claim, dissenting, on_call_claim, winning
from portal.accounts.models import User

_DEEPEST_ANCESTOR = 10


@dataclass(frozen=True)
class Statement:
    entry: Entry
    claim: Claim
    verdict: str  # decides, agrees, disagrees or overridden

    @property
    def place(self) -> str:
        return describe(self.claim)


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
    return "ownership aspect" if claim["rule"] == "aspect" else f"contacts aspect ({claim['where']})"


def ancestors_of(entry: Entry, user: User) -> list[Entry]:
    """Nearest first."""
    chain = [entry]
    while (key := chain[-1].parent_key) and len(chain) <= _DEEPEST_ANCESTOR:
        parent = Entry.objects.visible_to(user).filter(name_key=key).first()
        if parent is None or parent in chain:
            break
        chain.append(parent)
    return chain[1:]


def explain_owner(entry: Entry, ancestors: list[Entry]) -> Explanation:
    statements: list[Statement] = []
    decider: Claim | None = None
    for level in [entry, *ancestors]:
        deciding_level = decider is None
        decider = decider or winning(level.claims)
        # Against the decider, so that a dataset's claims are measured by the table's.
        differing = dissenting([decider, *level.claims]) if decider else []
        for claim in level.claims:
            differs = "disagrees" if deciding_level else "overridden"
            verdict = "decides" if claim is decider else differs if claim in differing else "agrees"
            statements.append(Statement(level, claim, verdict))
    claims = [each.claim for each in statements]
    paged = on_call_claim(claims, decider["team"] if decider else "") if entry.on_call else None
    return Explanation(
        statements=statements,
        on_call_from=next((each for each in statements if each.claim is paged), None),
        classification=next((claim["classification"] for claim in claims if "classification" in claim), ""),
        retention=next((claim["retention"] for claim in claims if "retention" in claim), ""),
    )
