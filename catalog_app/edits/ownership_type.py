"""Creating the ownership type in Dataplex, through the outbox."""

from django.db import transaction
from django.urls import reverse

from catalog_app.aspects.models import AspectType
from catalog_app.edits.kept import release_all_kept_edits
from catalog_app.entries.names import TypeName
from catalog_app.mirror import dataplex
from catalog_app.mirror.types import store_type
from catalog_app.ownership.claims import DEFAULT_TYPE_ID
from catalog_app.ownership.portal_type import DEFINITION
from portal.accounts.models import Role
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.errors import PortalError
from portal.outbox import items
from portal.outbox.kinds import Json, Write
from portal.outbox.models import OutboxItem
from portal.sources.models import Source

OUTBOX_KIND = "catalog.create_ownership_type"


@transaction.atomic
def create_ownership_type(source: Source, *, actor: Viewer) -> OutboxItem:
    if not source.write_back:
        raise PortalError(
            f"Write-back is off for {source.name}, so the portal creates nothing there.",
            remedy="Turn it on in the source's settings.",
        )
    earlier = source.outbox_items.filter(kind=OUTBOX_KIND, closed_at=None)
    items.close(earlier.exclude(state=OutboxItem.State.SENDING), OutboxItem.State.REPLACED)
    if on_its_way := earlier.first():
        return on_its_way
    log.record("ownership_type.requested", source, source.name, actor, after=DEFINITION)
    return items.add_item(OUTBOX_KIND, source, lane=f"types:{source.pk}", send=True, author=actor)


def latest_request() -> OutboxItem | None:
    return OutboxItem.objects.filter(kind=OUTBOX_KIND).select_related("source").order_by("id").last()


class OwnershipTypeWrite(Write):
    kind = OUTBOX_KIND
    role = Role.ADMIN

    def subject(self) -> tuple[str, str]:
        return f"The ownership type of {self.item.source.name}", reverse("ownership-setup")

    def send(self, changes: Json) -> None:
        name = TypeName(self.item.source.name, "global", DEFAULT_TYPE_ID)
        self._reply = dataplex.create_type(name, "aspectTypes", DEFINITION)

    def store(self, changes: Json) -> None:
        store_type(AspectType, self.item.source.name, self._reply)
        release_all_kept_edits()
