from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.glossary import selectors, services
from catalog_app.glossary.api import serializers as shapes
from catalog_app.glossary.files.sheet import glossary_as_sheet
from catalog_app.glossary.history import events_for, history_of
from catalog_app.glossary.presenters import Wording, glossary_called
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Category, Glossary, Term
from portal.accounts.models import Role, User
from portal.api.access import caller
from portal.api.conventions import ID, AnyAccept, Id, checked, checked_query
from portal.errors import InvalidFields
from portal.files.sheet_writer import CONTENT_TYPES, sheet_download


def known_glossary(text: str, user: User) -> Glossary:
    if (glossary := glossary_called(text, user)) is None:
        raise InvalidFields({"glossary": f"There is no glossary {text[:300]}."})
    return glossary


class NewGlossarySerializer(shapes.GlossaryWordsSerializer):
    name = serializers.CharField()
    resource_id = serializers.CharField(required=False, help_text="Made from the name by default.")
    project = serializers.CharField(
        required=False, help_text="A Google source. Without one, it lives in the portal alone."
    )
    location = serializers.CharField(required=False, help_text="global by default.")


class NewCategorySerializer(shapes.CategoryWordsSerializer):
    glossary = serializers.CharField(help_text="Its key, id or name.")


class NewTermSerializer(shapes.TermWordsSerializer):
    glossary = serializers.CharField(help_text="Its key, id or name.")


class GlossaryChangeSerializer(shapes.GlossaryWordsSerializer):
    version = shapes.seen_version()


class CategoryChangeSerializer(shapes.CategoryWordsSerializer):
    version = shapes.seen_version()


class TermChangeSerializer(shapes.TermWordsSerializer):
    version = shapes.seen_version()


class InGlossarySerializer(serializers.Serializer):
    glossary = serializers.CharField(required=False, help_text="Its key, id or name.")


class TermQuerySerializer(InGlossarySerializer):
    category = Id(required=False, help_text="With the categories inside it.")
    state = serializers.ChoiceField(selectors.STATES, default="")
    q = serializers.CharField(default="", allow_blank=True, help_text="In the name, synonyms or definition.")


class FormatSerializer(serializers.Serializer):
    type = serializers.ChoiceField(list(CONTENT_TYPES), default="csv")


class RestoreSerializer(serializers.Serializer):
    version = Id()


class NodeViewSet(viewsets.GenericViewSet):
    roles = dict.fromkeys(["list", "retrieve", "export", "history"], Role.VIEWER)
    roles |= dict.fromkeys(["create", "partial_update", "destroy", "restore"], Role.STEWARD)
    lookup_value_regex = ID
    filter_backends: list[Any] = []
    model: Any
    change_serializer: Any

    def get_queryset(self) -> QuerySet[Any]:
        return self.model.objects.visible_to(caller(self.request))

    def listed(self, request: Request) -> QuerySet[Any]:
        return self.get_queryset().filter(deleted_at=None).order_by("pk")

    def _shown(self, pks: Any) -> Any:
        return self.get_serializer(
            shapes.described_nodes(self.model, pks, caller(self.request)), many=True
        ).data

    def answer(self, node: Any, code: int = status.HTTP_200_OK) -> Response:
        return Response(self._shown([node.pk])[0], code)

    def list(self, request: Request) -> Response:
        return self.get_paginated_response(
            self._shown(self.paginate_queryset(self.listed(request).values_list("pk", flat=True)))
        )

    def retrieve(self, request: Request, pk: str) -> Response:
        return self.answer(self.get_object())

    def partial_update(self, request: Request, pk: str) -> Response:
        node, words = self.get_object(), checked(self.change_serializer, request.data)
        return self.answer(
            services.change_node(node, words, version=words.pop("version", None), actor=caller(request))
        )

    def destroy(self, request: Request, pk: str) -> Response:
        services.delete_node(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


@extend_schema_view(partial_update=extend_schema(request=GlossaryChangeSerializer))
class GlossaryViewSet(NodeViewSet):
    """Only a glossary without terms can be deleted."""

    model, queryset = Glossary, Glossary.objects.none()
    serializer_class, change_serializer = shapes.GlossarySerializer, GlossaryChangeSerializer

    @extend_schema(request=NewGlossarySerializer)
    def create(self, request: Request) -> Response:
        glossary = services.add_glossary(
            actor=caller(request), **checked(NewGlossarySerializer, request.data)
        )
        return self.answer(glossary, status.HTTP_201_CREATED)

    @extend_schema(parameters=[FormatSerializer], responses={(200, "text/csv"): OpenApiTypes.BINARY})
    @action(["get"], detail=True, content_negotiation_class=AnyAccept)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """Exports the glossary's terms as a file that an import reads back."""
        glossary, kind = self.get_object(), checked_query(FormatSerializer, request)["type"]
        return sheet_download(glossary.resource_id, kind, glossary_as_sheet(glossary, kind, caller(request)))


@extend_schema_view(
    list=extend_schema(parameters=[InGlossarySerializer]),
    partial_update=extend_schema(request=CategoryChangeSerializer),
)
class CategoryViewSet(NodeViewSet):
    """When one is deleted, what lies in it moves up one level."""

    model, queryset = Category, Category.objects.none()
    serializer_class, change_serializer = shapes.CategorySerializer, CategoryChangeSerializer

    def listed(self, request: Request) -> QuerySet[Any]:
        name = checked_query(InGlossarySerializer, request).get("glossary")
        return (
            super()
            .listed(request)
            .filter(**{"glossary": known_glossary(name, caller(request))} if name else {})
        )

    @extend_schema(request=NewCategorySerializer)
    def create(self, request: Request) -> Response:
        user, words = caller(request), checked(NewCategorySerializer, request.data)
        glossary = known_glossary(words.pop("glossary"), user)
        return self.answer(services.add_category(glossary, words, actor=user), status.HTTP_201_CREATED)


@extend_schema_view(
    list=extend_schema(parameters=[TermQuerySerializer]),
    partial_update=extend_schema(request=TermChangeSerializer),
)
class TermViewSet(NodeViewSet):
    """Stewards write terms here. Everybody else proposes them, under term-proposals."""

    model, queryset, lookup_url_kwarg = Term, Term.objects.none(), "pk"
    serializer_class, change_serializer = shapes.TermSerializer, TermChangeSerializer

    def listed(self, request: Request) -> QuerySet[Any]:
        user, asked = caller(request), checked_query(TermQuerySerializer, request)
        glossary = known_glossary(asked["glossary"], user) if "glossary" in asked else None
        category = Category(pk=asked["category"]) if "category" in asked else None
        return selectors.listed_terms(
            user, glossary=glossary, category=category, state=asked["state"], text=asked["q"]
        )

    @extend_schema(request=NewTermSerializer)
    def create(self, request: Request) -> Response:
        user, words = caller(request), checked(NewTermSerializer, request.data)
        glossary = known_glossary(words.pop("glossary"), user)
        return self.answer(services.add_term(glossary, words, actor=user), status.HTTP_201_CREATED)

    @extend_schema(responses=shapes.TermEventSerializer(many=True))
    @action(["get"], detail=True)
    def history(self, request: Request, pk: str) -> Response:
        """Changes, proposals and links, newest first."""
        user, term = caller(request), self.get_object()
        records = self.paginate_queryset(history_of(term, user)) or []
        events = events_for(records, Wording(Workspace(), term.glossary, user))
        return self.get_paginated_response(shapes.TermEventSerializer(events, many=True).data)

    @extend_schema(request=RestoreSerializer)
    @action(["post"], detail=True)
    def restore(self, request: Request, pk: str) -> Response:
        """Makes an earlier version the current one, also of a deleted term."""
        term = self.get_object()
        return self.answer(
            services.restore_term(
                term, checked(RestoreSerializer, request.data)["version"], actor=caller(request)
            )
        )
