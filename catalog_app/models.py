"""Django looks for models here; each lives with its subject."""

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.bigquery.models import BigQueryFacts
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.coverage.models import CoverageStep
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.glossary.models import Category, Glossary, GlossaryImport, Link, LinkCheck, Proposal, Term
from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Survey, Zone
from catalog_app.mirror.models import ListedPage, ProjectNumber
from catalog_app.ownership.models import Confirmation, Owner, OwnerChange, OwnershipPolicy, OwnerSuggestion
from catalog_app.search.models import KnownTerm, SearchDocument

__all__ = [
    "Action",
    "AspectEdit",
    "AspectType",
    "Asset",
    "BigQueryFacts",
    "BulkChange",
    "BulkRow",
    "Category",
    "Confirmation",
    "CoverageStep",
    "DiscoveryScan",
    "Entity",
    "Entry",
    "EntryGroup",
    "EntryType",
    "Glossary",
    "GlossaryImport",
    "KnownTerm",
    "Lake",
    "Link",
    "LinkCheck",
    "ListedPage",
    "Owner",
    "OwnerChange",
    "OwnerSuggestion",
    "OwnershipPolicy",
    "ProjectNumber",
    "Proposal",
    "RemoteAspect",
    "SearchDocument",
    "Survey",
    "Term",
    "Zone",
]
