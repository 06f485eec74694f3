"""What the pages about one node share."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import Http404

from lineage_app.graph.cards import Card
from lineage_app.graph.lookup import card_and_column, checked_column, columns_of_card
from portal.accounts.access import PageRequest
from portal.accounts.viewer import Viewer
from portal.errors import PortalError


@dataclass
class Subject:
    card: Card
    column: str
    viewer: Viewer

    def context(self, view: str) -> dict[str, Any]:
        return {"card": self.card, "column": self.column, "columns": columns_of_card(self.card), "view": view}


def subject_of(request: PageRequest) -> Subject:
    """Raises PortalError."""
    viewer = request.user
    card, column = card_and_column(request.GET.get("node", ""), viewer)
    try:
        column = checked_column(card, wanted) if (wanted := request.GET.get("column")) else column
    except PortalError as error:
        messages.error(request, str(error))
    return Subject(card, column, viewer)


def subject_or_404(request: PageRequest) -> Subject:
    try:
        return subject_of(request)
    except PortalError as error:
        raise Http404(str(error)) from error
