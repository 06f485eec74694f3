from django.urls import include, path
from rest_framework.routers import SimpleRouter

from lineage_app import api
from lineage_app.personal_data.api import SuspectList
from lineage_app.usage.api import UnusedList, UsageView
from lineage_app.views import graph, jobs, suspects, usage, uses

router = SimpleRouter(trailing_slash=False)
router.register("jobs", api.JobViewSet, "api-lineage-job")

urlpatterns = [
    path("api/v1/lineage", api.EventView.as_view(), name="api-lineage"),
    path("api/v1/lineage/graph", api.GraphView.as_view(), name="api-lineage-graph"),
    path("api/v1/lineage/impact", api.ImpactView.as_view(), name="api-impact"),
    path("api/v1/lineage/check", api.CheckView.as_view(), name="api-lineage-check"),
    path("api/v1/lineage/personal-data", api.PersonalDataView.as_view(), name="api-personal-data"),
    path("api/v1/lineage/suspects", SuspectList.as_view(), name="api-suspects"),
    path("api/v1/lineage/unused", UnusedList.as_view(), name="api-unused"),
    path("api/v1/entries/<id:pk>/usage", UsageView.as_view(), name="api-usage"),
    path("api/v1/lineage/dbt", api.DbtView.as_view(), name="api-dbt"),
    path("api/v1/lineage/assertions", api.AssertionList.as_view(), name="api-assertions"),
    path("api/v1/lineage/", include(router.urls)),
    path("lineage", graph.lineage_page, name="lineage"),
    path("lineage/drawer", graph.drawer, name="lineage-drawer"),
    path("lineage/impact", uses.impact_page, name="impact"),
    path("lineage/personal-data", uses.personal_data_page, name="personal-data"),
    path("lineage/personal-data/decide", uses.decide_personal_data, name="decide-personal-data"),
    path("lineage/personal-data/suspects", suspects.suspects_page, name="suspects"),
    path("lineage/personal-data/suspects/decide", suspects.decide, name="decide-suspects"),
    path("lineage/unused", usage.unused_page, name="unused"),
    path("lineage/dbt", jobs.upload_dbt, name="upload-dbt"),
    path("lineage/jobs/<id:pk>", jobs.job_page, name="lineage-job"),
    path("lineage/jobs/<id:pk>/remove", jobs.remove_job, name="remove-lineage-job"),
]
