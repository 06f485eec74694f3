"""What a kind of write supplies: how its subject is read, compared and written.

portal.outbox.delivery drives a write, and portal.outbox.decisions settles one.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from portal.accounts.models import Role
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.outbox.merge import EXISTS, Comparison, Fields, compare
from portal.outbox.models import OutboxItem

Json = dict[str, Any]


class Dispute(NamedTuple):
    """A field that both sides have changed."""

    label: str
    ours: Any
    theirs: Any
    # For long texts: both cut into pieces that are the same, removed or added, so that a page can mark them.
    pieces: Sequence[Any] = ()


class Write(ABC):
    """One outbox item at work. By default it only creates something, and so cannot be in conflict."""

    # It is stored on outbox items, so it never changes.
    kind: ClassVar[str]
    # The least role that sees these items among the writes and settles them. None leaves that to the kind.
    role: ClassVar[str | None] = Role.STEWARD
    # The quota of a slow kind is so small that thousands of them would hold every other write up.
    is_slow: ClassVar[bool] = False
    system: ClassVar[str] = "Dataplex"

    def __init__(self, item: OutboxItem) -> None:
        self.item = item

    @abstractmethod
    def subject(self) -> tuple[str, str]:
        """Returns what it writes, in words, and the address of that thing's page."""

    def compare(self) -> Comparison:
        """Reads Dataplex, and says what to send or what is in conflict."""
        return Comparison({EXISTS: True}, [])

    @abstractmethod
    def send(self, changes: Json) -> None:
        """Writes to Dataplex, outside any transaction."""

    @abstractmethod
    def store(self, changes: Json) -> None:
        """Stores what Dataplex has now, in the transaction that marks the item as sent."""

    def store_conflict(self, disputed: list[str]) -> str:
        """Stores what Dataplex has, for a person to decide on. Returns the reason that they are shown."""
        return f"Changed here and in Dataplex: {', '.join(disputed)}."

    def theirs(self) -> Any:
        """Returns Dataplex's side of a conflict, as the portal knows it now."""
        return self.item.payload.get("theirs")

    def disputes(self, user: Viewer) -> list[Dispute]:
        """Returns the fields of a conflict, as this person may see them."""
        return []

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        """Settles the disputed fields for one side. Returns whether anything is left to send."""
        return keep_ours

    def discard(self, actor: Viewer) -> bool:
        """Takes the change back in the portal. Returns whether anything is left to send."""
        return False

    def can_be_sent(self) -> bool:
        return self.item.source.write_back

    @contextlib.contextmanager
    def settling(self, choice: str, actor: Viewer) -> Iterator[None]:
        """Surrounds a person's decision, to check their right to it and to record it."""
        log.record(f"write.{choice}", self.item, self.subject()[0], actor, before=self.item.payload)
        yield

    @property
    def tried(self) -> dict[str, list[Any]]:
        return self.item.payload.get("tried", {})

    def note(self, **facts: Any) -> None:
        """Adds to the item's payload."""
        self.item.payload = self.item.payload | facts
        OutboxItem.objects.filter(pk=self.item.pk).update(payload=self.item.payload)


class DefinitionWrite(Write):
    """A write whose payload has the whole definition, as `base`, `ours` and in a conflict `theirs`."""

    def fields_of(self, definition: Json) -> Json:
        """Returns the definition's parts that merge one by one, in a form in which equal ones are equal."""
        return definition

    def with_fields(self, definition: Json, fields: Fields) -> Json:
        return definition | dict(fields)

    @abstractmethod
    def show(self, definition: Json, actor: Viewer) -> None:
        """Makes this the definition that the portal shows."""

    def compare_with(self, theirs: Json) -> Comparison:
        base, ours, remote = map(
            self.fields_of, (self.item.payload["base"] or {}, self.item.payload["ours"], theirs)
        )
        return compare(base, dict.fromkeys(base | remote) | ours, remote, tried=self.tried)

    def disputes(self, user: Viewer) -> list[Dispute]:
        theirs = self.theirs() or {}
        ours, remote = map(self.fields_of, (self.item.payload["ours"], theirs))
        disputed = self.compare_with(theirs).disputed if theirs else []
        return [Dispute(name, ours.get(name), remote.get(name)) for name in disputed]

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        if not (theirs := self.theirs()):
            # It was deleted in Dataplex.
            self.note(base=None)
            return keep_ours or self.discard(actor)
        changes = self.compare_with(theirs).changes
        if keep_ours:
            changes |= {each.label: each.ours for each in self.disputes(SYSTEM)}
        self.note(base=theirs, ours=self.with_fields(theirs, changes))
        self.show(self.item.payload["ours"], actor)
        return bool(changes)


kinds: dict[str, type[Write]] = {}


def register_writes(*classes: type[Write]) -> None:
    for each in classes:
        if kinds.setdefault(each.kind, each) is not each:
            raise ValueError(f"Two kinds of write are called {each.kind}.")


def write_for(item: OutboxItem) -> Write:
    return kinds[item.kind](item)
