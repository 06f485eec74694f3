"""What an auditor asks for: the standing of every entry now, and every decision that a review made."""

import heapq
from collections.abc import Iterator
from datetime import date
from operator import itemgetter
from typing import Any

from django.db.models import Q
from django.http import StreamingHttpResponse
from django.utils import timezone

from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.entries.models import Entry
from catalog_app.ownership.answer import origin_of
from catalog_app.ownership.models import Confirmation
from catalog_app.ownership.reviews import confirmation_of, is_confirmed, reviewed_entries
from portal.accounts.models import User
from portal.sheets.writing import csv_download

_STANDING = [
    "table",
    "kind",
    "team",
    "on_call",
    "stated_in",
    "review",
    "confirmed_by",
    "confirmed_as",
    "confirmed_at",
    "expires_at",
]
_DECISIONS = ["at", "table", "decision", "team", "new_team", "by", "as", "expires_at"]


def standing_as_csv(user: User) -> StreamingHttpResponse:
    return csv_download(f"ownership-{timezone.now():%Y-%m-%d}.csv", _STANDING, _standing(user))


def _capacity(confirmation: Confirmation) -> str:
    return "member" if confirmation.as_member else "steward"


def _standing(user: User) -> Iterator[list[Any]]:
    entries = reviewed_entries(user).select_related("team", "inherited_from", "confirmation")
    for entry in entries.order_by("id").iterator(1000):
        last = confirmation_of(entry)
        review = (
            "confirmed"
            if is_confirmed(entry)
            else "expired"
            if last
            else "never confirmed"
            if entry.team
            else "no owner"
        )
        signed = [last.by_name, _capacity(last), last.at, last.expires_at] if last else [None] * 4
        yield [
            entry.unique_label,
            entry.kind,
            entry.team and entry.team.name,
            entry.on_call,
            origin_of(entry),
            review,
            *signed,
        ]


def decisions_as_csv(user: User, first_day: date | None, last_day: date | None) -> StreamingHttpResponse:
    def within(field: str) -> Q:
        return Q(
            **{f"{field}__date__{side}": day for side, day in (("gte", first_day), ("lte", last_day)) if day}
        )

    visible = Q(entry__in=Entry.objects.visible_to(user))
    confirmations = (
        Confirmation.objects.filter(visible, within("at")).select_related("entry").order_by("at", "id")
    )
    moves = BulkRow.objects.filter(
        visible,
        within("change__applied_at"),
        change__origin=BulkChange.Origin.REVIEW,
        state__in=[BulkRow.State.APPLIED, BulkRow.State.UNDONE, BulkRow.State.NOT_UNDONE],
    )
    confirmed = (
        [
            each.at,
            each.entry.unique_label,
            "confirmed",
            each.team_name,
            None,
            each.by_name,
            _capacity(each),
            each.expires_at,
        ]
        for each in confirmations.iterator(1000)
    )
    reassigned = (
        [
            *(
                each.change.applied_at,
                each.name,
                "reassigned" + ", then undone" * (each.state == BulkRow.State.UNDONE),
            ),
            *(each.team_before, each.wanted["owner"]["team"], each.change.author_name, None, None),
        ]
        for each in moves.select_related("change__author").order_by("change__applied_at", "id").iterator(1000)
    )
    rows = heapq.merge(confirmed, reassigned, key=itemgetter(0))
    return csv_download(f"ownership-decisions-{timezone.now():%Y-%m-%d}.csv", _DECISIONS, rows)
