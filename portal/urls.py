from django.urls import include, path, register_converter
from rest_framework.routers import SimpleRouter

from portal import charts
from portal.agents.views import McpView
from portal.api import docs
from portal.api.answers import AnswerView
from portal.audit.api import AuditViewSet
from portal.audit.views import audit_page
from portal.converters import IdConverter
from portal.inbox import api as inbox_api
from portal.inbox import views as inbox
from portal.operations.failed_jobs import failed_jobs_page
from portal.operations.metrics import MetricsView
from portal.people import api as accounts_api
from portal.people import views as accounts
from portal.setup import views as setup
from portal.sources import api as sources_api
from portal.sources import views as sources

register_converter(IdConverter, "id")

router = SimpleRouter(trailing_slash=False)
router.register("sources", sources_api.SourceViewSet, "api-source")
router.register("sync-runs", sources_api.SyncRunViewSet, "api-sync-run")
router.register("tokens", accounts_api.TokenViewSet, "api-token")
router.register("audit", AuditViewSet, "api-audit")

urlpatterns = [
    # First, because patterns are tried in order and these are asked for most.
    path("", include("catalog_app.urls")),
    path("", include("lineage_app.urls")),
    path("", include("quality_app.urls")),
    path("sign-in", accounts.sign_in, name="sign-in"),
    path("sign-in/link", accounts.sign_in_by_link, name="sign-in-link"),
    # allauth finds these two by name.
    path("sign-on/<slug:provider_id>", accounts.sign_on, {"step": "login"}, "openid_connect_login"),
    path(
        "sign-on/<slug:provider_id>/callback",
        accounts.sign_on,
        {"step": "callback"},
        "openid_connect_callback",
    ),
    path("setup/people", setup.person_list, name="people"),
    path("setup/people/new", setup.person_page, name="add-person"),
    path("setup/people/<id:pk>", setup.person_page, name="person"),
    path("setup/failed-jobs", failed_jobs_page, name="failed-jobs"),
    path("setup/access", setup.access_page, name="access"),
    path("setup/audit", audit_page, name="audit"),
    path("mcp", McpView.as_view(), name="api-mcp"),
    path("metrics", MetricsView.as_view(), name="api-metrics"),
    path("sign-out", accounts.sign_out, name="sign-out"),
    path("account", accounts.account, name="account"),
    path("account/tokens/<id:pk>/revoke", accounts.revoke_token, name="revoke-token"),
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/count", inbox.inbox_count, name="inbox-count"),
    path("plotly.js", charts.plotly_script, name="plotly"),
    path("sources", sources.source_list, name="sources"),
    path("setup/sources", sources.add_sources, name="add-sources"),
    path("sources/<str:name>", sources.source_detail, name="source"),
    path("sources/<str:name>/settings", sources.change_source, name="change-source"),
    path("sources/<str:name>/sync", sources.sync_source, name="sync-source"),
    path("sources/<str:name>/cancel", sources.cancel_sync, name="cancel-sync"),
    path("sources/<str:name>/approve-deletions", sources.approve_deletions, name="approve-deletions"),
    path("sources/<str:name>/remove", sources.remove_source, name="remove-source"),
    path("api/v1/me", accounts_api.MeView.as_view(), name="api-me"),
    path("api/v1/answers/<slug:ticket>", AnswerView.as_view(), name="api-answer"),
    path("api/v1/inbox", inbox_api.InboxView.as_view(), name="api-inbox"),
    path("api/v1/schema", docs.SchemaView.as_view(), name="api-schema"),
    path("api/v1/docs", docs.docs_page, name="api-docs"),
    path("api/v1/", include(router.urls)),
]

handler404 = "portal.api.docs.not_found"
