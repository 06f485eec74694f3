from django.urls import include, path
from rest_framework.routers import SimpleRouter

from quality_app.scans import api, views

router = SimpleRouter(trailing_slash=False)
router.register("scans", api.ScanViewSet, "api-scan")
router.register("scan-runs", api.RunViewSet, "api-scan-run")

urlpatterns = [
    path("api/v1/gate", api.GateView.as_view(), name="api-gate"),
    path("api/v1/", include(router.urls)),
    path("quality/scans", views.scan_list, name="scans"),
    path("quality/scans/<id:pk>", views.scan_page, name="scan"),
    path("quality/scans/<id:pk>/run", views.run_scan, name="run-scan"),
    path("quality/runs/<id:pk>", views.run_page, name="scan-run"),
    path("quality/runs/<id:pk>/cancel", views.cancel_run, name="cancel-scan-run"),
]
