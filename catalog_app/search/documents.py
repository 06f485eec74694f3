"""One indexed document per entry."""

import html
import re
from typing import Any

from catalog_app.entries.columns import Column
from catalog_app.entries.models import Entry
from catalog_app.search.models import SearchDocument
from catalog_app.search.words import indexed_words
from portal.bulk import copy_rows

# PostgreSQL's limit for a document is 1 MB.
_LARGEST_DOCUMENT = 600_000
_TAGS = re.compile(r"<[^<>]*>")


def document_for(entry: Entry, columns: list[Column], overview: dict[str, Any]) -> SearchDocument:
    labels = " ".join(f"{key} {value}" for key, value in entry.labels.items())
    overview_text = html.unescape(_TAGS.sub(" ", str(overview.get("content", ""))))
    texts = [
        ("A", f"{entry.short_name} {entry.display_name}"),
        ("B", f"{entry.project} {entry.dataset} {labels} {'' if entry.dataset else entry.fqn}"),
        ("C", f"{entry.description} {overview_text}"),
        ("D", " ".join(column.name for column in columns)),
        ("D", " ".join(column.description for column in columns)),
    ]
    weights: dict[str, str] = {}
    for weight, text in texts:
        for word in sorted(indexed_words(text) - weights.keys()):
            weights[word] = weight
    # A word is letters and digits only, so it needs no escaping.
    vector = " ".join(f"'{word}':1{weight}" for word, weight in weights.items()).encode()
    if len(vector) > _LARGEST_DOCUMENT:
        vector = vector[:_LARGEST_DOCUMENT].rpartition(b" ")[0]
    return SearchDocument(entry_id=entry.pk, words=vector.decode())


def save_documents(documents: list[SearchDocument], *, replacing: list[int]) -> None:
    if replacing:
        SearchDocument.objects.filter(entry__in=replacing).delete()
    copy_rows(documents)
