"""Writes a scan to Dataplex. Scans have no etag, so it is read just before."""

from django.db import transaction

from portal.accounts.models import Role, User
from portal.db.locks import Lock, hold_until_commit
from portal.errors import StateConflict
from portal.outbox import items
from portal.outbox.decisions import WriteKind
from portal.outbox.delivery import Delivery
from portal.outbox.models import OutboxItem
from portal.work.leases import unleased
from quality_app.definitions.services import fixed_parts, open_writes, remove_scan, same, store_scan
from quality_app.scans import dataplex
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.specs.shapes import Json

OUTBOX_KIND = "quality.scan"


def withdraw_writes(scan: Scan) -> None:
    if open_writes(scan).select_for_update().exclude(unleased()):
        raise StateConflict(f"{scan.name} is being sent to Dataplex at this moment.", remedy="Try again.")
    items.close(open_writes(scan), OutboxItem.State.REPLACED)


def queue_write(scan: Scan, base: Json | None, *, actor: User | None, is_applied: bool) -> OutboxItem:
    """`base` is what Dataplex has, as far as the writer knows."""
    withdraw_writes(scan)
    payload = {"scan": scan.pk, "name": scan.full_name, "base": base, "ours": scan.definition}
    payload |= {"is_applied": is_applied, "scopes": {str(scan.scope_id): True}}
    return items.add_item(
        OUTBOX_KIND, scan.source, lane=scan.lane, send=scan.source.write_back, author=actor, payload=payload
    )


def deliver_scan(delivery: Delivery) -> None:
    payload = delivery.item.payload
    name, ours = payload["name"], payload["ours"]
    theirs = dataplex.read_definition(name)
    if not same(theirs, ours):
        if not same(theirs, payload["base"]):
            with transaction.atomic():
                OutboxItem.objects.filter(pk=delivery.item.pk).update(
                    payload=payload | {"theirs": theirs or {}}
                )
                delivery.conflicts(f"It was {'changed' if theirs else 'deleted'} in Dataplex meanwhile.")
            return
        delivery.confirm_lease()
        if theirs is None:
            dataplex.create_scan(name, ours)
        else:
            check_can_become(name, theirs, ours)
            dataplex.update_scan(name, theirs, ours)
    with transaction.atomic():
        delivery.sent()
        if payload["is_applied"]:
            Scan.objects.filter(pk=payload["scan"]).update(applied=ours)


def check_can_become(name: str, before: Json, after: Json) -> None:
    if changed := [key for key, each in fixed_parts(after).items() if each != fixed_parts(before)[key]]:
        where = "delete it in Dataplex" if "/" in name else f"run `portal scans remove {name}`"
        raise StateConflict(
            f"The {' and the '.join(changed)} of a scan cannot be changed.",
            remedy=f"Give it a new name, or {where} first.",
        )


def _keep_ours(item: OutboxItem, actor: User | None) -> None:
    scan = Scan.objects.get(pk=item.payload["scan"])
    RuleAccess.for_user(scan.table_id, actor).check(item.payload["ours"])
    OutboxItem.objects.filter(pk=item.pk).update(
        payload=item.payload | {"base": item.payload["theirs"] or None}
    )


def _discard(item: OutboxItem, actor: User | None) -> None:
    hold_until_commit(Lock.CATALOG)
    scan = Scan.objects.get(pk=item.payload["scan"])
    items.close(open_writes(scan), OutboxItem.State.DISCARDED)
    if theirs := item.payload.get("theirs", item.payload["base"]):
        store_scan(scan.full_name, theirs, source=scan.source, actor=actor)
    else:
        remove_scan(scan, actor=actor)


WRITE_KIND = WriteKind(
    Role.STEWARD,
    lambda item: (
        f"The scan {item.payload['name'].rpartition('/')[2]}",
        Scan(pk=item.payload["scan"]).get_absolute_url(),
    ),
    _discard,
    _keep_ours,
)
