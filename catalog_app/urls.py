from django.urls import include, path
from rest_framework.routers import SimpleRouter

from catalog_app.aspects import api as aspects_api
from catalog_app.aspects import views as aspects
from catalog_app.entries import api as entries_api
from catalog_app.entries import views as entries
from catalog_app.ownership import api as ownership_api
from catalog_app.ownership import setup_views as setup
from catalog_app.ownership import views as ownership
from catalog_app.search import api as search_api
from catalog_app.search import views as search

router = SimpleRouter(trailing_slash=False)
router.register("entries", entries_api.EntryViewSet, "api-entry")
router.register("entry-groups", entries_api.EntryGroupViewSet, "api-entry-group")
router.register("entry-types", entries_api.EntryTypeViewSet, "api-entry-type")
router.register("aspect-types", aspects_api.AspectTypeViewSet, "api-aspect-type")
router.register("edits", aspects_api.EditViewSet, "api-edit")

api = [
    path("overview", search_api.OverviewView.as_view(), name="api-overview"),
    path("search", search_api.SearchView.as_view(), name="api-search"),
    path("owner", ownership_api.OwnerLookupView.as_view(), name="api-owner"),
    path("entries/<id:pk>/owner", ownership_api.EntryOwnerView.as_view(), name="api-entry-owner"),
    path("entries/<id:pk>/lost-aspects", aspects_api.LostAspectsView.as_view(), name="api-lost-aspects"),
    path("ownership-policy", ownership_api.PolicyView.as_view(), name="api-policy"),
    path("ownership-policy/preview", ownership_api.PolicyPreviewView.as_view(), name="api-policy-preview"),
    path("ownership-policy/type", ownership_api.OwnershipTypeView.as_view(), name="api-ownership-type"),
    *router.urls,
]

urlpatterns = [
    path("", search.home, name="home"),
    path("search", search.results, name="search"),
    path("entries/<id:pk>", entries.entry_page, name="entry"),
    path("entries/<id:pk>/owner", ownership.owner_card, name="owner-card"),
    path("entries/<id:pk>/owner/edit", ownership.edit_owner, name="edit-owner"),
    path("entries/<id:pk>/lost-aspects", aspects.settle_lost_aspects, name="lost-aspects"),
    path("edits", aspects.edit_list, name="edits"),
    path("edits/<id:pk>/settle", aspects.settle_edit, name="settle-edit"),
    path("setup/ownership", setup.ownership_setup, name="ownership-setup"),
    path("setup/ownership/type", setup.create_type, name="create-ownership-type"),
    path("api/v1/", include(api)),
]
