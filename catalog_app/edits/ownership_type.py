"""Creating the ownership type in Dataplex, through the outbox."""

from django.db import transaction
from django.urls import reverse

from catalog_app.aspects.models import AspectType
from catalog_app.edits.kept import release_kept_edits
from catalog_app.entries.names import TypeName
from catalog_app.mirror import dataplex
from catalog_app.mirror.types import store_type
from catalog_app.ownership.claims import DEFAULT_TYPE_ID
from catalog_app.ownership.portal_type import DEFINITION
from portal.accounts.models import Role, User
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PortalError
from portal.outbox import items
from portal.outbox.decisions import WriteKind
from portal.outbox.delivery import Delivery
from portal.outbox.models import OutboxItem
from portal.sources.models import Source

OUTBOX_KIND = "catalog.create_ownership_type"


@transaction.atomic
def create_ownership_type(source: Source, *, actor: User | None) -> OutboxItem:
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


def deliver_type(delivery: Delivery) -> None:
    project = delivery.item.source.name
    reply = dataplex.create_type(TypeName(project, "global", DEFAULT_TYPE_ID), "aspectTypes", DEFINITION)
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        delivery.sent()
        store_type(AspectType, project, reply)
        for source in Source.objects.filter(write_back=True):
            release_kept_edits(source)


WRITE_KIND = WriteKind(
    Role.ADMIN,
    lambda item: (f"The ownership type of {item.source.name}", reverse("ownership-setup")),
    lambda item, actor: items.close(OutboxItem.objects.filter(pk=item.pk), OutboxItem.State.DISCARDED),
)
