"""What an auditor asks for: who owns each entry now, and every confirmation and change of owner."""

import heapq
from collections.abc import Iterator
from datetime import date
from operator import itemgetter
from typing import Any

from django.db.models import Q
from django.http import StreamingHttpResponse
from django.utils import timezone

from catalog_app.entries.models import LABEL_FIELDS, Entry
from catalog_app.entries.owner_names import written
from catalog_app.ownership.answer import origin_of
from catalog_app.ownership.models import Confirmation, OwnerChange
from catalog_app.ownership.reviews import confirmation_of, is_confirmed, reviewed_entries
from portal.accounts.models import User
from portal.db.loading import attach_related
from portal.db.rows import in_batches
from portal.errors import InvalidFields
from portal.files.sheet_writer import csv_download

_OWNERS_HEADER = [
    *("table", "kind", "team", "on_call", "stated_in", "review"),
    *("confirmed_by", "confirmed_as", "confirmed_at", "expires_at", "owners"),
]
_DECISIONS = [
    *("at", "table", "decision", "team", "new_team", "by", "as", "expires_at"),
    *("owners", "new_owners", "how", "followed"),
]


def owners_as_csv(user: User) -> StreamingHttpResponse:
    return csv_download(f"ownership-{timezone.now():%Y-%m-%d}.csv", _OWNERS_HEADER, _owner_rows(user))


def _capacity(confirmation: Confirmation) -> str:
    if not confirmation.as_member:
        return "steward"
    return "owner" if confirmation.team.address else "member"


def _review(entry: Entry) -> str:
    if confirmation_of(entry):
        return "confirmed" if is_confirmed(entry) else "expired"
    return "never confirmed" if entry.owners else "no owner"


def _with_related(entries: Iterator[Entry]) -> Iterator[Entry]:
    for batch in in_batches(entries, 1000):
        attach_related(batch, "team", "inherited_from", "confirmation")
        attach_related([each.confirmation for each in batch if each.confirmation], "team")
        yield from batch


def _owner_rows(user: User) -> Iterator[list[Any]]:
    fields = ("team", "owners", "owner_ids", "on_call", "claims", "inherited_from", "confirmation")
    entries = reviewed_entries(user).only(*LABEL_FIELDS, *fields).order_by("id")
    for entry in _with_related(entries.iterator(1000)):
        last = confirmation_of(entry)
        signed = [last.by_name, _capacity(last), last.at, last.expires_at] if last else [None] * 4
        yield [
            *(entry.unique_label, entry.kind, entry.team and entry.team.name, entry.on_call),
            *(origin_of(entry), _review(entry), *signed, ", ".join(map(written, entry.named_owners))),
        ]


def decisions_as_csv(user: User, first_day: date | None, last_day: date | None) -> StreamingHttpResponse:
    if first_day and last_day and last_day < first_day:
        raise InvalidFields({"last_day": f"The period ends on {last_day}, before it starts on {first_day}."})
    days = {f"at__date__{side}": day for side, day in (("gte", first_day), ("lte", last_day)) if day}
    wanted = Q(entry__in=Entry.objects.visible_to(user), **days)
    confirmations = Confirmation.objects.filter(wanted).select_related("entry", "team").order_by("at", "id")
    changes = OwnerChange.objects.filter(wanted).select_related("entry", "followed").order_by("at", "id")
    rows = heapq.merge(
        map(_confirmed, confirmations.iterator(1000)),
        map(_reassigned, changes.iterator(1000)),
        key=itemgetter(0),
    )
    return csv_download(f"ownership-decisions-{timezone.now():%Y-%m-%d}.csv", _DECISIONS, rows)


def _confirmed(each: Confirmation) -> list[Any]:
    said = [each.at, each.entry.unique_label, "confirmed", each.team_name, None]
    return [*said, each.by_name, _capacity(each), each.expires_at, None, None, "review", None]


def _reassigned(each: OwnerChange) -> list[Any]:
    teams = [next(iter(names), None) for names in (each.before, each.after)]
    return [
        *(each.at, each.entry.unique_label, "reassigned", *teams, each.by_name, None, None),
        *(", ".join(each.before), ", ".join(each.after), each.how, each.followed and each.followed.label),
    ]
