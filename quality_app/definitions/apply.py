"""Applies scan files. What somebody else has changed since the last time is drift, and is not overwritten."""

import functools

from portal.accounts.viewer import SYSTEM
from portal.as_code.kinds import Difference, Outcome
from portal.db.locks import is_previewing
from portal.errors import PortalError
from portal.files.yaml_files import Located
from portal.outbox.delivery import deliver_now
from portal.outbox.models import OutboxItem
from quality_app.definitions.scan_files import Wanted, wanted_in
from quality_app.definitions.services import comparable, file_for, open_writes, same, store_scan, table_in
from quality_app.definitions.writeback import check_can_become, queue_write, withdraw_writes
from quality_app.scans import dataplex
from quality_app.scans.models import Scan
from quality_app.specs.shapes import Json

State = OutboxItem.State


def prepare(documents: list[Located], outcome: Outcome) -> None:
    """Asks Dataplex now, so that the catalog is not locked meanwhile."""
    first: dict[str, Located] = {}
    for document in documents:
        with outcome.collecting(document):
            wanted = wanted_in(document, SYSTEM)
            if (other := first.setdefault(wanted.full_name, document)) is not document:
                raise PortalError(f"{other.file}, line {other.line} has a scan of the same name.")
            theirs = dataplex.read_definition(wanted.full_name) if wanted.is_in_dataplex else None
            outcome.warnings += wanted.warnings
            outcome.prepared[id(document)] = functools.partial(_apply, wanted, theirs)
            if wanted.is_in_dataplex and wanted.source.write_back and not same(theirs, wanted.definition):
                outcome.checks.append((document, functools.partial(check_with_dataplex, wanted, theirs)))


def check_with_dataplex(wanted: Wanted, theirs: Json | None) -> None:
    """Raises if Dataplex would not take the scan. It changes nothing."""
    if theirs is None:
        dataplex.create_scan(wanted.full_name, wanted.definition, only_check=True)
    else:
        dataplex.update_scan(wanted.full_name, theirs, wanted.definition, only_check=True)


def _apply(wanted: Wanted, in_dataplex: Json | None, outcome: Outcome) -> None:
    name, ours = wanted.full_name, wanted.definition
    scan = Scan.objects.live().filter(full_name=name).first()
    theirs = in_dataplex if wanted.is_in_dataplex else scan.definition if scan else None
    applied, unsent = (scan.applied, open_writes(scan).first()) if scan else (None, None)

    def shown(definition: Json | None) -> Json | None:
        if (plain := comparable(definition)) is None:
            return None
        return file_for(
            name, table_in(plain) or (wanted.entry.table_id if wanted.entry else ""), plain, wanted.source
        )

    if theirs:
        check_can_become(name, theirs, ours)
    if scan and not wanted.is_in_dataplex and wanted.entry and scan.table_id != wanted.entry.table_id:
        check_can_become(name, {"data": {"resource": scan.table_id}}, {"data": {"resource": ""}})
    expected = [ours, applied, *([unsent.payload["ours"], unsent.payload["base"]] if unsent else [])]
    if not any(same(theirs, each) for each in expected):
        outcome.drift.append(Difference(f"scan {name}", shown(applied), shown(theirs)))
        if not outcome.overwrite:
            raise _drifted(wanted, theirs, applied)
    is_on_its_way = unsent and not unsent.needs_decision and same(theirs, unsent.payload["base"])
    before = unsent.payload["ours"] if unsent and is_on_its_way else theirs
    outcome.compare(f"scan {name}", shown(before), shown(ours))
    if is_previewing():
        return
    scan = store_scan(name, ours, source=wanted.source, entry=wanted.entry, batch=outcome.batch)
    if not wanted.is_in_dataplex or same(theirs, ours):
        withdraw_writes(scan)
        Scan.objects.filter(pk=scan.pk).update(applied=ours)
        return
    if not (unsent and is_on_its_way and same(before, ours)):
        unsent = queue_write(scan, theirs, actor=SYSTEM, is_applied=True)
    outcome.after_commit.append(functools.partial(_send, unsent, outcome))


def _drifted(wanted: Wanted, theirs: Json | None, applied: Json | None) -> PortalError:
    where = "Dataplex" if wanted.is_in_dataplex else "the portal"
    if applied is None:
        cause = f"is in {where} already, and differs"
    else:
        cause = f"was {'changed' if theirs else 'deleted'} in {where} since it was last applied"
    return PortalError(
        f"{wanted.full_name.rpartition('/')[2]} {cause}.",
        remedy="Bring the file up to date, or replace what is there with --overwrite.",
    )


def _send(item: OutboxItem, outcome: Outcome) -> None:
    deliver_now(item)
    name, cause = item.payload["name"], f"{item.reason} {item.remedy}".strip()
    if item.state == State.KEPT:
        outcome.warnings.append(
            f"{name} is kept in the portal until `portal source set {item.source.name} --write-back`."
        )
    elif item.state == State.SENDING:
        outcome.failures.append(f"{name} has not arrived yet, and a running portal keeps trying. {cause}")
    elif item.needs_decision:
        outcome.failures.append(f"{name} is saved in the portal, and Dataplex does not have it. {cause}")
