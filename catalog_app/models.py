"""Django looks for models here; each lives with its subject."""

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.bigquery.models import BigQueryFacts
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.coverage.models import CoverageStep
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.mirror.models import ListedPage, ProjectNumber
from catalog_app.ownership.models import Confirmation, OwnershipPolicy, OwnerSuggestion, Team
from catalog_app.search.models import KnownTerm, SearchDocument

__all__ = [
    "AspectEdit",
    "AspectType",
    "BigQueryFacts",
    "BulkChange",
    "BulkRow",
    "Confirmation",
    "CoverageStep",
    "Entry",
    "EntryGroup",
    "EntryType",
    "KnownTerm",
    "ListedPage",
    "OwnerSuggestion",
    "OwnershipPolicy",
    "ProjectNumber",
    "RemoteAspect",
    "SearchDocument",
    "Team",
]
