from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalog_app.aspects.current import Aspect, aspects_of, system_data
from catalog_app.entries.columns import columns_of
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from portal.api.access import caller
from portal.sources.health import health_of


class TextOrNull(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def to_representation(self, value: Any) -> Any:
        return str(value) or None


class EntrySerializer(serializers.ModelSerializer):
    fqn = TextOrNull()
    table_id = TextOrNull()
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    team = TextOrNull(source="team.name")
    on_call = TextOrNull()
    inherited_from = TextOrNull(
        source="inherited_from.fqn_or_name", help_text="The FQN of the dataset or other parent."
    )
    url = serializers.CharField(source="get_absolute_url", help_text="The path of its page.")

    class Meta:
        model = Entry
        fields = [
            *("id", "fqn", "table_id", "display_name", "kind", "description", "name", "source"),
            *("project", "location", "dataset", "team", "on_call", "inherited_from", "deleted_at", "url"),
        ]


class ColumnSerializer(serializers.Serializer):
    path = serializers.CharField(help_text="Dotted for a nested column.")
    name = serializers.CharField()
    data_type = serializers.CharField()
    mode = serializers.CharField()
    description = serializers.CharField()


class AspectSerializer(serializers.Serializer):
    key = serializers.CharField()
    type = serializers.CharField()
    path = serializers.CharField(help_text="Empty on the entry itself, Schema.NAME on a column.")
    data = serializers.JSONField(  # type: ignore[assignment]
        allow_null=True,
        help_text="With unsent edits applied. Null if it needs the right to sensitive values.",
    )
    hidden = serializers.BooleanField(help_text="The last sync was not shown its data.")
    unsent_edits = serializers.ListField(child=serializers.IntegerField())


class EntryDetailSerializer(EntrySerializer):
    entry_type = TextOrNull(source="entry_type.key")
    labels = serializers.DictField(child=serializers.CharField())
    source_status = serializers.SerializerMethodField(
        help_text="fresh, imported, waiting, held, stale or failing"
    )
    columns = serializers.SerializerMethodField()
    aspects = serializers.SerializerMethodField()

    class Meta(EntrySerializer.Meta):
        fields = [
            *EntrySerializer.Meta.fields,
            *("entry_type", "system", "platform", "resource", "labels", "created_at", "modified_at"),
            *("console_url", "source_status", "columns", "aspects"),
        ]

    def to_representation(self, instance: Entry) -> dict[str, Any]:
        self._aspects = aspects_of(instance)
        return super().to_representation(instance)

    def get_source_status(self, entry: Entry) -> str:
        return health_of(entry.source).status

    @extend_schema_field(ColumnSerializer(many=True))
    def get_columns(self, entry: Entry) -> Any:
        return ColumnSerializer(columns_of(system_data(self._aspects, "schema")), many=True).data

    @extend_schema_field(AspectSerializer(many=True))
    def get_aspects(self, entry: Entry) -> list[dict[str, Any]]:
        return [self._described(aspect) for aspect in self._aspects if aspect.exists]

    def _described(self, aspect: Aspect) -> dict[str, Any]:
        return {
            "key": aspect.key,
            "type": aspect.type.key,
            "path": aspect.path,
            "data": aspect.data if aspect.type.is_readable_by(caller(self.context["request"])) else None,
            "hidden": bool(aspect.remote and aspect.remote.hidden),
            "unsent_edits": [edit.pk for edit in aspect.edits],
        }


class ChangeSerializer(serializers.Serializer):
    field = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class EventSerializer(serializers.Serializer):
    at = serializers.DateTimeField()
    action = serializers.CharField()
    summary = serializers.CharField()
    origin = serializers.CharField(help_text="portal, dataplex or export")
    actor = TextOrNull()
    changes = ChangeSerializer(many=True)


class EntryGroupSerializer(serializers.ModelSerializer):
    class Meta:
        model = EntryGroup
        fields = ["name", "project", "location", "display_name", "description", "labels", "deleted_at"]


class EntryTypeSerializer(serializers.ModelSerializer):
    class Meta:
        model = EntryType
        fields = [
            "key",
            "display_name",
            "description",
            "labels",
            "origin",
            "aliases",
            "required_aspects",
            "deleted_at",
        ]
