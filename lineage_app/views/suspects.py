from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from lineage_app.personal_data.services import CHOICES
from lineage_app.personal_data.suspects import decide_suspects, visible_suspects
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.db.timeouts import joining_large_tables
from portal.pages import errors_as_messages, ids_in, page_of


@requires(Role.VIEWER)
@require_safe
@joining_large_tables()
def suspects_page(request: PageRequest) -> HttpResponse:
    is_dismissed, entries = request.GET.get("tab") == "dismissed", ids_in(request.GET, "entry")
    suspects = visible_suspects(request.user, dismissed=is_dismissed)
    context = {
        "page": page_of(request, suspects.filter(entry__in=entries) if entries else suspects),
        "tab": "dismissed" if is_dismissed else "open",
        "tabs": [{"key": key, "label": key.capitalize(), "count": None} for key in ("open", "dismissed")],
    }
    return render(request, "lineage/suspects.html", context)


@requires(Role.STEWARD)
@require_POST
def decide(request: PageRequest) -> HttpResponse:
    if (choice := request.POST.get("choice", "")) in CHOICES:
        with errors_as_messages(request):
            decide_suspects(
                ids_in(request.POST, "suspect"), choice, request.POST.get("reason", ""), actor=request.user
            )
    return redirect("suspects")
