"""The searches that find nothing or lead nowhere, as a work list for descriptions and synonyms."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qs, urlsplit

from django.db import connection
from django.db.models import F, Max, Q, QuerySet, Sum
from django.http import HttpRequest
from django.utils import timezone

from catalog_app.search.models import SearchCount
from catalog_app.search.results import Results
from portal.work.jobs import JobContext

JOB, KEPT_FOR = "catalog.forget_searches", timedelta(days=90)
_LONGEST = 200
# A count that a crash loses is not worth a wait for the disk.
_COUNT = """
    INSERT INTO catalog_app_searchcount AS own (text, day, searches, without_results, unanswered, clicks)
    SELECT %s, %s, 1, %s, %s, 0 FROM set_config('synchronous_commit', 'off', true)
    ON CONFLICT (text, day) DO UPDATE SET searches = own.searches + 1,
        without_results = own.without_results + EXCLUDED.without_results,
        unanswered = own.unanswered + EXCLUDED.unanswered
"""


def _plain(text: str) -> str:
    return " ".join(text.lower().split())[:_LONGEST]


def count_search(text: str, results: Results, *, on_a_page: bool) -> None:
    """Leaves out SQL, which may hold values. Of a program's searches only those without results count."""
    if results.found.subject.names or not text.strip() or (results.count and not on_a_page):
        return
    is_unanswered = results.count and not (results.answers or results.cards)
    with connection.cursor() as cursor:
        cursor.execute(
            _COUNT, [_plain(text), timezone.now().date(), int(not results.count), int(bool(is_unanswered))]
        )


def count_click(request: HttpRequest) -> None:
    """Notes that a page was opened from the results of a search, if it was."""
    try:
        came_from = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return
    if (
        came_from.path == "/search"
        and (text := _plain(parse_qs(came_from.query).get("q", [""])[0])).isprintable()
    ):
        since = timezone.now().date() - timedelta(days=1)
        SearchCount.objects.filter(text=text, day__gte=since).update(clicks=F("clicks") + 1)


def gaps() -> QuerySet[Any, Any]:
    """Returns the searches that found nothing, or after which nothing was ever opened.

    The most frequent come first.
    """
    sums = SearchCount.objects.values("text").annotate(
        times=Sum("searches"),
        found_nothing=Sum("without_results"),
        listed=Sum("unanswered"),
        opened=Sum("clicks"),
        last=Max("day"),
    )
    return sums.filter(Q(found_nothing__gt=0) | Q(listed__gt=0), opened=0).order_by("-times", "-last", "text")


def forget_searches(context: JobContext) -> Iterator[None]:
    SearchCount.objects.filter(day__lt=timezone.now().date() - KEPT_FOR).delete()
    yield
