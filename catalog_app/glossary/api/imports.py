from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from catalog_app.glossary.api.serializers import ImportDetailSerializer, ImportSerializer, text
from catalog_app.glossary.files import imports
from catalog_app.glossary.files.undo import undo_import
from catalog_app.terms.models import GlossaryImport
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.answers import may_be_answered_later
from portal.api.conventions import ID, checked
from portal.files.text import UTF8
from portal.work.slow_requests import UPLOAD


class GlossaryUploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    encoding = serializers.CharField(default=UTF8, help_text="Of a text file without a byte-order mark.")
    glossary = text(default="", help_text="Needed if there are several. One that is not there is made.")


class ImportViewSet(viewsets.ReadOnlyModelViewSet):
    """Terms from a CSV, TSV or XLSX file: upload it for a preview, apply it, and undo it if need be."""

    roles = dict.fromkeys(["list", "retrieve", "create", "apply", "undo"], Role.STEWARD)
    queryset = GlossaryImport.objects.none()
    parser_classes = [MultiPartParser]
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[GlossaryImport]:
        files = GlossaryImport.objects.visible_to(caller(self.request))
        return files if self.action == "retrieve" else files.defer("sheet", "terms", "errors")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return ImportSerializer if self.action == "list" else ImportDetailSerializer

    @extend_schema(request=GlossaryUploadSerializer)
    @may_be_answered_later(UPLOAD)
    def create(self, request: Request) -> Response:
        user, given = caller(request), checked(GlossaryUploadSerializer, request.data)
        file = imports.read_import(
            given["file"].read(),
            given["file"].name,
            given["glossary"],
            actor=user,
            encoding=given["encoding"],
        )
        return Response(
            self.get_serializer(imports.keep_preview(file, actor=user)).data, status.HTTP_201_CREATED
        )

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def apply(self, request: Request, pk: str) -> Response:
        """Whole or not at all. If the glossary has changed since the preview, that is renewed, with a 409."""
        return Response(
            self.get_serializer(imports.apply_import(self.get_object(), actor=caller(request))).data
        )

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def undo(self, request: Request, pk: str) -> Response:
        """What has changed since stays, and is named in the notes."""
        return Response(self.get_serializer(undo_import(self.get_object(), actor=caller(request))).data)
