from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.glossary import proposals
from catalog_app.glossary.api import serializers as shapes
from catalog_app.glossary.api.links import known_term
from catalog_app.glossary.api.nodes import TermChangeSerializer, known_glossary
from catalog_app.terms.models import Proposal
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, Id, checked
from portal.errors import InvalidFields


class NewProposalSerializer(TermChangeSerializer):
    term = Id(required=False, help_text="The term to change.")
    glossary = serializers.CharField(
        required=False, help_text="For a new term: the key, id or name of its glossary."
    )
    reason = shapes.text(default="")


class VerdictSerializer(serializers.Serializer):
    approve = serializers.BooleanField()
    comment = shapes.text(default="", help_text="A rejection needs one.")
    version = Id(
        required=False, help_text="The term's current version, to overwrite what has overtaken the proposal."
    )


class ProposalViewSet(viewsets.GenericViewSet):
    """Proposed terms and changes. The live text stays as it is until a steward approves one."""

    roles = dict.fromkeys(["list", "retrieve", "create", "withdraw"], Role.VIEWER) | {"decide": Role.STEWARD}
    queryset = Proposal.objects.none()
    serializer_class = shapes.ProposalSerializer
    filterset_fields = ["state"]
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Proposal]:
        return Proposal.objects.visible_to(caller(self.request))

    def _shown(self, rows: Any) -> Any:
        return self.get_serializer(proposals.reviews_of(rows, caller(self.request)), many=True).data

    def list(self, request: Request) -> Response:
        return self.get_paginated_response(
            self._shown(self.paginate_queryset(self.filter_queryset(self.get_queryset())))
        )

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self._shown([self.get_object()])[0])

    @extend_schema(request=NewProposalSerializer)
    def create(self, request: Request) -> Response:
        user, words = caller(request), checked(NewProposalSerializer, request.data)
        if ("term" in words) == ("glossary" in words):
            raise InvalidFields({"term": "Give either a term to change, or the glossary of a new one."})
        reason, version = words.pop("reason"), words.pop("version", None)
        if "term" in words:
            term = known_term(words.pop("term"), user)
            made = proposals.propose_change(term, words, actor=user, reason=reason, version=version)
        else:
            made = proposals.propose_term(
                known_glossary(words.pop("glossary"), user), words, actor=user, reason=reason
            )
        return Response(self._shown([made])[0], status.HTTP_201_CREATED)

    @extend_schema(request=VerdictSerializer)
    @action(["post"], detail=True)
    def decide(self, request: Request, pk: str) -> Response:
        decided = proposals.decide(
            self.get_object(), actor=caller(request), **checked(VerdictSerializer, request.data)
        )
        return Response(self._shown([decided])[0])

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def withdraw(self, request: Request, pk: str) -> Response:
        """Lets the author withdraw a proposal."""
        return Response(self._shown([proposals.withdraw(self.get_object(), actor=caller(request))])[0])
