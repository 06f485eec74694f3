"""The home page, which is the reader's own."""

from collections.abc import Callable

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from catalog_app.conversations.models import Follow
from catalog_app.entries.models import CERTIFIED, Entry
from catalog_app.entries.visits import visited_ids
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import own_owner_ids
from catalog_app.search.overview import overview_for
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.sources.health import troubled_sources

_LISTED = 6
# Higher apps add steps for a new admin: the words, the address, and what says that it is done.
further_steps: list[tuple[str, str, Callable[[], bool]]] = []


def _own_lists(request: PageRequest) -> list[tuple[str, list[Entry]]]:
    user, opened = request.user, visited_ids(request)
    entries = Entry.objects.visible_to(user).live()
    followed = list(Follow.objects.filter(user=user).values_list("entry", flat=True)[:1000])
    is_own = Q(owner_ids__overlap=list(own_owner_ids(user))) | Q(pk__any=followed)
    failing = entries.exclude(scan_status="").filter(
        is_own, scan_status__in=["failed", "could not run", "overdue"]
    )
    certified = entries.tables().filter(lifecycle=CERTIFIED, is_older_shard=False)
    lists = {
        "Incidents on your tables": _most_used(failing),
        "You follow": followed[:_LISTED],
        "You last opened": opened,
        "Most used certified tables": _most_used(certified),
    }
    ids = [pk for own in lists.values() for pk in own]
    by_id = {each.pk: each for each in entries.filter(pk__any=ids)}
    shown = {title: [by_id[pk] for pk in own if pk in by_id] for title, own in lists.items()}
    return [(title, own) for title, own in shown.items() if own]


def _most_used(entries: QuerySet[Entry]) -> list[int]:
    return list(entries.order_by("-use_count").values_list("pk", flat=True)[:_LISTED])


def _steps_left(owned: int) -> list[tuple[str, str]]:
    steps = [
        ("Say where owners come from", reverse("ownership-setup"), owned),
        ("Add your colleagues", reverse("people"), User.objects.all()[1:2].exists()),
        ("Put people into their teams", reverse("teams"), Owner.members.through.objects.exists()),
        *((words, url, is_done()) for words, url, is_done in further_steps),
    ]
    return [(words, url) for words, url, is_done in steps if not is_done]


@requires(Role.VIEWER)
@require_safe
def home(request: PageRequest) -> HttpResponse:
    user, overview = request.user, overview_for(request.user)
    context = {
        "overview": overview,
        "has_entries": overview["tables"] or Entry.objects.visible_to(user).assets().live().exists(),
        "troubled": troubled_sources(user),
        "own_lists": _own_lists(request),
        "steps": _steps_left(overview["owned"]) if user.is_admin else [],
    }
    return render(request, "catalog/home.html", context)
