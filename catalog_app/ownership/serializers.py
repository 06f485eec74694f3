from rest_framework import serializers

from catalog_app.entries.serializers import OwnersField, TextOrNull


class OwnerSerializer(serializers.Serializer):
    fqn = serializers.CharField(source="fqn_or_name")
    team = TextOrNull(source="team.name")
    on_call = TextOrNull()
    inherited_from = TextOrNull(source="inherited_from.fqn_or_name", help_text="The FQN of the dataset.")
    owners = OwnersField()


class AnswerSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="entry.pk")
    fqn = serializers.CharField(source="entry.fqn_or_name")
    team = TextOrNull(source="entry.team.name")
    on_call = TextOrNull(source="entry.on_call")
    inherited_from = TextOrNull(source="entry.inherited_from.fqn_or_name")
    owners = OwnersField(source="entry.owners")
    origin = TextOrNull(help_text="Where the owner is stated.")
    confirmed_at = serializers.DateTimeField(source="confirmation.at", allow_null=True)
    confirmed_by = TextOrNull(source="confirmation.by_name")
