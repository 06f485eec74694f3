from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.serializers import EntryTypeSerializer
from catalog_app.types.services import save_type
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import checked
from portal.errors import InvalidFields
from portal.sources.services import PORTAL_SOURCE


class AspectTypeSerializer(serializers.ModelSerializer):
    class Meta:
        model = AspectType
        fields = [
            *("key", "display_name", "description", "labels", "origin", "template", "holds_data"),
            *("marks_sensitive", "deleted_at"),
        ]


class TypeChangeSerializer(serializers.Serializer):
    key = serializers.CharField(
        required=False,
        help_text=f"Of a new type: PROJECT.LOCATION.ID. The project {PORTAL_SOURCE} keeps it in the portal.",
    )
    display_name = serializers.CharField(required=False, allow_blank=True)
    description = serializers.CharField(required=False, allow_blank=True)


class AspectTypeChangeSerializer(TypeChangeSerializer):
    template = serializers.DictField(
        required=False, help_text="Dataplex's metadataTemplate. Indexes may be left out."
    )
    marks_sensitive = serializers.ChoiceField(AspectType.Marks.values, required=False)


class EntryTypeChangeSerializer(TypeChangeSerializer):
    aliases = serializers.ListField(
        child=serializers.CharField(max_length=100), required=False, max_length=20
    )
    required_aspects = serializers.ListField(child=serializers.CharField(), required=False, max_length=100)


class TypeViewSet(mixins.RetrieveModelMixin, mixins.ListModelMixin, viewsets.GenericViewSet):
    roles = {"list": Role.VIEWER, "retrieve": Role.VIEWER, "create": Role.ADMIN, "partial_update": Role.ADMIN}
    lookup_field = "key"
    lookup_value_regex = "[^/]+"
    model: Any
    change_serializer: type[TypeChangeSerializer]

    def get_queryset(self) -> QuerySet[Any]:
        return self.model.visible_to(caller(self.request))

    def create(self, request: Request) -> Response:
        changes = checked(self.change_serializer, request.data)
        name = TypeName.parse(changes.pop("key", ""))
        if name is None:
            raise InvalidFields({"key": "Give a key such as my-project.global.retention."})
        row = save_type(self.model, name, actor=caller(request), is_new=True, **changes)
        return Response(self.get_serializer(row).data, status.HTTP_201_CREATED)

    def partial_update(self, request: Request, key: str) -> Response:
        row, changes = self.get_object(), checked(self.change_serializer, request.data)
        if changes.pop("key", key) != key:
            raise InvalidFields({"key": "A type's key cannot be changed."})
        return Response(
            self.get_serializer(save_type(self.model, row.name, actor=caller(request), **changes)).data
        )


@extend_schema_view(
    create=extend_schema(request=AspectTypeChangeSerializer),
    partial_update=extend_schema(request=AspectTypeChangeSerializer),
)
class AspectTypeViewSet(TypeViewSet):
    model, queryset = AspectType, AspectType.objects.none()
    serializer_class, change_serializer = AspectTypeSerializer, AspectTypeChangeSerializer


@extend_schema_view(
    create=extend_schema(request=EntryTypeChangeSerializer),
    partial_update=extend_schema(request=EntryTypeChangeSerializer),
)
class EntryTypeViewSet(TypeViewSet):
    model, queryset = EntryType, EntryType.objects.none()
    serializer_class, change_serializer = EntryTypeSerializer, EntryTypeChangeSerializer
