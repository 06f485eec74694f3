"""What the glossary's pages share."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from catalog_app.glossary.presenters import Wording, Words
from catalog_app.glossary.workspace import AnyNode, Workspace
from catalog_app.ownership.permissions import maintains_anything
from catalog_app.terms.models import Glossary, Node, Proposal
from portal.accounts.access import PageRequest
from portal.accounts.models import User
from portal.outbox.models import OutboxItem
from portal.pages import ids_in


def visible_node(workspace: Workspace, model: Any, user: User, pk: int) -> Any:
    for found in model.objects.visible_to(user).filter(pk=pk).values_list("pk", flat=True):
        return workspace.get(model, found)
    raise Http404(f"There is no such {model.noun}.")


def chosen(request: PageRequest, rows: QuerySet[AnyNode]) -> AnyNode | None:
    """Returns the one that the address names, as in ?glossary=3."""
    ids = ids_in(request.GET, rows.model.noun)
    return get_object_or_404(rows, pk=ids[0]) if ids else None


def glossaries_for(user: User) -> QuerySet[Glossary]:
    return Glossary.objects.visible_to(user).live().select_related("source")


def navigation(user: User) -> dict[str, Any]:
    return {
        "open_proposals": Proposal.objects.visible_to(user).open().count(),
        "may_link": maintains_anything(user),
    }


def write_of(node: Node) -> dict[str, Any]:
    """Returns the context for parts/write.html."""
    item = (
        OutboxItem.objects.filter(lane=node.lane, closed_at=None).select_related("author", "source").first()
    )
    return {"write": item}


def stored_words(node: Node, user: User) -> tuple[int, Words]:
    """Returns its version and its words, read anew."""
    workspace = Workspace()
    node = workspace.get(type(node), node.pk)
    return node.version, Wording(workspace, node.home, user).describe(workspace.values(node))
