from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.outbox import decisions
from portal.outbox.models import OutboxItem
from portal.pages import errors_as_messages


@requires(Role.STEWARD)
@require_POST
def settle_write(request: PageRequest, pk: int) -> HttpResponse:
    item: OutboxItem = get_object_or_404(decisions.open_writes(request.user), pk=pk)
    choice = request.POST.get("choice", "")
    if choice not in decisions.CHOICES:
        return HttpResponseBadRequest(f"choice must be one of {', '.join(decisions.CHOICES)}.")
    with errors_as_messages(request):
        decisions.settle_write(item, choice, actor=request.user)
    return redirect("inbox" if request.POST.get("from") == "inbox" else decisions.subject_of(item)[1])
