from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from catalog_app.bigquery.facts import read_now
from catalog_app.entries.selectors import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages


@requires(Role.VIEWER)
@require_POST
def check_access(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk)
    with errors_as_messages(request):
        read_now(entry)
    return redirect(f"{entry.get_absolute_url()}?tab=access")
