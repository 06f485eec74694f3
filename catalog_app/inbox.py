"""What the catalog puts in people's inboxes."""

from collections.abc import Sequence

from django.db.models import QuerySet
from django.urls import reverse

from catalog_app.aspects.models import AspectEdit
from catalog_app.custom.services import OUTBOX_KIND as ENTRY_KIND
from catalog_app.custom.services import RENAME_KIND
from catalog_app.edits.ownership_type import OUTBOX_KIND as OWNERSHIP_TYPE_KIND
from catalog_app.edits.presenters import review_of, undecided_edits
from catalog_app.ownership.models import Owner, OwnerSuggestion
from catalog_app.ownership.reviews import owners_to_review
from catalog_app.types.services import OUTBOX_KIND as TYPE_KIND
from portal.accounts.models import User
from portal.inbox.sections import Item, Section
from portal.outbox.inbox import section_for
from portal.outbox.models import OutboxItem

State = OutboxItem.State


def _edit(edit: AspectEdit) -> Item:
    text = f"{edit.type.title} of {edit.entry.label}: {edit.item.reason}"
    return Item(edit.pk, text, edit.entry.get_absolute_url(), edit.item.created_at, review_of(edit))


def _suggestions(user: User) -> QuerySet[OwnerSuggestion] | Sequence[OwnerSuggestion]:
    return (
        OwnerSuggestion.objects.visible_to(user).open().select_related("entry", "author")
        if user.is_steward
        else []
    )


def _suggestion(each: OwnerSuggestion) -> Item:
    text = f"{each.author.username} suggests {each.team} for {each.entry.label}."
    return Item(each.pk, text, each.entry.get_absolute_url(), each.at, each)


def _review(team: Owner) -> Item:
    return Item(
        team.pk, f"Confirm or reassign what {team.name} owns.", reverse("review-team", args=[team.pk]), None
    )


SECTIONS = [
    Section(
        "conflicts",
        "Conflicts",
        10,
        lambda user: undecided_edits(user).filter(item__state=State.CONFLICT),
        _edit,
        "catalog/inbox/edit.html",
    ),
    Section(
        "refused",
        "Refused writes",
        20,
        lambda user: undecided_edits(user).filter(item__state=State.REFUSED),
        _edit,
        "catalog/inbox/edit.html",
    ),
    section_for(
        "definitions",
        "Types and entries that Dataplex did not take",
        25,
        [TYPE_KIND, ENTRY_KIND, RENAME_KIND, OWNERSHIP_TYPE_KIND],
    ),
    Section(
        "suggestions", "Suggested owners", 30, _suggestions, _suggestion, "catalog/inbox/suggestion.html"
    ),
    Section("reviews", "Reviews that are due", 40, owners_to_review, _review),
]
