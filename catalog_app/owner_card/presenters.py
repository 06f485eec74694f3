"""What the owner card on an entry's page shows."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from catalog_app.aspects.contributed import QUERY_HISTORY, contributed_data
from catalog_app.aspects.current import Aspect, system_data
from catalog_app.edits.presenters import review_of
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import key_of_owner
from catalog_app.ownership.claims import identities_in, is_owner, named_by
from catalog_app.ownership.contacts import linked
from catalog_app.ownership.explanation import ancestors_of, explain_owner
from catalog_app.ownership.models import Owner
from catalog_app.ownership.pagers import dropped_pager
from catalog_app.ownership.permissions import maintains
from catalog_app.ownership.reviews import confirmation_of, is_confirmed
from catalog_app.ownership.rules import CONTACTS, OwnershipRules
from catalog_app.ownership.selectors import shown_owners
from portal.accounts.models import User
from portal.outbox.models import OutboxItem

_SENT_IS_NEWS_FOR = timedelta(minutes=10)


def _recent_writers(aspects: list[Aspect], user: User) -> list[dict[str, Any]]:
    """Each with the team that it points to, if any does."""
    writers = contributed_data(aspects, QUERY_HISTORY).get("writers", [])
    named = {each["team"] for each in writers if "team" in each}
    visible = set(Owner.objects.visible_to(user).filter(name__in=named).values_list("name", flat=True))
    return [each if each.get("team") in visible else each | {"team": ""} for each in writers]


def _other_contacts(entry: Entry, aspects: list[Aspect], rules: OwnershipRules) -> list[dict[str, Any]]:
    """The contacts that the card does not show as owners already."""
    keys = set(map(key_of_owner, entry.named_owners))
    return [
        each | linked(each["id"]) | {"left": rules.departed.include(named_by(each))}
        for each in identities_in(system_data(aspects, "contacts"))
        if not (is_owner(each) and named_by(each)["address"] in keys)
    ]


def _was_just_sent(entry: Entry, rules: OwnershipRules) -> bool:
    # This counts the edits that have arrived, and most entries have none.
    if not entry.write_count:
        return False
    recent = {"item__state": OutboxItem.State.SENT, "item__closed_at__gt": timezone.now() - _SENT_IS_NEWS_FOR}
    return entry.edits.filter(type__in=rules.read_types, **recent).exists()


def owner_card_context(entry: Entry, user: User, aspects: list[Aspect]) -> dict[str, Any]:
    rules, ancestors = OwnershipRules(), ancestors_of(entry, user)
    stating = [*rules.ownership_aspects(aspects), *(each for each in aspects if each.type.name == CONTACTS)]
    unsent = [edit for aspect in stating for edit in aspect.edits]
    for edit in unsent:
        edit.entry = entry
    return {
        "entry": entry,
        "may_edit": maintains(user, entry) and not entry.deleted_at,
        "owners": shown_owners([entry])[entry.pk],
        "confirmation": confirmation_of(entry),
        "is_confirmed": is_confirmed(entry),
        "suggestions": []
        if entry.team_id
        else list(entry.suggestions.filter(state="open").select_related("author")),
        "writers": [] if entry.team_id else _recent_writers(aspects, user),
        "ancestors": ancestors[::-1],
        "why": explain_owner(entry, ancestors, rules),
        "on_call": [linked(part.strip()) for part in entry.on_call.split(", ") if part.strip()],
        "dropped_pager": dropped_pager(entry, rules),
        "has_contacts": bool(system_data(aspects, "contacts")),
        "contacts": _other_contacts(entry, aspects, rules),
        "owner_reviews": [review_of(edit) for edit in unsent],
        "is_sending": any(edit.item.state == OutboxItem.State.SENDING for edit in unsent),
        "just_sent": not unsent and _was_just_sent(entry, rules),
    }
