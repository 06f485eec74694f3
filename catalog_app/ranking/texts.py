"""What ranking reads of an entry: its search document, parted into fields."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from catalog_app.entries.models import TERM_KIND
from catalog_app.index.models import SearchDocument
from catalog_app.terms.models import Link

_WRITTEN_NAMES = ("entry__short_name", "entry__display_name")


class Text(NamedTuple):
    entry_id: int
    scope_id: int
    name: str
    place: str
    description: str
    # Each column's path and description.
    columns: list[tuple[str, str]]
    # Labels and the values of aspects.
    notes: str
    term_ids: list[int]


def texts_of(entry_ids: Collection[int]) -> Iterator[Text]:
    """Leaves out entries that are deleted, and shards that a newer one stands for."""
    links = Link.objects.filter(entry__any=entry_ids, kind=Link.Kind.DEFINITION, state=Link.State.LINKED)
    linked = defaultdict(list)
    for entry_id, term_id in links.values_list("entry", "term"):
        linked[entry_id].append(term_id)
    documents = SearchDocument.objects.filter(entry__any=entry_ids, is_older_shard=False)
    rows = documents.values_list("entry", "scope_id", "kind", "dataset", "passages", *_WRITTEN_NAMES)
    for pk, scope_id, kind, dataset, passages, short_name, display_name in rows:
        names = [display_name] if kind == TERM_KIND else list(dict.fromkeys([short_name, display_name]))
        by_kind = defaultdict(list)
        for line in passages.split("\n") if passages else ():
            part, title, words = line.split("\t", 2)
            by_kind[part].append((title, words))
        yield Text(
            pk,
            scope_id,
            " ".join(names + [words for _, words in by_kind["synonym"]]),
            "" if kind == "dataset" else dataset,
            " ".join(words for _, words in by_kind["description"] + by_kind["overview"]),
            by_kind["column"],
            " ".join(
                f"{title} {words}"
                for title, words in by_kind["label"] + by_kind["aspect"] + by_kind["answer"]
            ),
            [pk] if kind == TERM_KIND else linked.get(pk, []),
        )
