"""Django looks for models here; each lives with its subject."""

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.conversations.models import Follow, Request
from catalog_app.coverage.models import CoverageStep
from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.entries.changes import ChangeCursor, EntryChange
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.entries.project_numbers import ProjectNumber
from catalog_app.entries.revealing_names import RevealingName
from catalog_app.feed.models import FeedNotice
from catalog_app.index.models import DocumentCount, Junctions, KnownTerm, SearchDocument
from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Survey, Zone
from catalog_app.mirror.models import ListedPage
from catalog_app.ownership.models import Confirmation, Owner, OwnerChange, OwnershipPolicy, OwnerSuggestion
from catalog_app.products.models import ProductAsset
from catalog_app.ranking.models import Embedding, StoredSegment
from catalog_app.search.models import SearchCount
from catalog_app.terms.models import Category, Glossary, GlossaryImport, Link, LinkCheck, Proposal, Term

__all__ = [
    "Action",
    "AspectEdit",
    "AspectType",
    "Asset",
    "BigQueryFacts",
    "BulkChange",
    "BulkRow",
    "Category",
    "ChangeCursor",
    "Confirmation",
    "CoverageStep",
    "DiscoveryScan",
    "DocumentCount",
    "Embedding",
    "Entity",
    "Entry",
    "EntryChange",
    "EntryGroup",
    "EntryType",
    "FeedNotice",
    "Follow",
    "Glossary",
    "GlossaryImport",
    "Junctions",
    "KnownTerm",
    "Lake",
    "Link",
    "LinkCheck",
    "ListedPage",
    "Owner",
    "OwnerChange",
    "OwnerSuggestion",
    "OwnershipPolicy",
    "ProductAsset",
    "ProjectNumber",
    "Proposal",
    "RemoteAspect",
    "Request",
    "RevealingName",
    "SearchCount",
    "SearchDocument",
    "StoredSegment",
    "Survey",
    "Term",
    "Zone",
]
