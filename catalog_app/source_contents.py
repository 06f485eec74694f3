"""What the catalog keeps for a source, and how it is erased when an admin removes the source."""

from django.db.models import Q, QuerySet

from catalog_app.aspects.models import AspectEdit
from catalog_app.bulk.models import BulkRow
from catalog_app.derived import REFRESH_BATCH, refresh_soon
from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Confirmation, OwnerChange, OwnerSuggestion
from catalog_app.terms.models import Category, Glossary, Link, Proposal, Term
from portal.accounts.viewer import Viewer
from portal.db.rows import in_batches
from portal.outbox.models import OutboxItem
from portal.sources.models import Source


def _links(source: Source) -> QuerySet[Link]:
    return Link.objects.filter(Q(entry__source=source) | Q(term__glossary__source=source))


def count_contents(source: Source) -> dict[str, int]:
    return {
        "entries": Entry.objects.assets().filter(source=source).count(),
        "edits made in the portal": AspectEdit.objects.filter(entry__source=source).count(),
        "confirmations of owners": Confirmation.objects.filter(entry__source=source).count(),
        "glossary terms": Term.objects.filter(glossary__source=source).count(),
        "links to terms": _links(source).count(),
    }


def erase_contents(source: Source, actor: Viewer) -> None:
    entries, others = Entry.objects.filter(source=source), Entry.objects.exclude(source=source)
    # With both conditions in one query, PostgreSQL would read every entry.
    touched = {
        pk
        for follows in (Q(inherited_from__source=source), Q(confirmation__entry__source=source))
        for pk in others.filter(follows).values_list("pk", flat=True)
    }
    touched.update(_links(source).exclude(entry__source=source).values_list("entry", flat=True))
    _erase_glossaries(source)
    Entry.objects.filter(inherited_from__source=source).update(inherited_from=None)
    Entry.objects.filter(confirmation__entry__source=source).update(confirmation=None)
    others.filter(group__source=source).update(group=None)
    OwnerChange.objects.filter(followed__source=source).update(followed=None)
    AspectEdit.objects.filter(Q(entry__source=source) | Q(item__source=source)).delete()
    for model in (BulkRow, OwnerChange, Confirmation, OwnerSuggestion):
        model._default_manager.filter(entry__source=source).delete()
    for batch in in_batches(list(entries.values_list("pk", flat=True)), REFRESH_BATCH):
        Entry.objects.filter(pk__any=batch).only("pk").delete()
    refresh_soon(touched)


def _erase_glossaries(source: Source) -> None:
    terms = Term.objects.filter(glossary__source=source)
    OutboxItem.objects.filter(lane__in=[each.lane for each in _links(source).only("pk")]).delete()
    _links(source).delete()
    Proposal.objects.filter(term__in=terms).delete()
    Term.objects.filter(replacement__in=terms).update(replacement=None)
    terms.delete()
    categories = Category.objects.filter(glossary__source=source)
    categories.update(category=None)
    categories.delete()
    Glossary.objects.filter(source=source).delete()
