from typing import Any

from rest_framework import serializers

from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Zone
from catalog_app.lakes.tables import ddl_of
from portal.api.conventions import Id

_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
_RESOURCE = ("id", "resource_id", "display_name", "description", "state")


class AssetSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text="folder, bucket or dataset")

    class Meta:
        model = Asset
        fields = [
            *_RESOURCE,
            "zone",
            "kind",
            "path",
            "settings",
            "discovery_state",
            "problems",
            "last_run_at",
            "next_run_at",
        ]


class ZoneSerializer(serializers.ModelSerializer):
    type = serializers.CharField(help_text="raw or curated")
    assets = AssetSerializer(many=True)

    class Meta:
        model = Zone
        fields = [*_RESOURCE, "lake", "type", "path", "settings", "assets"]


class LakeSerializer(serializers.ModelSerializer):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    zones = ZoneSerializer(many=True)

    class Meta:
        model = Lake
        fields = [*_RESOURCE, "source", "location", "zones"]


class EntitySerializer(serializers.ModelSerializer):
    name = serializers.CharField()
    columns = serializers.SerializerMethodField(help_text="Without the partition keys.")
    partitions = serializers.ListField(source="partition_keys", child=serializers.CharField())
    user_managed = serializers.SerializerMethodField(help_text="Which of name and schema a person has set.")
    bigquery = serializers.SerializerMethodField(help_text="compatible, reasons and ddl")

    class Meta:
        model = Entity
        fields = [
            *("id", "entry", "zone", "asset", "name", "path", "is_fileset", "format", "file_count", "size"),
            *("modified_at", "columns", "partitions", "user_managed", "is_missing", "notes", "bigquery"),
            "is_joined",
        ]

    def get_columns(self, entity: Entity) -> list[dict[str, str]]:
        return [{"name": each.name, "type": each.sql_type, "mode": each.mode} for each in entity.schema]

    def get_user_managed(self, entity: Entity) -> list[str]:
        return (["name"] if entity.user_name else []) + (["schema"] if entity.user_schema else [])

    def get_bigquery(self, entity: Entity) -> dict[str, Any]:
        return {
            "compatible": entity.is_compatible,
            "reasons": entity.obstacles,
            "ddl": ddl_of(entity) or None,
        }


class ActionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Action
        fields = ["id", "lake", "zone", "asset", "kind", "path", "message", "remedy", "detected_at"]


class DiscoveryScanSerializer(serializers.ModelSerializer):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]

    class Meta:
        model = DiscoveryScan
        fields = [
            *_RESOURCE,
            "source",
            "location",
            "bucket",
            "settings",
            "dataset",
            "statistics",
            "last_run_at",
        ]


class NewFolderSerializer(serializers.Serializer):
    name = serializers.CharField()
    path = serializers.CharField()


class NewAssetSerializer(serializers.Serializer):
    zone = Id()
    folder = serializers.CharField(help_text="Its path inside the zone's folder.")


class SettingsSerializer(serializers.Serializer):
    enabled = serializers.BooleanField(**_OPTIONAL)
    schedule = serializers.CharField(**_OPTIONAL, help_text="Cron, in UTC unless it starts with CRON_TZ=.")
    include = serializers.ListField(child=serializers.CharField(), **_OPTIONAL)
    exclude = serializers.ListField(child=serializers.CharField(), **_OPTIONAL)
    delimiter = serializers.CharField(**_OPTIONAL, trim_whitespace=False)
    header_rows = serializers.IntegerField(**_OPTIONAL)
    encoding = serializers.CharField(**_OPTIONAL)
    infer_types = serializers.BooleanField(**_OPTIONAL)
    date_order = serializers.CharField(**_OPTIONAL, help_text="dmy or mdy")
    decimal_mark = serializers.CharField(**_OPTIONAL, help_text="point or comma")
    quoting = serializers.CharField(**_OPTIONAL, help_text="double, backslash or none")


class ZoneChangeSerializer(SettingsSerializer):
    type = serializers.CharField(required=False, help_text="raw or curated")


class JoinSerializer(serializers.Serializer):
    entities = serializers.ListField(child=Id(), max_length=10_000, help_text="Tables in the same folder.")


class EntityChangeSerializer(serializers.Serializer):
    name = serializers.CharField(**_OPTIONAL, allow_blank=True)
    schema = serializers.CharField(**_OPTIONAL, allow_blank=True, help_text="A name and a type on each line.")
