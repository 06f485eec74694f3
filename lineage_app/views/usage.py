from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from catalog_app.entries.models import Entry
from lineage_app.usage.selectors import unused_tables, usage_of
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import page_of


def usage_tab(request: PageRequest, entry: Entry) -> dict[str, Any]:
    usage = usage_of(entry, request.user)
    titles = {
        "readers": "Frequent readers",
        "teams": "Teams",
        "columns": "Most used columns",
        "joins": "Common joins",
    }
    most = max((each["reads"] for each in usage["days"]), default=0)
    return {
        "usage": usage,
        "most_reads": most,
        "lists": [(titles[key], usage[key]) for key in titles if usage[key]],
    }


@requires(Role.STEWARD)
@require_safe
def unused_page(request: PageRequest) -> HttpResponse:
    tables, since = unused_tables(request.user)
    return render(request, "lineage/unused.html", {"page": page_of(request, tables), "since": since})
