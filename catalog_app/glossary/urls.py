from django.urls import include, path
from rest_framework.routers import SimpleRouter

from catalog_app.glossary.api.imports import ImportViewSet
from catalog_app.glossary.api.links import LinkViewSet
from catalog_app.glossary.api.nodes import CategoryViewSet, GlossaryViewSet, TermViewSet
from catalog_app.glossary.api.proposals import ProposalViewSet
from catalog_app.glossary.views import glossaries, imports, links, proposals, terms
from catalog_app.terms.models import Category, Glossary

router = SimpleRouter(trailing_slash=False)
router.register("glossaries", GlossaryViewSet, "api-glossary")
router.register("glossary-categories", CategoryViewSet, "api-category")
router.register("glossary-imports", ImportViewSet, "api-glossary-import")
router.register("terms", TermViewSet, "api-term")
router.register("term-links", LinkViewSet, "api-term-link")
router.register("term-proposals", ProposalViewSet, "api-proposal")

urlpatterns = [
    path("api/v1/", include(router.urls)),
    path("glossary", glossaries.term_list, name="glossary"),
    path("glossary/new", glossaries.add_glossary, name="add-glossary"),
    path("glossary/<id:pk>/edit", glossaries.edit_node, {"model": Glossary}, name="edit-glossary"),
    path("glossary/<id:pk>/export", glossaries.export, name="export-glossary"),
    path("glossary/<id:pk>/categories/new", glossaries.add_category, name="add-category"),
    path("glossary/categories/<id:pk>/edit", glossaries.edit_node, {"model": Category}, name="edit-category"),
    path("glossary/terms/new", terms.add_term, name="add-term"),
    path("glossary/terms/options", links.term_options, name="term-options"),
    path("glossary/terms/<id:pk>", terms.term_page, name="term"),
    path("glossary/terms/<id:pk>/edit", terms.edit_term, name="edit-term"),
    path("glossary/terms/<id:pk>/delete", terms.delete_term, name="delete-term"),
    path("glossary/terms/<id:pk>/restore", terms.restore_term, name="restore-term"),
    path("glossary/terms/<id:pk>/links", links.link_from_term, name="link-from-term"),
    path("entries/<id:pk>/terms", links.link_from_entry, name="link-from-entry"),
    path("glossary/links/options", links.target_options, name="target-options"),
    path("glossary/links/suggested", links.suggestion_list, name="suggested-links"),
    path("glossary/links/<id:pk>/remove", links.unlink, name="unlink"),
    path("glossary/proposals", proposals.proposal_list, name="proposals"),
    path("glossary/proposals/<id:pk>", proposals.proposal_page, name="proposal"),
    path("glossary/imports", imports.import_list, name="glossary-imports"),
    path("glossary/imports/<id:pk>", imports.import_page, name="glossary-import"),
]
