"""Keeps the columns that look personal, for a steward to mark or to dismiss."""

import re
from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import Aspect, aspects_by_entry, system_data
from catalog_app.edits.aspects import save_aspect
from catalog_app.entries.models import Entry
from lineage_app.personal_data.kinds import CALLED, INFO_TYPES, Guess
from lineage_app.personal_data.models import SUSPECT_ORDER, Suspect
from lineage_app.personal_data.names import guess_from_name
from lineage_app.personal_data.services import LONGEST_REASON, own_mark
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.db.rows import update_rows
from portal.errors import InvalidFields, StateConflict

Place = tuple[int, str]
_MOST_AT_ONCE = 200


def visible_suspects(user: User, *, dismissed: bool = False) -> QuerySet[Suspect]:
    """The sure ones come first, and among them those of the most used tables."""
    suspects = Suspect.objects.visible_to(user).filter(entry__deleted_at=None).prefetch_related("entry")
    chosen = suspects.exclude(dismissed_by="") if dismissed else suspects.filter(dismissed_by="")
    return chosen.order_by(*SUSPECT_ORDER)


def _guesses(aspects: list[Aspect]) -> dict[str, Guess]:
    """Google's profile names kinds for the whole table, so it can only confirm what a column suggests."""
    profile, guesses = str(system_data(aspects, "sensitive-data-protection-profile")), {}
    for column in described_columns(aspects):
        if guess := guess_from_name(column.path, column.data_type, column.description[:200]):
            if re.search(INFO_TYPES[guess.kind], profile):
                guess = Guess(
                    guess.kind,
                    f"{guess.reason} Sensitive Data Protection found {CALLED[guess.kind]} in the table.",
                    True,
                )
            guesses[column.path.lower()] = guess
    return guesses


@transaction.atomic
def find_suspects(entry_ids: list[int], sampled: Mapping[str, Guess] | None = None) -> None:
    """`sampled` has what the values of the one entry have shown. A dismissal stays whatever is found."""
    tables = Entry.objects.live().tables().only("sensitive_columns", "use_count")
    entries = list(tables.filter(pk__any=entry_ids))
    aspects, found, columns = aspects_by_entry(each.pk for each in entries), dict[Place, Guess](), set()
    stored = {(each.entry_id, each.column): each for each in Suspect.objects.filter(entry__in=entries)}
    with_samples = {pk for (pk, _), each in stored.items() if each.is_from_values}
    for entry in entries:
        marked = set(map(str.lower, entry.sensitive_columns))
        guesses = _guesses(aspects[entry.pk]) | dict(sampled or {})
        found |= {(entry.pk, path): guess for path, guess in guesses.items() if path not in marked}
        if entry.pk in with_samples and sampled is None:
            columns |= {
                (entry.pk, path)
                for each in described_columns(aspects[entry.pk])
                if (path := each.path.lower()) not in marked
            }
    kept = {
        place
        for place, each in stored.items()
        if each.dismissed_by or (each.is_from_values and place in columns)
    }
    Suspect.objects.filter(
        pk__any=[stored[place].pk for place in stored.keys() - found.keys() - kept]
    ).delete()
    uses = {each.pk: each.use_count for each in entries}
    outdated = [stored[pk, path] for pk, path in kept if stored[pk, path].use_count != uses[pk]]
    for each in outdated:
        each.use_count = uses[each.entry_id]
    update_rows(outdated, ["use_count"])
    Suspect.objects.bulk_create(
        (
            Suspect(
                entry_id=pk,
                column=path,
                **guess._asdict(),
                is_from_values=path in (sampled or ()),
                use_count=uses[pk],
            )
            for (pk, path), guess in sorted(found.items())
            if (pk, path) not in kept
        ),
        update_conflicts=True,
        unique_fields=["entry", "column"],
        update_fields=["kind", "reason", "is_sure", "is_from_values", "use_count"],
    )


@transaction.atomic
def decide_suspects(ids: Collection[int], choice: str, reason: str, *, actor: User) -> None:
    """The choice is accept, dismiss or reopen. All are decided, or none."""
    lock_catalog()
    if not 0 < len(ids) <= _MOST_AT_ONCE:
        raise InvalidFields({"ids": f"Choose from 1 to {_MOST_AT_ONCE} columns."})
    if choice == "dismiss" and not 0 < len(reason := reason.strip()) <= LONGEST_REASON:
        raise InvalidFields(
            {"reason": f"Say why, for the auditor, in at most {LONGEST_REASON:,} characters."}
        )
    suspects = list(visible_suspects(actor, dismissed=choice == "reopen").filter(pk__any=ids))
    if len(suspects) < len(set(ids)):
        raise StateConflict("Some of these have been decided.", remedy="Look at the list again.")
    for each in suspects:
        if choice == "accept":
            save_aspect(
                each.entry,
                own_mark("personal-data-found", "Personal data"),
                {"note": CALLED[each.kind]},
                actor=actor,
                column=each.column,
            )
            each.delete()
            continue
        each.dismissed_by, each.dismissed_because = (
            (actor.username, reason) if choice == "dismiss" else ("", "")
        )
        each.save()
        action = "personal_data.dismissed" if choice == "dismiss" else "personal_data.reopened"
        log.record(
            action,
            each.entry,
            each.entry.label,
            actor,
            after={"column": each.column, "reason": each.dismissed_because},
        )
