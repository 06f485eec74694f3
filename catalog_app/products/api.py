from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.aspects.current import aspects_of
from catalog_app.entries.models import Entry
from catalog_app.entries.serializers import EntrySerializer
from catalog_app.ownership.permissions import check_maintains
from catalog_app.products import services
from catalog_app.products.presenters import promise_of
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked


class ProductSerializer(s.Serializer[None]):
    id = s.IntegerField(read_only=True, help_text="It is an entry's, so owners and terms are set as for one.")
    name = s.CharField()
    purpose = s.CharField(default="", allow_blank=True)
    refresh = s.CharField(default="", allow_blank=True, max_length=200)
    tables = s.ListField(child=s.CharField(), default=list)
    promise = s.CharField(read_only=True, help_text="kept, broken or unknown")


class ProductViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Entry]):
    """Data products, Dataplex's and the portal's own."""

    roles = {"list": Role.VIEWER, "retrieve": Role.VIEWER, "create": Role.STEWARD, "update": Role.VIEWER}
    queryset = Entry.objects.none()
    serializer_class = EntrySerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Entry]:
        return services.visible_products(caller(self.request)).select_related("source", "team")

    def _shown(self, product: Entry) -> dict[str, Any]:
        promise = promise_of(product, aspects_of(product), caller(self.request))
        own = {"id": product.pk, "name": product.display_name, "purpose": product.description}
        tables = [each.unique_label for each, _ in promise.tables]
        return own | {"refresh": promise.refresh, "tables": tables, "promise": promise.verdict}

    def _saved(self, product: Entry | None) -> dict[str, Any]:
        given = checked(ProductSerializer, self.request.data)
        return self._shown(services.save_product(product, **given, actor=caller(self.request)))

    @extend_schema(responses=ProductSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self._shown(self.get_object()))

    @extend_schema(request=ProductSerializer, responses={201: ProductSerializer})
    def create(self, request: Request) -> Response:
        return Response(self._saved(None), status.HTTP_201_CREATED)

    @extend_schema(request=ProductSerializer, responses=ProductSerializer)
    def update(self, request: Request, pk: str) -> Response:
        check_maintains(caller(request), product := self.get_object())
        return Response(self._saved(product))
