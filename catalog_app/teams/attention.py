"""What a team's entries need."""

from django.db.models import Count, Q

from catalog_app.edits.presenters import NEEDING_DECISION, edits_visible_to
from catalog_app.entries.models import TABLE_KINDS
from catalog_app.ownership.models import Owner
from catalog_app.ownership.reviews import due_entries, reviewed_entries
from portal.accounts.models import User

# By tab of a team's page.
GAPS = {"undescribed": Q(described=False), "unpaged": Q(on_call=""), "failing": Q(health="failed")}


def attention_for(team: Owner, user: User) -> dict[str, int]:
    counts = {name: Count("id", filter=gap) for name, gap in GAPS.items()}
    owned = reviewed_entries(user).owned_by([team.pk])
    return owned.aggregate(
        entries=Count("id"), tables=Count("id", filter=Q(kind__in=TABLE_KINDS)), **counts
    ) | {
        "review_due": due_entries(user).owned_by([team.pk]).count(),
        "undecided_edits": edits_visible_to(user)
        .filter(entry__owner_ids__contains=[team.pk], item__state__in=NEEDING_DECISION)
        .count(),
    }
