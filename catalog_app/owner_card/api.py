from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.models import AspectEdit
from catalog_app.edits.api import EditSerializer
from catalog_app.edits.owners import remove_owner, set_owner
from catalog_app.entries.lookup import entries_named, models_named
from catalog_app.entries.models import Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.serializers import TextOrNull
from catalog_app.ownership.claims import RULES
from catalog_app.ownership.explanation import ancestors_of, explain_owner
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.reviews import confirmation_of
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.ownership.serializers import OwnerSerializer
from catalog_app.teams.services import likely_slip
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import checked
from portal.errors import InvalidFields, StateConflict


class OwnerLookupView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(
        parameters=[
            OpenApiParameter("table", required=True, description="A name, an id, an FQN or a console link.")
        ],
        responses=OwnerSerializer,
    )
    def get(self, request: Request) -> Response:
        """Returns who owns a table.

        404 if it is unknown, and 409 with the candidates if several have that name.
        """
        name = request.query_params.get("table", "").strip()
        if not name:
            raise InvalidFields({"table": "Name a table, as in ?table=project.dataset.table."})
        entries = Entry.objects.visible_to(caller(request)).live().select_related("team", "inherited_from")
        needed = (
            "fqn",
            "name",
            "short_name",
            "project",
            "dataset",
            "kind",
            "table_id",
            "on_call",
            "owners",
            "team__name",
        )
        entries = entries.only(*needed, "inherited_from__fqn", "inherited_from__name")
        found = entries_named(entries, name) or models_named(entries, name)
        found = [entry for entry in found if entry.is_table] or found
        if not found:
            raise NotFound("No table has that name.")
        if len(found) > 1:
            raise StateConflict(
                f"Several tables have that name: {', '.join(entry.label for entry in found)}."
            )
        return Response(OwnerSerializer(found[0]).data)


class StatementSerializer(serializers.Serializer):
    entry = serializers.CharField(source="entry.fqn_or_name")
    rule = serializers.ChoiceField((*RULES, "dbt"), source="claim.rule")
    where = serializers.CharField(source="claim.where", help_text="The aspect type, contact role or label.")
    team = TextOrNull()
    on_call = TextOrNull(source="claim.on_call")
    verdict = serializers.ChoiceField(["decides", "agrees", "disagrees", "overridden"])


class ExplainedOwnerSerializer(OwnerSerializer):
    classification = TextOrNull()
    retention = TextOrNull()
    confirmed_at = serializers.DateTimeField(source="confirmation.at", allow_null=True)
    statements = StatementSerializer(many=True)
    edit = EditSerializer(allow_null=True, help_text="The edit that this request made.")
    note = TextOrNull(help_text="Set if this request made a new team whose name looks like a known one's.")


class OwnerChangeSerializer(serializers.Serializer):
    team = serializers.JSONField(required=False, allow_null=True, help_text="Null clears a field.")
    people = serializers.JSONField(required=False, allow_null=True, help_text="Addresses or user names.")
    on_call = serializers.JSONField(required=False, allow_null=True)
    keep_on_call = serializers.BooleanField(
        default=False, help_text="A new team ends today's on-call, unless this is true or on_call is given."
    )
    classification = serializers.JSONField(required=False, allow_null=True)
    retention = serializers.JSONField(required=False, allow_null=True)
    other_fields = serializers.DictField(required=False, help_text="Fields of the type that are not mapped.")
    expected = serializers.DictField(
        required=False, help_text="Values as you saw them; 409 if they have changed."
    )


@extend_schema(responses={200: ExplainedOwnerSerializer})
class EntryOwnerView(APIView):
    """Stewards edit any entry's owner, and owners that of their own entries."""

    roles = dict.fromkeys(["get", "patch", "delete"], Role.VIEWER)

    def get(self, request: Request, pk: int) -> Response:
        """The owner, and what each place says about it."""
        return self._answer(pk, None)

    @extend_schema(request=OwnerChangeSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Edit the ownership aspect. Fields that are left out stay as they are."""
        entry = visible_entry(caller(request), pk)
        check_maintains(caller(request), entry)
        values = checked(OwnerChangeSerializer, request.data)
        options = {name: values.pop(name, None) for name in ("other_fields", "expected", "keep_on_call")}
        note = likely_slip(as_text(values.get("team")), caller(request))
        return self._answer(pk, set_owner(entry, values, actor=caller(request), **options), note)

    def delete(self, request: Request, pk: int) -> Response:
        """Remove the ownership aspect, so that contacts, labels or the dataset decide."""
        return self._answer(pk, remove_owner(visible_entry(caller(request), pk), actor=caller(request)))

    def _answer(self, pk: int, edit: AspectEdit | None, note: str = "") -> Response:
        entry = visible_entry(caller(self.request), pk)
        why = explain_owner(entry, ancestors_of(entry, caller(self.request)), OwnershipRules())
        owner = {
            name: getattr(entry, name)
            for name in ("fqn_or_name", "team", "on_call", "inherited_from", "owners")
        }
        return Response(
            ExplainedOwnerSerializer(
                owner | vars(why) | {"edit": edit, "note": note, "confirmation": confirmation_of(entry)}
            ).data
        )
