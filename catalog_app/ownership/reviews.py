"""The review: owners confirm that their tables are theirs, and each confirmation lasts a quarter."""

import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.ownership.models import Confirmation, Owner, owns_any
from catalog_app.ownership.permissions import acting_owner_ids, check_speaks_for
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.db.rows import copy_rows, in_batches, reserve_ids, update_rows

# Owners are asked this long before a confirmation expires, so that it need never lapse.
_NOTICE = timedelta(days=14)


def confirmation_of(entry: Entry) -> Confirmation | None:
    """The last confirmation, if it was about one of those who own the entry now."""
    return (
        entry.confirmation if entry.confirmation and entry.confirmation.team_id in entry.owner_ids else None
    )


def is_confirmed(entry: Entry) -> bool:
    confirmation = confirmation_of(entry)
    return confirmation is not None and confirmation.expires_at > timezone.now()


def _expired_before() -> datetime:
    return timezone.now() - timedelta(days=settings.PORTAL_REVIEW_DAYS)


def confirmed_since(moment: datetime | None = None) -> Q:
    return Q(owner_ids__contains=[F("confirmation__team")], confirmation__at__gt=moment or _expired_before())


def reviewed_entries(user: User) -> EntryQuerySet:
    return Entry.objects.visible_to(user).assets().live().filter(is_older_shard=False)


def is_due() -> Q:
    notice = min(_NOTICE, timedelta(days=settings.PORTAL_REVIEW_DAYS) / 4)
    return Q(confirmation=None) | ~confirmed_since(_expired_before() + notice)


def due_entries(user: User) -> EntryQuerySet:
    return reviewed_entries(user).exclude(team=None).filter(is_due())


def owners_to_review(user: User) -> QuerySet[Owner]:
    """Returns the person and their teams.

    For a steward, also the teams that are set up and have nobody to ask.
    """
    asked = Q(pk__in=acting_owner_ids(user))
    if user.is_steward:
        asked |= Q(
            ~Exists(User.objects.filter(teams=OuterRef("pk"), is_active=True)), is_curated=True, address=""
        )
    return Owner.objects.filter(asked, merged_into=None).filter(owns_any(due_entries(user)))


@transaction.atomic
def confirm(team: Owner, entry_ids: Iterable[int], *, actor: User) -> int:
    """Confirms those of the entries that this team or person still owns, and returns how many that is."""
    check_speaks_for(actor, team)
    lock_catalog()
    batch, count, as_member = uuid.uuid4(), 0, team.pk in acting_owner_ids(actor)
    owned = Entry.objects.visible_to(actor).live().owned_by([team.pk])
    for ids in in_batches(entry_ids, 2000):
        entries = list(
            owned.filter(pk__any=ids).only("on_call", "kind", "project", "dataset", "table_id", "fqn", "name")
        )
        for entry, pk in zip(entries, reserve_ids(Confirmation, len(entries)), strict=True):
            entry.confirmation_id = pk
        same = {"team_id": team.pk, "team_name": team.name, "by_name": actor.username, "as_member": as_member}
        copy_rows(
            [
                Confirmation(pk=each.confirmation_id, entry_id=each.pk, on_call=each.on_call, **same)
                for each in entries
            ]
        )
        update_rows(entries, ["confirmation"])
        copy_rows(
            [
                log.draft(
                    "owner.confirmed", each, each.label, actor, context={"team": team.name}, batch=batch
                )
                for each in entries
            ]
        )
        count += len(entries)
    return count
