"""What the glossary's routes take and give. Categories and other terms go by name, as they do in files."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalog_app.entries.serializers import ChangeSerializer, EventSerializer, TextOrNull
from catalog_app.glossary.files.imports import CHANGES, counts_of
from catalog_app.glossary.presenters import Wording
from catalog_app.glossary.validation import MOST_ITEMS
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import GlossaryImport, Link, Node, Proposal, Status
from portal.accounts.models import User
from portal.api.conventions import Id
from portal.outbox.models import OutboxItem


def text(**options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **options)


def _names(**options: Any) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(), required=False, max_length=MOST_ITEMS, **options
    )


def seen_version() -> Id:
    return Id(required=False, help_text="The version that you saw. Changes since then stay, or give a 409.")


class ContactSerializer(serializers.Serializer):
    role = text(default="")
    name = text(default="")
    id = text(default="", help_text="An email address.")


class GlossaryWordsSerializer(serializers.Serializer):
    name = serializers.CharField(required=False)
    definition = text()


class CategoryWordsSerializer(GlossaryWordsSerializer):
    category = text(help_text="The path of the category that it lies in, such as Finance > Revenue.")


class TermWordsSerializer(CategoryWordsSerializer):
    overview = text(help_text="Markdown.")
    synonyms = _names(help_text="Words, or the names of terms.")
    related = _names(help_text="A term of another glossary is written `Name @key`.")
    contacts = ContactSerializer(many=True, required=False)
    status = serializers.ChoiceField(Status.values, required=False)
    replacement = text()


class NodeSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    resource_id = serializers.CharField()
    dataplex_name = serializers.CharField(
        allow_null=True, help_text="Null in a glossary of the portal alone."
    )
    version = serializers.IntegerField()
    updated_at = serializers.DateTimeField()
    deleted_at = serializers.DateTimeField(allow_null=True)
    write = serializers.CharField(allow_null=True, help_text="The state of a write that has not arrived.")
    url = serializers.CharField(help_text="The path of its page.")


class GlossarySerializer(NodeSerializer, GlossaryWordsSerializer):
    key = serializers.CharField()


class CategorySerializer(NodeSerializer, CategoryWordsSerializer):
    glossary = serializers.CharField(help_text="Its key.")


class TermSerializer(NodeSerializer, TermWordsSerializer):
    glossary = serializers.CharField(help_text="Its key.")


def described_nodes(model: Any, pks: Iterable[int], user: User) -> list[dict[str, Any]]:
    """Describes glossaries, categories or terms for their serializers."""
    workspace = Workspace()
    nodes: list[Node] = workspace.fetch(model, pks)
    waiting = OutboxItem.objects.filter(lane__in=[node.lane for node in nodes], closed_at=None)
    writes, wordings = (
        dict(waiting.values_list("lane", "state")),
        {each: Wording(workspace, each, user) for each in {node.home for node in nodes}},
    )
    for wording in list(wordings.values())[:1]:
        wording.prepare(map(workspace.values, nodes))
    return [
        wordings[node.home].describe(workspace.values(node))
        | {name: getattr(node, name) for name in ("resource_id", "version", "updated_at", "deleted_at")}
        | {"id": node.pk, "url": node.get_absolute_url(), "write": writes.get(node.lane)}
        | {
            "key": node.home.key,
            "glossary": node.home.key,
            "dataplex_name": node.resource if node.home.in_dataplex else None,
        }
        for node in nodes
    ]


class TermEventSerializer(EventSerializer):
    version = serializers.IntegerField(allow_null=True, help_text="The version that it made.")
    proposal = serializers.IntegerField(allow_null=True)
    comment = serializers.CharField()


class LinkSerializer(serializers.ModelSerializer):
    term_name = serializers.CharField(source="term.name")
    definition = serializers.CharField(source="term.definition")
    table = serializers.CharField(source="entry.unique_label")
    column = TextOrNull()

    class Meta:
        model = Link
        fields = ["id", "term", "term_name", "definition", "entry", "table", "column", "is_unsent"]


class ProposalSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="proposal.pk")
    term = serializers.IntegerField(source="proposal.term_id")
    term_name = serializers.CharField(source="proposal.term.name")
    term_version = serializers.IntegerField(source="proposal.term.version")
    is_new_term = serializers.BooleanField(source="proposal.is_of_new_term")
    state = serializers.ChoiceField(Proposal.State.values, source="proposal.state")
    changes = ChangeSerializer(many=True)
    overtaken = ChangeSerializer(many=True, help_text="What others have changed in the same fields since.")
    author = TextOrNull(source="proposal.author_name")
    reason = serializers.CharField(source="proposal.reason")
    created_at = serializers.DateTimeField(source="proposal.created_at")
    decided_by = TextOrNull(source="proposal.decided_by")
    decided_at = serializers.DateTimeField(source="proposal.decided_at", allow_null=True)
    comment = serializers.CharField(source="proposal.comment")


class ImportedTermSerializer(serializers.Serializer):
    row = serializers.IntegerField()
    name = serializers.CharField()
    definition = serializers.CharField()
    category = serializers.CharField()
    synonyms = serializers.ListField(child=serializers.CharField())
    status = serializers.CharField()
    change = serializers.ChoiceField(CHANGES)
    cells = ChangeSerializer(many=True)


class ImportSerializer(serializers.ModelSerializer):
    glossary = serializers.CharField(source="glossary_key")

    class Meta:
        model = GlossaryImport
        fields = ["id", "file_name", "glossary", "state", "created_at"]


class ImportDetailSerializer(ImportSerializer):
    counts = serializers.SerializerMethodField()
    terms = serializers.SerializerMethodField()
    notes = serializers.ListField(child=serializers.CharField())

    class Meta(ImportSerializer.Meta):
        fields = [*ImportSerializer.Meta.fields, "counts", "errors", "notes", "terms"]

    def get_counts(self, file: GlossaryImport) -> dict[str, int]:
        return counts_of(file)

    @extend_schema_field(ImportedTermSerializer(many=True))
    def get_terms(self, file: GlossaryImport) -> list[dict[str, Any]]:
        """They are stored in this shape, and there may be thousands."""
        return file.terms
