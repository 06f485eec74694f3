from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.entries.owner_names import plain_owners


class TextOrNull(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def to_representation(self, value: Any) -> Any:
        return str(value) or None


class NamedOwnerSerializer(serializers.Serializer):
    name = serializers.CharField()
    email = serializers.CharField(allow_null=True, help_text="Null for a team.")


@extend_schema_field(NamedOwnerSerializer(many=True))
class OwnersField(serializers.ReadOnlyField):
    """Every owner of an entry, teams first."""

    def to_representation(self, value: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return plain_owners(value)


class EntrySerializer(serializers.ModelSerializer):
    fqn = TextOrNull()
    table_id = TextOrNull()
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    team = TextOrNull(source="team.name", help_text="Its team, or else the first person who owns it.")
    owners = OwnersField()
    on_call = TextOrNull()
    inherited_from = TextOrNull(
        source="inherited_from.fqn_or_name", help_text="The FQN of the dataset or other parent."
    )
    url = serializers.CharField(source="get_absolute_url", help_text="The path of its page.")

    class Meta:
        model = Entry
        fields = [
            *("id", "fqn", "table_id", "display_name", "kind", "description", "name", "source"),
            *(
                "project",
                "location",
                "dataset",
                "team",
                "owners",
                "on_call",
                "inherited_from",
                "deleted_at",
                "url",
            ),
        ]


def plain_entry(entry: Entry) -> dict[str, Any]:
    """Returns what EntrySerializer gives for a live entry, in a tenth of the time."""
    return {
        "id": entry.pk,
        "fqn": entry.fqn or None,
        "table_id": entry.table_id or None,
        "display_name": entry.display_name,
        "kind": entry.kind,
        "description": entry.description,
        "name": entry.name,
        "source": entry.source.name,
        "project": entry.project,
        "location": entry.location,
        "dataset": entry.dataset,
        "team": entry.team.name if entry.team else None,
        "owners": plain_owners(entry.owners),
        "on_call": entry.on_call or None,
        "inherited_from": entry.inherited_from.fqn_or_name if entry.inherited_from else None,
        "deleted_at": None,
        "url": entry.get_absolute_url(),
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
