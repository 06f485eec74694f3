import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from catalog_app.custom import services as custom
from catalog_app.entries import serializers
from catalog_app.entries.models import Entry, EntryGroup
from catalog_app.entries.names import EntryName
from catalog_app.entry_page.serializers import EntryDetailSerializer, NewEntrySerializer, NewNameSerializer
from catalog_app.entry_page.timeline import event_for
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.audit.log import records_about
from portal.errors import InvalidFields


class EntryFilter(django_filters.FilterSet):
    source = django_filters.CharFilter("source__name")
    project = django_filters.CharFilter()
    dataset = django_filters.CharFilter()
    kind = django_filters.CharFilter()
    table_id = django_filters.CharFilter()
    parent = django_filters.NumberFilter(method="children_of", max_value=2**62, help_text="An entry's id.")
    deleted = django_filters.BooleanFilter(
        "deleted_at", "isnull", exclude=True, help_text="True lists what was deleted upstream instead."
    )

    def children_of(self, entries: QuerySet[Entry], name: str, parent: int) -> QuerySet[Entry]:
        return entries.filter(parent_key__in=Entry.objects.filter(pk=parent).values("name_key"))


class EntryViewSet(viewsets.ReadOnlyModelViewSet):
    """Tables, views, datasets and every other entry."""

    roles = dict.fromkeys(["list", "retrieve", "history", "partial_update"], Role.VIEWER)
    roles |= dict.fromkeys(["create", "destroy"], Role.STEWARD)
    queryset = Entry.objects.none()
    filterset_class: type[EntryFilter] | None = EntryFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Entry]:
        entries = Entry.objects.visible_to(caller(self.request))
        if self.action == "list" and not self.request.query_params.get("deleted"):
            entries = entries.live()
        if self.action == "list":
            entries = entries.assets()
        return entries.select_related("source", "team", "inherited_from").order_by("id")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return serializers.EntrySerializer if self.action == "list" else EntryDetailSerializer

    @extend_schema(request=NewEntrySerializer, responses={201: EntryDetailSerializer})
    def create(self, request: Request) -> Response:
        """Create a custom entry. It is refused without the aspects that its type requires."""
        user, given = caller(request), checked(NewEntrySerializer, request.data)
        key = given.pop("entry_type")
        entry_type = next((each for each in custom.usable_entry_types(user) if each.key == key), None)
        if entry_type is None:
            raise InvalidFields({"entry_type": f"There is no entry type {key} for custom entries."})
        place = (given.pop(part, getattr(entry_type, part)).lower() for part in ("project", "location"))
        name = EntryName(next(place), next(place), given.pop("group"), given.pop("entry_id"))
        entry = custom.create_entry(name, entry_type, given.pop("aspects"), actor=user, **given)
        return Response(self.get_serializer(entry).data, status.HTTP_201_CREATED)

    @extend_schema(request=NewNameSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename a custom entry, as its owner or a steward. One that Dataplex has is renamed there first."""
        check_maintains(user := caller(request), entry := self.get_object())
        custom.rename(entry, checked(NewNameSerializer, request.data)["display_name"], actor=user)
        return Response(self.get_serializer(self.get_object()).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a custom entry that Dataplex does not have."""
        custom.delete_draft(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(responses=serializers.EventSerializer(many=True))
    @action(["get"], detail=True, filterset_class=None)
    def history(self, request: Request, pk: str) -> Response:
        """Changes made in the portal and seen upstream, newest first."""
        entry, user = self.get_object(), caller(request)
        records = self.paginate_queryset(records_about(entry, user.hidden_scope_ids)) or []
        events = [event_for(record, entry, user) for record in records]
        return self.get_paginated_response(serializers.EventSerializer(events, many=True).data)


class EntryGroupViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    roles = {"list": Role.VIEWER}
    queryset = EntryGroup.objects.none()
    serializer_class = serializers.EntryGroupSerializer

    def get_queryset(self) -> QuerySet[EntryGroup]:
        return EntryGroup.objects.visible_to(caller(self.request))
