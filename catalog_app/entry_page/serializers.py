from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalog_app.aspects.contributed import described_columns, tags_of
from catalog_app.aspects.current import Aspect, aspects_of, system_data
from catalog_app.aspects.html import overview_content
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.bigquery.facts import facts_of
from catalog_app.custom.services import DEFAULT_GROUP
from catalog_app.entries.models import Entry
from catalog_app.entries.serializers import EntrySerializer, TextOrNull
from portal.api.access import caller
from portal.sources.health import health_of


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
    refresh_schedule = serializers.SerializerMethodField()
    tags = serializers.SerializerMethodField()
    overview = serializers.SerializerMethodField(help_text="Markdown, or HTML as Dataplex stores it.")
    lifecycle = TextOrNull(help_text="certified or deprecated")

    class Meta(EntrySerializer.Meta):
        fields = [
            *EntrySerializer.Meta.fields,
            *("entry_type", "system", "platform", "resource", "labels", "created_at", "modified_at"),
            *(
                "console_url",
                "source_status",
                "columns",
                "sensitive_columns",
                "aspects",
                "use_count",
                "health",
            ),
            *("is_draft", "refresh_schedule", "tags", "overview", "lifecycle"),
        ]

    def to_representation(self, instance: Entry) -> dict[str, Any]:
        self._aspects = aspects_of(instance)
        return super().to_representation(instance)

    def get_refresh_schedule(self, entry: Entry) -> str | None:
        schedule = refresh_schedule(entry, self._aspects, facts_of(entry))
        return schedule.text if schedule else None

    def get_overview(self, entry: Entry) -> str:
        return overview_content(system_data(self._aspects, "overview"))

    def get_tags(self, entry: Entry) -> list[str]:
        return tags_of(self._aspects)

    def get_source_status(self, entry: Entry) -> str:
        return health_of(entry.source).status

    @extend_schema_field(ColumnSerializer(many=True))
    def get_columns(self, entry: Entry) -> Any:
        return ColumnSerializer(described_columns(self._aspects), many=True).data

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


class NewNameSerializer(serializers.Serializer):
    display_name = serializers.CharField(max_length=500)


class NewEntrySerializer(serializers.Serializer):
    entry_type = serializers.CharField(help_text="Its key.")
    entry_id = serializers.CharField()
    project = serializers.CharField(
        required=False, help_text="A Google source, or _portal. The type's by default."
    )
    location = serializers.CharField(required=False, help_text="The type's by default.")
    group = serializers.CharField(default=DEFAULT_GROUP)
    display_name = serializers.CharField(required=False)
    description = serializers.CharField(required=False, allow_blank=True)
    system = serializers.CharField(required=False)
    fqn = serializers.CharField(required=False)
    aspects = serializers.DictField(
        child=serializers.DictField(), default=dict, help_text="Data, by aspect type."
    )
