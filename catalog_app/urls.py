from django.urls import include, path
from rest_framework.routers import SimpleRouter

from catalog_app import admin
from catalog_app.bigquery import api as bigquery_api
from catalog_app.bigquery import views as bigquery
from catalog_app.bulk import api as bulk_api
from catalog_app.bulk import views as bulk
from catalog_app.conversations import api as conversations_api
from catalog_app.conversations import views as conversations
from catalog_app.coverage import api as coverage_api
from catalog_app.coverage import views as coverage
from catalog_app.custom import views as custom_views
from catalog_app.descriptions.api import DescriptionView
from catalog_app.edits import api as edits_api
from catalog_app.edits import views as edits
from catalog_app.entry_page import api as entries_api
from catalog_app.entry_page.views import aspects as entry_aspects
from catalog_app.entry_page.views import curation
from catalog_app.entry_page.views import files as entry_files
from catalog_app.entry_page.views import owners as entry_owners
from catalog_app.entry_page.views import page as entries
from catalog_app.home.views import home
from catalog_app.owner_card import api as owner_api
from catalog_app.policy import api as policy_api
from catalog_app.policy import views as policy
from catalog_app.products import api as products_api
from catalog_app.products import views as products
from catalog_app.reviews import views as reviews
from catalog_app.search import api as search_api
from catalog_app.search import views as search
from catalog_app.statuses.api import StatusView
from catalog_app.suggestions import api as suggestion_api
from catalog_app.suggestions import views as suggestion_views
from catalog_app.teams import api as team_api
from catalog_app.teams import views as team_views
from catalog_app.types import api as types_api
from catalog_app.types import views as type_views
from portal.outbox import api as outbox_api
from portal.outbox import views as outbox

router = SimpleRouter(trailing_slash=False)
router.register("entries", entries_api.EntryViewSet, "api-entry")
router.register("entry-groups", entries_api.EntryGroupViewSet, "api-entry-group")
router.register("entry-types", types_api.EntryTypeViewSet, "api-entry-type")
router.register("aspect-types", types_api.AspectTypeViewSet, "api-aspect-type")
router.register("edits", edits_api.EditViewSet, "api-edit")
router.register("writes", outbox_api.WriteViewSet, "api-write")
router.register("teams", team_api.TeamViewSet, "api-team")
router.register("owner-suggestions", suggestion_api.SuggestionViewSet, "api-suggestion")
router.register("bulk-changes", bulk_api.BulkChangeViewSet, "api-bulk-change")
router.register("requests", conversations_api.RequestViewSet, "api-request")
router.register("products", products_api.ProductViewSet, "api-product")

api = [
    path("entries/<id:pk>/description", DescriptionView.as_view(), name="api-description"),
    path("entries/<id:pk>/status", StatusView.as_view(), name="api-status"),
    path("entries/<id:pk>/follow", conversations_api.FollowView.as_view(), name="api-follow"),
    path("follows", conversations_api.FollowList.as_view(), name="api-follows"),
    path("overview", search_api.OverviewView.as_view(), name="api-overview"),
    path("search", search_api.SearchView.as_view(), name="api-search"),
    path("search/gaps", search_api.GapsView.as_view(), name="api-search-gaps"),
    path("entries/<id:pk>/trust", search_api.TrustView.as_view(), name="api-trust"),
    path("search/suggestions", search_api.SuggestView.as_view(), name="api-suggest"),
    path("search/export", search_api.ExportView.as_view(), name="api-search-export"),
    path("coverage", coverage_api.CoverageView.as_view(), name="api-coverage"),
    path("coverage/gaps", coverage_api.WorkListView.as_view(), name="api-gaps"),
    path("reviews/evidence", team_api.EvidenceView.as_view(), name="api-evidence"),
    path("entries/<id:pk>/access", bigquery_api.AccessView.as_view(), name="api-access"),
    path("entries/<id:pk>/aspects/<str:key>", edits_api.EntryAspectView.as_view(), name="api-entry-aspect"),
    path("owner", owner_api.OwnerLookupView.as_view(), name="api-owner"),
    path("entries/<id:pk>/owner", owner_api.EntryOwnerView.as_view(), name="api-entry-owner"),
    path("entries/<id:pk>/lost-aspects", edits_api.LostAspectsView.as_view(), name="api-lost-aspects"),
    path("ownership-policy", policy_api.PolicyView.as_view(), name="api-policy"),
    path("ownership-policy/preview", policy_api.PolicyPreviewView.as_view(), name="api-policy-preview"),
    path("ownership-policy/type", policy_api.OwnershipTypeView.as_view(), name="api-ownership-type"),
    *router.urls,
]

urlpatterns = [
    path("api/v1/", include(api)),
    path("", include("catalog_app.glossary.urls")),
    path("", include("catalog_app.lakes.urls")),
    path("", home, name="home"),
    path("search", search.results, name="search"),
    path("search/paste", search.paste, name="search-paste"),
    path("search/suggestions", search.suggest, name="suggest"),
    path("search/export", search.export, name="search-export"),
    path("setup/searches", search.gaps_page, name="search-gaps"),
    path("search/help", search.syntax_help, name="search-help"),
    path("search/assign", bulk.assign_results, name="assign-results"),
    path("entries/new", custom_views.add_entry, name="add-entry"),
    path("entries/<id:pk>", entries.entry_page, name="entry"),
    path("catalog/<path:name>", entries.entry_by_name, name="entry-by-name"),
    path("entries/<id:pk>/description", curation.edit_description, name="edit-description"),
    path("entries/<id:pk>/status", curation.edit_status, name="edit-status"),
    path("entries/<id:pk>/follow", conversations.follow, name="follow"),
    path("entries/<id:pk>/ask", conversations.ask, name="ask"),
    path("requests/<id:pk>/decide", conversations.decide, name="decide-request"),
    path("products", products.product_list, name="products"),
    path("products/new", products.add_product, name="add-product"),
    path("products/<id:pk>/edit", products.edit_product, name="edit-product"),
    path("entries/<id:pk>/owner", entry_owners.owner_card, name="owner-card"),
    path("entries/<id:pk>/owner/edit", entry_owners.edit_owner, name="edit-owner"),
    path("entries/<id:pk>/lost-aspects", edits.settle_lost_aspects, name="lost-aspects"),
    path("entries/<id:pk>/owner/suggest", entry_owners.suggest_owner, name="suggest-owner"),
    path("entries/<id:pk>/owner/confirm", reviews.confirm_owner, name="confirm-owner"),
    path("entries/<id:pk>/aspect", entry_aspects.edit_aspect, name="edit-aspect"),
    path("entries/<id:pk>/access", bigquery.check_access, name="check-access"),
    path("entries/<id:pk>/files", entry_files.manage_entity, name="manage-entity"),
    path("entries/<id:pk>/files/regroup", entry_files.regroup_files, name="regroup-files"),
    path("entries/<id:pk>/delete", custom_views.delete_entry, name="delete-entry"),
    path("suggestions/<id:pk>/decide", suggestion_views.decide_suggestion, name="decide-suggestion"),
    path("teams", team_views.team_list, name="teams"),
    path("teams/new", team_views.add_team, name="add-team"),
    path("teams/<id:pk>", team_views.team_page, name="team"),
    path("teams/<id:pk>/edit", team_views.edit_team, name="edit-team"),
    path("teams/<id:pk>/spellings", team_views.merge_team, name="merge-team"),
    path("teams/<id:pk>/review", reviews.review_team, name="review-team"),
    path("reviews", reviews.review_list, name="reviews"),
    path("reviews/evidence", reviews.export_evidence, name="evidence"),
    path("coverage", coverage.coverage_page, name="coverage"),
    path("bulk", bulk.change_list, name="bulk-changes"),
    path("bulk/<id:pk>", bulk.change_page, name="bulk-change"),
    path("writes/<id:pk>/settle", outbox.settle_write, name="settle-write"),
    path("edits", edits.edit_list, name="edits"),
    path("edits/<id:pk>/settle", edits.settle_edit, name="settle-edit"),
    path("setup/ownership", policy.ownership_setup, name="ownership-setup"),
    path("setup/ownership/type", policy.create_type, name="create-ownership-type"),
    path("setup/types", type_views.type_list, name="types"),
    path("setup/aspect-types/new", type_views.aspect_type_page, name="add-aspect-type"),
    path("setup/aspect-types/<id:pk>", type_views.aspect_type_page, name="aspect-type"),
    path("setup/entry-types/new", type_views.entry_type_page, name="add-entry-type"),
    path("setup/entry-types/<id:pk>", type_views.entry_type_page, name="entry-type"),
    path("admin", admin.to_index, name="to-admin"),
    path("admin/", admin.site.urls),
]
