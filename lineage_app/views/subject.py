"""What the pages about one node share."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import Http404

from lineage_app.graph.cards import Card, Sight
from lineage_app.graph.lookup import card_and_column, checked_column, columns_of_card
from portal.accounts.access import PageRequest
from portal.errors import PortalError


@dataclass
class Subject:
    card: Card
    column: str
    sight: Sight

    def context(self, view: str) -> dict[str, Any]:
        return {"card": self.card, "column": self.column, "columns": columns_of_card(self.card), "view": view}


def subject_of(request: PageRequest) -> Subject:
    """Raises PortalError."""
    sight = Sight(request.user)
    card, column = card_and_column(request.GET.get("node", ""), sight)
    try:
        column = checked_column(card, wanted) if (wanted := request.GET.get("column")) else column
    except PortalError as error:
        messages.error(request, str(error))
    return Subject(card, column, sight)


def subject_or_404(request: PageRequest) -> Subject:
    try:
        return subject_of(request)
    except PortalError as error:
        raise Http404(str(error)) from error
