"""The links that an editor has read and changed."""

from collections.abc import Callable, Iterable

from django.db.models import Q

from catalog_app.derived import refresh_soon
from catalog_app.terms.models import Link
from portal.audit.models import AuditRecord
from portal.db.rows import insert_rows, new_row, update_rows

Key = tuple[str, int, int, str]
_ACTIONS = {"linked": "linked", "unlinked": "unlinked", "lost": "unlinked", "dismissed": "link_dismissed"}


def key_of(kind: str, term_id: int, entry_id: int, column: str) -> Key:
    """A link between terms has no direction, and a column's name no case."""
    ends = (term_id, entry_id) if kind == Link.Kind.DEFINITION else sorted((term_id, entry_id))
    return kind, ends[0], ends[1], column.casefold()


class LinkEdits:
    def __init__(self, *, is_ours: bool) -> None:
        self._is_ours = is_ours
        self._links: dict[Key, Link] = {}
        # Terms and assets whose every link has been read.
        self._complete: set[int] = set()
        self._states_before: dict[Key, str] = {}

    def read(self, entry_ids: Iterable[int]) -> None:
        """Reads the links of many terms or assets at once, in place of a query for each link."""
        if ids := set(entry_ids) - self._complete:
            self._keep(Link.objects.filter(Q(term__any=ids) | Q(entry__any=ids)))
            self._complete |= ids

    def _keep(self, links: Iterable[Link]) -> None:
        for link in links:
            self._links.setdefault(key_of(link.kind, link.term_id, link.entry_id, link.column), link)

    def get(self, kind: str, term_id: int, entry_id: int, column: str) -> Link | None:
        key = key_of(kind, term_id, entry_id, column)
        if key not in self._links and not self._complete & {term_id, entry_id}:
            self._keep(Link.objects.filter(kind=kind, term=key[1], entry=key[2]))
        return self._links.get(key)

    def touch(self, kind: str, term_id: int, entry_id: int, column: str) -> Link:
        """The link, which will be saved. A new one has no state yet."""
        key = key_of(kind, term_id, entry_id, column)
        if (link := self.get(kind, term_id, entry_id, column)) is None:
            link = self._links[key] = new_row(Link, kind=kind, term_id=key[1], entry_id=key[2], column=column)
        self._states_before.setdefault(key, link.state)
        return link

    def set(self, kind: str, term_id: int, entry_id: int, column: str, state: str) -> None:
        link = self.touch(kind, term_id, entry_id, column)
        if self._is_ours and Link.State.LINKED in (state, link.state) and state != link.state:
            link.is_unsent = True
        link.state = state

    def unsent_ids(self) -> list[int]:
        touched = (self._links[key] for key in self._states_before)
        return [link.pk for link in touched if link.is_unsent and self._is_ours]

    def save(self, record: Callable[..., AuditRecord]) -> list[AuditRecord]:
        """Returns what goes into the histories of the terms and the assets."""
        touched = {key: self._links[key] for key in self._states_before}
        new = [link for link in touched.values() if link.pk is None]
        update_rows(
            [link for link in touched.values() if link.pk],
            ["state", "is_unsent", "remote_names", "written_at"],
        )
        insert_rows(new)
        states_before = {
            link.pk: self._states_before[key]
            for key, link in touched.items()
            if link.kind == Link.Kind.DEFINITION and link.state != self._states_before[key]
        }
        return _records(states_before, record) if states_before else []


def _records(states_before: dict[int, str], record: Callable[..., AuditRecord]) -> list[AuditRecord]:
    records, assets = [], set()
    for link in (
        Link.objects.filter(pk__any=list(states_before)).select_related("entry", "term__entry").order_by("id")
    ):
        was, term = states_before[link.pk], link.term
        action, about = f"term.{_ACTIONS[link.state]}", {"link": link.pk, "was": was, "is": link.state}
        records.append(
            record(action, term, context=about | {"title": link.target, "scope": link.entry.scope_id})
        )
        if Link.State.LINKED in (was, link.state):
            title = f"{term.name} on {link.column}" if link.column else term.name
            records.append(record(action, link.entry, context={"title": title, "scope": term.entry.scope_id}))
            assets.add(link.entry_id)
    refresh_soon(assets)
    return records
