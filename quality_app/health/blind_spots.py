"""What keeps the portal from seeing failures, so that a quiet page is not taken for good news."""

from typing import Any

from portal.accounts.models import User
from portal.sources.models import Source
from portal.work.wake import is_listening
from quality_app.scans.watches import Watch

_LOCATIONS_SHOWN = 5


def blind_spots_context(user: User) -> dict[str, Any]:
    unread = Watch.objects.exclude(problem="").filter(source__in=Source.objects.visible_to(user))
    return {
        "unread": list(unread.prefetch_related("source")[:_LOCATIONS_SHOWN]),
        "has_workers": is_listening("quick"),
    }
