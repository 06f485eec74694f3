from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from catalog_app.glossary import proposals
from catalog_app.glossary.links import links_of_term
from catalog_app.glossary.views.links import link_rows
from catalog_app.glossary.views.shared import navigation
from catalog_app.terms.models import Proposal
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import errors_as_messages, ids_in, page_of


@requires(Role.VIEWER)
@require_safe
def proposal_list(request: PageRequest) -> HttpResponse:
    visible = Proposal.objects.visible_to(request.user)
    lists = {
        "open": visible.open().order_by("id"),
        "mine": visible.filter(author=request.user),
        "closed": visible.exclude(state=Proposal.State.OPEN),
    }
    tab = request.GET.get("tab", "")
    tab = tab if tab in lists else "open"
    page = page_of(request, lists[tab], 25)
    tabs = [{"key": key, "label": key.capitalize(), "count": rows.count()} for key, rows in lists.items()]
    context = {"tab": tab, "tabs": tabs, "page": page, "reviews": proposals.reviews_of(page, request.user)}
    return render(request, "glossary/proposals.html", navigation(request.user) | context)


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def proposal_page(request: PageRequest, pk: int) -> HttpResponse:
    user = request.user
    proposal = get_object_or_404(Proposal.objects.visible_to(user), pk=pk)
    if request.method == "POST":
        if request.POST.get("choice") not in ("approve", "reject", "withdraw"):
            return HttpResponseBadRequest("choice must be approve, reject or withdraw.")
        with errors_as_messages(request):
            messages.success(request, f"The proposal is {_decided(request, proposal).state}.")
            return redirect(proposal.term if request.POST["choice"] == "approve" else proposal)
        proposal.refresh_from_db()
    [review] = proposals.reviews_of([proposal], user)
    page = page_of(request, links_of_term(proposal.term, user))
    context = {
        "review": review,
        "proposal": proposal,
        "term": proposal.term,
        "page": page,
        "rows": link_rows(page, user),
    }
    return render(request, "glossary/proposal.html", context | {"comment": request.POST.get("comment", "")})


def _decided(request: PageRequest, proposal: Proposal) -> Proposal:
    if request.POST["choice"] == "withdraw":
        return proposals.withdraw(proposal, actor=request.user)
    if not request.user.is_steward:
        raise PermissionDenied("Only a steward can approve or reject a proposal.")
    return proposals.decide(
        proposal,
        approve=request.POST["choice"] == "approve",
        actor=request.user,
        comment=request.POST.get("comment", ""),
        version=next(iter(ids_in(request.POST, "version")), None),
    )
