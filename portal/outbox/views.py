from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.outbox import decisions
from portal.outbox.kinds import write_for
from portal.outbox.models import OutboxItem
from portal.pages import errors_as_messages


def settle_from_form(request: PageRequest, item: OutboxItem) -> None:
    if (choice := request.POST.get("choice", "")) not in decisions.CHOICES:
        raise BadRequest(f"choice must be one of {', '.join(decisions.CHOICES)}.")
    with errors_as_messages(request):
        decisions.settle(item, choice, actor=request.user, seen=request.POST.get("seen", ""))


@requires(Role.STEWARD)
@require_POST
def settle_write(request: PageRequest, pk: int) -> HttpResponse:
    settle_from_form(request, item := get_object_or_404(decisions.open_writes(request.user), pk=pk))
    return redirect("inbox" if request.POST.get("from") == "inbox" else write_for(item).subject()[1])
