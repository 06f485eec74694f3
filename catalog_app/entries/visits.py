"""The entries that a person last opened.

They are in a cookie, so the portal keeps no record of who reads what.
"""

from django.http import HttpResponse

from catalog_app.entries.models import Entry
from portal.accounts.access import PageRequest

_COOKIE, _KEPT, _SECONDS = "opened", 6, 90 * 86_400


def visited_ids(request: PageRequest) -> list[int]:
    return [
        int(each)
        for each in str(request.get_signed_cookie(_COOKIE, "", str(request.user.pk))).split("-")
        if each
    ]


def noting_visit(request: PageRequest, entry: Entry, response: HttpResponse) -> HttpResponse:
    ids = "-".join(map(str, list(dict.fromkeys([entry.pk, *visited_ids(request)]))[:_KEPT]))
    response.set_signed_cookie(
        _COOKIE,
        ids,
        str(request.user.pk),
        max_age=_SECONDS,
        httponly=True,
        samesite="Lax",
        secure=request.is_secure(),
    )
    return response
