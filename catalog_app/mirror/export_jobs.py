"""Loads an export through the same mapping and store as a sync."""

from collections.abc import Iterator
from pathlib import Path

from catalog_app.index import backlog
from catalog_app.mirror.export_file import ExportFile, NotJson, export_files
from catalog_app.mirror.snapshots import BadEntry, Snapshot
from catalog_app.mirror.store import store_snapshots
from portal.db.rows import skip_waiting_for_disk
from portal.errors import PortalError
from portal.files.text import UTF8
from portal.work import jobs
from portal.work.jobs import JobContext

# An edit waits for at most one batch.
_BATCH_RECORDS = 400
_BATCH_CHARACTERS = 5_000_000
# After this many lines and no JSON, it is some other kind of file.
_MOST_FOREIGN_LINES = 100


def import_export(context: JobContext) -> Iterator[None]:
    root = Path(context.run.source.path)
    files = export_files(root)
    if not context.checkpoint:
        context.checkpoint = {"file": 0, "record": 0, "bytes": 0, "any": False}
        context.counts["to_do"] = sum(file.stat().st_size for file in files)
    for file in files[context.checkpoint["file"] :]:
        yield from _import_file(context, file, file.name if file == root else str(file.relative_to(root)))
    if not context.checkpoint["any"]:
        raise PortalError(f"{root.name} holds no entries.")


def _import_file(context: JobContext, path: Path, shown_as: str) -> Iterator[None]:
    export, checkpoint = ExportFile(path, context.payload.get("encoding", UTF8)), context.checkpoint
    batch: list[Snapshot] = []
    records = characters = 0
    only_foreign_lines = checkpoint["record"] == 0

    def commit(position: int) -> None:
        context.counts["done"] += max(0, position - checkpoint["bytes"])
        checkpoint["bytes"] = position if checkpoint["record"] else 0
        with context.commit():
            skip_waiting_for_disk()
            unindexed: list[int] = []
            context.counts.update(store_snapshots(context.run.source, batch, unindexed=unindexed))
            if unindexed:
                # Not part of the run, so that stopping the run leaves no entry unfindable.
                jobs.enqueue(backlog.JOB, {"entries": unindexed})
        batch.clear()

    try:
        for record in export.records(after=checkpoint["record"]):
            checkpoint.update(record=record.number, any=True)
            records, characters = records + 1, characters + record.size
            if isinstance(record.result, BadEntry):
                place = f"{shown_as}, {record.place}"
                context.report(PortalError(f"{place} was skipped.", detail=f"Cause: {record.result}."))
            else:
                batch.append(record.result)
            only_foreign_lines &= isinstance(record.result, NotJson)
            if only_foreign_lines and records >= _MOST_FOREIGN_LINES:
                raise PortalError(f"its first {records} lines are not JSON, so the rest was not read")
            if records % _BATCH_RECORDS == 0 or characters > _BATCH_CHARACTERS:
                commit(export.bytes_read)
                characters = 0
                yield
    except PortalError as error:
        checkpoint["any"] = True
        context.report(PortalError(f"{shown_as} could not be read to its end.", detail=f"Cause: {error}."))
    checkpoint.update(file=checkpoint["file"] + 1, record=0)
    commit(path.stat().st_size)
    yield
