"""Django looks for models here; each lives with its subject."""

from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.mirror.models import ListedPage, ProjectNumber
from catalog_app.ownership.models import OwnershipPolicy, Team
from catalog_app.search.models import SearchDocument

__all__ = [
    "AspectEdit",
    "AspectType",
    "Entry",
    "EntryGroup",
    "EntryType",
    "ListedPage",
    "OwnershipPolicy",
    "ProjectNumber",
    "RemoteAspect",
    "SearchDocument",
    "Team",
]
