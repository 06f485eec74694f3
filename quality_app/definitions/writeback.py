"""Writes a scan to Dataplex. Scans have no etag, so it is read just before."""

import copy
from collections.abc import Mapping
from typing import Any

from portal.accounts.viewer import SYSTEM, Viewer
from portal.errors import StateConflict
from portal.outbox import items
from portal.outbox.kinds import DefinitionWrite, Dispute
from portal.outbox.merge import EXISTS, Comparison
from portal.outbox.models import OutboxItem
from portal.work.leases import unleased
from quality_app.definitions.services import (
    comparable,
    fixed_parts,
    open_writes,
    remove_scan,
    same,
    store_scan,
)
from quality_app.scans import dataplex
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical

OUTBOX_KIND = "quality.scan"
_NESTED = (QUALITY, PROFILE, "executionSpec")


def withdraw_writes(scan: Scan) -> None:
    if open_writes(scan).select_for_update().exclude(unleased()):
        raise StateConflict(f"{scan.name} is being sent to Dataplex at this moment.", remedy="Try again.")
    items.close(open_writes(scan), OutboxItem.State.REPLACED)


def queue_write(scan: Scan, base: Json | None, *, actor: Viewer, is_applied: bool) -> OutboxItem:
    """`base` is what Dataplex has, as far as the writer knows."""
    tried = items.tried_by(open_writes(scan))
    withdraw_writes(scan)
    payload = tried | {"scan": scan.pk, "name": scan.full_name, "base": base, "ours": scan.definition}
    payload |= {"is_applied": is_applied, "scopes": {str(scan.scope_id): True}}
    return items.add_item(
        OUTBOX_KIND, scan.source, lane=scan.lane, send=scan.source.write_back, author=actor, payload=payload
    )


class ScanWrite(DefinitionWrite):
    """Each setting of the spec merges on its own. The rules are one setting."""

    kind = OUTBOX_KIND
    is_slow = True

    def _scan(self) -> Scan:
        return Scan.objects.get(pk=self.item.payload["scan"])

    def subject(self) -> tuple[str, str]:
        name = self.item.payload["name"].rpartition("/")[2]
        return f"The scan {name}", Scan(pk=self.item.payload["scan"]).get_absolute_url()

    def fields_of(self, definition: Json) -> Json:
        fields: Json = {}
        for key, value in (comparable(definition) or {}).items():
            fields |= (
                {f"{key}.{name}": each for name, each in value.items()} if key in _NESTED else {key: value}
            )
        return fields

    def with_fields(self, definition: Json, fields: Mapping[str, Any]) -> Json:
        merged = copy.deepcopy(definition)
        for name, value in fields.items():
            outer, _, inner = name.partition(".")
            holder = merged.setdefault(outer, {}) if inner else merged
            holder.pop(inner or outer, None)
            holder |= {} if value is None else {inner or outer: value}
        return canonical(merged)

    def compare(self) -> Comparison:
        self._remote = dataplex.read_definition(self.item.payload["name"])
        if self._remote is not None:
            return self.compare_with(self._remote)
        if self.item.payload["base"] is not None:
            return Comparison({}, [EXISTS])
        return Comparison(self.fields_of(self.item.payload["ours"]), [])

    def send(self, changes: Json) -> None:
        name, ours = self.item.payload["name"], self.item.payload["ours"]
        if self._remote is None:
            dataplex.create_scan(name, merged := ours)
        else:
            check_can_become(name, self._remote, ours)
            merged = self.with_fields(self._remote, changes)
            # Where nothing of Dataplex's is kept, it gets the definition just as it was written.
            dataplex.update_scan(name, self._remote, merged := ours if same(merged, ours) else merged)
        self._remote = merged

    def store(self, changes: Json) -> None:
        ours = self.item.payload["ours"]
        if self._remote and not same(self._remote, ours):
            self.show(self._remote, SYSTEM)
        if self.item.payload["is_applied"]:
            Scan.objects.filter(pk=self.item.payload["scan"]).update(applied=ours)

    def store_conflict(self, disputed: list[str]) -> str:
        self.note(theirs=self._remote or {})
        return super().store_conflict(disputed) if self._remote else "It was deleted in Dataplex meanwhile."

    def disputes(self, user: Viewer) -> list[Dispute]:
        access = RuleAccess.for_user(self._scan().table_id, user)
        return [
            Dispute(label, *(access.shown_json({label: each})[label] for each in values))
            for label, *values, _ in super().disputes(user)
        ]

    def show(self, definition: Json, actor: Viewer) -> None:
        if not (scan := self._scan()).deleted_at:
            store_scan(scan.full_name, definition, source=scan.source, actor=actor)

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        if keep_ours:
            RuleAccess.for_user(self._scan().table_id, actor).check(self.item.payload["ours"])
        return super().rebase(keep_ours=keep_ours, actor=actor)

    def discard(self, actor: Viewer) -> bool:
        if theirs := self.item.payload.get("theirs", self.item.payload["base"]):
            self.show(theirs, actor)
        else:
            remove_scan(self._scan(), actor=actor)
        return False


def check_can_become(name: str, before: Json, after: Json) -> None:
    if changed := [key for key, each in fixed_parts(after).items() if each != fixed_parts(before)[key]]:
        where = "delete it in Dataplex" if "/" in name else f"run `portal scans remove {name}`"
        raise StateConflict(
            f"The {' and the '.join(changed)} of a scan cannot be changed.",
            remedy=f"Give it a new name, or {where} first.",
        )
