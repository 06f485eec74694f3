from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from catalog_app.bulk import drafts, handovers, jobs
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.bulk.presenters import changes_in
from catalog_app.ownership.permissions import check_maintains_anything
from catalog_app.search.facets import TITLES, filters_in
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.answers import may_be_answered_later
from portal.api.conventions import ID, Id, checked
from portal.errors import InvalidFields
from portal.files.text import UTF8
from portal.work.slow_requests import UPLOAD


class BulkChangeSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author_name")
    notes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = BulkChange
        fields = ["id", "title", "origin", "state", "notes", "batch", "author", "created_at", "applied_at"]


class CountedBulkChangeSerializer(BulkChangeSerializer):
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of its rows, by state.")

    class Meta(BulkChangeSerializer.Meta):
        fields = [*BulkChangeSerializer.Meta.fields, "counts"]


class FieldChangeSerializer(serializers.Serializer):
    type = serializers.CharField()
    field = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class BulkRowSerializer(serializers.ModelSerializer):
    changes = serializers.SerializerMethodField()

    class Meta:
        model = BulkRow
        fields = ["number", "entry", "name", "column", "state", "team_before", "changes", "message"]

    @extend_schema_field(FieldChangeSerializer(many=True))
    def get_changes(self, row: BulkRow) -> list[dict[str, Any]]:
        return [vars(each) for each in changes_in(row)]


class AssignmentSerializer(serializers.Serializer):
    entries = serializers.ListField(child=Id(), required=False, help_text="Give this or a search.")
    search = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="q and the filters of a search.",
    )
    team = serializers.CharField(required=False)
    people = serializers.CharField(required=False, help_text="Addresses or user names, between commas.")
    on_call = serializers.CharField(required=False, help_text="Without it, a former team's on-call goes.")
    classification = serializers.CharField(required=False)
    retention = serializers.CharField(required=False)
    aspects = serializers.DictField(
        child=serializers.DictField(), required=False, help_text="Fields to set, by aspect type."
    )
    in_review = serializers.BooleanField(
        default=False, help_text="With entries: it goes into the review's evidence."
    )


class HandoverSerializer(serializers.Serializer):
    giver = serializers.CharField(help_text="A team, or a leaver's address or user name.")
    successor = serializers.CharField(help_text="A team, an address or a user name.")
    on_call = serializers.CharField(required=False)


class UploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    encoding = serializers.CharField(default=UTF8, help_text="Of a text file without a byte-order mark.")


_DRAFTED = {201: CountedBulkChangeSerializer}


class BulkChangeViewSet(viewsets.ReadOnlyModelViewSet):
    """Many edits at once: draft, read the rows, apply, and undo if need be.

    A large change goes on in the background while its state is checking, applying or undoing.
    """

    roles = dict.fromkeys(
        ["list", "retrieve", "create", "handover", "upload", "rows", "apply", "undo"], Role.VIEWER
    )
    queryset = BulkChange.objects.none()
    lookup_value_regex = ID

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        check_maintains_anything(caller(request))

    def get_queryset(self) -> QuerySet[BulkChange]:
        return BulkChange.objects.visible_to(caller(self.request)).select_related("author")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return BulkChangeSerializer if self.action == "list" else CountedBulkChangeSerializer

    def _answer(self, change: BulkChange, code: int = status.HTTP_201_CREATED) -> Response:
        return Response(CountedBulkChangeSerializer(change).data, code)

    @extend_schema(request=AssignmentSerializer, responses=_DRAFTED)
    def create(self, request: Request) -> Response:
        given = checked(AssignmentSerializer, request.data)
        options: dict[str, Any] = {"actor": caller(request), "aspects": given.get("aspects")}
        if ("entries" in given) == ("search" in given):
            raise InvalidFields({"entries": "Give either entries or a search."})
        if "entries" in given:
            origin = (
                BulkChange.Origin.REVIEW
                if given["in_review"] and "team" in given
                else BulkChange.Origin.SEARCH
            )
            return self._answer(drafts.draft_for_entries(given["entries"], given, origin=origin, **options))
        if unknown := given["search"].keys() - {"q", *TITLES}:
            raise InvalidFields({"search": f"{min(unknown)} is not one of q, {', '.join(TITLES)}."})
        return self._answer(
            drafts.draft_for_search(
                given["search"].get("q", ""), filters_in(given["search"]), given, **options
            )
        )

    @extend_schema(request=HandoverSerializer, responses=_DRAFTED)
    @action(["post"], detail=False)
    def handover(self, request: Request) -> Response:
        return self._answer(
            handovers.draft_handover(actor=caller(request), **checked(HandoverSerializer, request.data))
        )

    @extend_schema(request=UploadSerializer, responses=_DRAFTED)
    @action(["post"], detail=False, parser_classes=[MultiPartParser])
    @may_be_answered_later(UPLOAD)
    def upload(self, request: Request) -> Response:
        """Drafts a bulk change from a CSV, TSV or XLSX file."""
        given = checked(UploadSerializer, request.data)
        file, encoding = given["file"], given["encoding"]
        return self._answer(
            drafts.draft_from_file(file.read(), file.name, actor=caller(request), encoding=encoding)
        )

    @extend_schema(
        parameters=[OpenApiParameter("state", enum=BulkRow.State.values)],
        responses=BulkRowSerializer(many=True),
    )
    @action(["get"], detail=True)
    def rows(self, request: Request, pk: str) -> Response:
        rows, state = self.get_object().rows.all(), request.query_params.get("state")
        page = self.paginate_queryset(rows.filter(state=state) if state else rows)
        return self.get_paginated_response(BulkRowSerializer(page, many=True).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def apply(self, request: Request, pk: str) -> Response:
        """Rows with problems are left out, and so are entries that have changed since the preview."""
        return self._answer(jobs.apply_change(self.get_object(), actor=caller(request)), status.HTTP_200_OK)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def undo(self, request: Request, pk: str) -> Response:
        return self._answer(jobs.undo_change(self.get_object(), actor=caller(request)), status.HTTP_200_OK)
