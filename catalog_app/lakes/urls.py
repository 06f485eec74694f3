from django.urls import include, path
from rest_framework.routers import SimpleRouter

from catalog_app.lakes import api, views

router = SimpleRouter(trailing_slash=False)
router.register("lakes", api.LakeViewSet, "api-lake")
router.register("zones", api.ZoneViewSet, "api-zone")
router.register("lake-assets", api.AssetViewSet, "api-asset")
router.register("lake-entities", api.EntityViewSet, "api-entity")
router.register("lake-actions", api.ActionViewSet, "api-action")
router.register("discovery-scans", api.DiscoveryScanViewSet, "api-discovery-scan")

urlpatterns = [
    path("api/v1/", include(router.urls)),
    path("lakes", views.lake_tree, name="lakes"),
    path("lakes/new", views.add_folder, name="add-folder"),
    path("lakes/zones/<id:pk>", views.zone_page, name="zone"),
    path("lakes/zones/<id:pk>/settings", views.zone_settings, name="zone-settings"),
    path("lakes/zones/<id:pk>/assets", views.add_asset, name="add-asset"),
    path("lakes/assets/<id:pk>/settings", views.asset_settings, name="asset-settings"),
]
