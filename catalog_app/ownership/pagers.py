"""The rule for whom to page: when the team changes, its on-call goes, unless a person keeps it on purpose.

The on-call in an ownership aspect is cleared in the same edit. One that is stated elsewhere, as in a label,
cannot always be cleared, so the entry remembers in `former_pagers` whose it was.
"""

from collections.abc import Sequence

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.fields import as_text, fields_of, fitted
from catalog_app.aspects.merge import Data, applied, compare_changes, same, value_at
from catalog_app.aspects.models import AspectEdit
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, key_of_owner
from catalog_app.ownership.claims import Claim, on_call_claims, owners_at
from catalog_app.ownership.models import Owner
from catalog_app.ownership.rules import OwnershipRules


def is_former_pager(
    entry: Entry, on_call: str, rules: OwnershipRules, owners: Sequence[Named] | None = None
) -> bool:
    """Says whether this on-call went with a team that is not among the owners, by default the entry's."""
    whose = entry.former_pagers.get(on_call)
    if whose is None:
        return False
    return rules.canonical_key(whose) not in map(
        key_of_owner, entry.named_owners if owners is None else owners
    )


def paging_claim(entry: Entry, claims: Sequence[Claim], rules: OwnershipRules) -> Claim | None:
    """The claim that says whom to page. An on-call beside its team in an ownership aspect always counts."""
    for claim in on_call_claims(claims, entry.named_owners):
        is_beside_team = claim["rule"] == "aspect" and claim["owners"]
        if is_beside_team or not is_former_pager(entry, claim["on_call"], rules):
            return claim
    return None


def dropped_pager(entry: Entry, rules: OwnershipRules) -> str:
    """Returns an on-call that the entry still states, and that went with its former team."""
    if entry.on_call or not entry.former_pagers:
        return ""
    stated = (claim["on_call"] for claim in on_call_claims(entry.claims, entry.named_owners))
    return next((text for text in stated if is_former_pager(entry, text, rules)), "")


def without_former_pager(entry: Entry, aspect: Aspect, changes: Data, rules: OwnershipRules) -> Data:
    """Amends the changes to an aspect, so that they give no team the on-call of the one before it."""
    if (pair := rules.paired_fields(aspect.type, aspect.path)) is None:
        return changes
    (team_field, pager_field), before = pair, aspect.data
    after = applied(before, changes)
    old_pager, pager = (as_text(value_at(data, pager_field)) for data in (before, after))
    owners = entry.named_owners
    if not same(value_at(before, team_field), value_at(after, team_field)):
        owners = [rules.canonical(each) for each in owners_at(after, team_field)]
    moves = bool(entry.owners) and key_of_owner(entry.named_owners[0]) not in map(key_of_owner, owners)
    # A file that is applied a second time still has the on-call that went the first time.
    comes_back = pager != old_pager and is_former_pager(entry, pager, rules, owners)
    if pager and moves and (comes_back or pager in (old_pager, entry.on_call)):
        return changes | {pager_field: _required_pager(aspect, pager_field, owners)}
    return changes | {pager_field: value_at(before, pager_field)} if comes_back else changes


def _required_pager(aspect: Aspect, pager_field: str, owners: Sequence[Named]) -> object:
    """The new team's own on-call, where the aspect's type does not let the field stay empty."""
    field = fields_of(aspect.type.template).get(pager_field)
    if not (field and field.required and owners):
        return None
    team = Owner.objects.filter(key=key_of_owner(owners[0])).first()
    try:
        return fitted(field, team.on_call if team else "")
    except ValueError:
        return None


def disputed_in(edit: AspectEdit, theirs: Data) -> list[str]:
    """Returns the edit's fields that conflict with Dataplex. A team and its on-call settle together."""
    tried = edit.item.payload.get("tried", {})
    disputed = compare_changes(edit.base, edit.changes, theirs, tried).disputed
    pair = None if edit.type.is_system else OwnershipRules().paired_fields(edit.type, edit.path)
    if pair is None:
        return disputed
    ours = applied(edit.base, edit.changes)
    # What an earlier try left in Dataplex is not their change.
    own = [
        field for field in pair if any(same(value_at(theirs, field), each) for each in tried.get(field, []))
    ]
    if own and all(
        field in own or same(value_at(theirs, field), value_at(edit.base, field)) for field in pair
    ):
        return disputed
    we_changed, they_changed, (teams_differ, pagers_differ) = (
        [not same(value_at(one, field), value_at(other, field)) for field in pair]
        for one, other in ((edit.base, ours), (edit.base, theirs), (ours, theirs))
    )
    # Where the sides now have different teams, neither's on-call may be merged into the other's.
    if teams_differ and any(we_changed) and any(they_changed) and (we_changed[0] or pagers_differ):
        return sorted({*disputed, *(pair if pagers_differ else pair[:1])})
    return disputed
