from django.urls import include, path
from rest_framework.routers import SimpleRouter

from quality_app.alerts import api as alerts_api
from quality_app.alerts import views as alerts
from quality_app.bulk_rules import api as bulk_rules_api
from quality_app.bulk_rules import views as bulk_rules
from quality_app.dashboard import api as dashboard_api
from quality_app.dashboard import views as dashboard
from quality_app.editor import views as editor
from quality_app.incidents import api as incidents_api
from quality_app.incidents import views as incidents
from quality_app.monitors import api as monitors_api
from quality_app.monitors import views as monitors
from quality_app.rows import api as rows_api
from quality_app.rows import views as rows
from quality_app.runs import api, views
from quality_app.samples.api import SampleView
from quality_app.samples.views import sample

router = SimpleRouter(trailing_slash=False)
router.register("scans", api.ScanViewSet, "api-scan")
router.register("scan-runs", api.RunViewSet, "api-scan-run")
router.register("incidents", incidents_api.IncidentViewSet, "api-incident")
router.register("monitor-settings", monitors_api.SettingViewSet, "api-monitor-setting")
router.register("rule-batches", bulk_rules_api.BatchViewSet, "api-rule-batch")
router.register("alerts", alerts_api.AlertViewSet, "api-alert")
router.register("alert-channels", alerts_api.ChannelViewSet, "api-channel")

urlpatterns = [
    path("api/v1/gate", api.GateView.as_view(), name="api-gate"),
    path("api/v1/quality/scores", dashboard_api.ChartView.as_view(), name="api-scores"),
    path("api/v1/scan-runs/<id:pk>/rules/<id:number>/rows", rows_api.RowsView.as_view(), name="api-rows"),
    path("api/v1/rules/<id:pk>/mute", incidents_api.MuteView.as_view(), name="api-mute"),
    path("api/v1/entries/<id:pk>/sample", SampleView.as_view(), name="api-sample"),
    path("entries/<id:pk>/sample", sample, name="sample"),
    path("api/v1/freshness", monitors_api.FreshnessView.as_view(), name="api-freshness"),
    path("api/v1/entries/<id:pk>/loads", monitors_api.LoadsView.as_view(), name="api-loads"),
    path("api/v1/incidents/<id:pk>/answer", monitors_api.AnswerView.as_view(), name="api-incident-answer"),
    path("api/v1/", include(router.urls)),
    path("quality", dashboard.dashboard, name="quality"),
    path("quality/scans", views.scan_list, name="scans"),
    path("quality/scans/<id:pk>", views.scan_page, name="scan"),
    path("quality/scans/<id:pk>/run", views.run_scan, name="run-scan"),
    path("quality/scans/<id:pk>/recheck", views.recheck_scan, name="recheck-scan"),
    path("quality/scans/<id:pk>/accept", incidents.accept_muted_failures, name="accept-failures"),
    path("quality/tables/<id:pk>/cause", incidents.upstream_cause, name="upstream-cause"),
    path("quality/runs/<id:pk>", views.run_page, name="scan-run"),
    path("quality/runs/<id:pk>/cancel", views.cancel_run, name="cancel-scan-run"),
    path("quality/runs/<id:pk>/rules/<id:number>", rows.rule_rows, name="rule-rows"),
    path("quality/rules/<id:pk>/mute", incidents.mute_rule, name="mute-rule"),
    path("quality/tables/<id:pk>/rules", editor.rule_editor, name="rule-editor"),
    path("quality/tables/<id:pk>/profile", views.profile_table, name="profile-table"),
    path("quality/incidents", incidents.incident_list, name="incidents"),
    path("quality/incidents/<id:pk>", incidents.incident_page, name="incident"),
    path("quality/incidents/<id:pk>/act", incidents.act_on_incident, name="act-on-incident"),
    path("quality/incidents/<id:pk>/answer", monitors.answer_finding, name="answer-finding"),
    path("quality/findings/<id:pk>", monitors.finding_incident, name="finding-incident"),
    path("quality/monitors", monitors.monitors_page, name="monitors"),
    path("quality/bulk-rules", bulk_rules.choose_tables, name="bulk-rules"),
    path("quality/bulk-rules/<id:pk>", bulk_rules.batch_page, name="rule-batch"),
    path("quality/alerts", alerts.alerts_page, name="alerts"),
    path("quality/alerts/channels", alerts.add_channel, name="add-channel"),
    path("quality/alerts/channels/<id:pk>", alerts.change_channel, name="change-channel"),
]
