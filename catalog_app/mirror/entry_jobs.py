"""Gets entries one by one, and stores what Google answers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from catalog_app.derived import mark_deleted
from catalog_app.entries.models import Entry
from catalog_app.entries.names import key_of
from catalog_app.mirror import dataplex
from catalog_app.mirror.history import UpstreamHistory
from catalog_app.mirror.snapshots import Snapshot
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError
from portal.work.jobs import JobContext

# A Get spends most of its time waiting for Google. The client keeps ten connections open.
_PARALLEL_GETS = 8


def fetch_entries(context: JobContext) -> Iterator[None]:
    """Fetches and stores entries. With `unlisted` in the payload, a 404 confirms a deletion."""
    names = context.checkpoint.get("left", context.payload["names"])
    known = Entry.objects.filter(name_key__in=map(key_of, names))
    write_counts = dict(known.values_list("name_key", "write_count"))
    answers, outage = read_all(names)
    snapshots = [answer for answer in answers.values() if isinstance(answer, Snapshot)]
    since = context.run.started_at if context.run.full else None
    for warning in fetch_types_used_by(snapshots, since=since):
        context.report(warning, warning=True)
    _report(context, answers)
    if answers:
        context.checkpoint["left"] = [name for name in names if name not in answers]
        with context.commit(last=outage is None):
            counts = store_snapshots(context.run.source, snapshots, write_counts=write_counts)
            context.counts.update(counts, done=len(answers))
            if context.payload.get("unlisted"):
                context.counts["deleted"] += store_deletions(
                    [name for name in answers if answers[name] is None]
                )
    if outage:
        raise outage
    yield


def read_all(names: list[str]) -> tuple[dict[str, Snapshot | PortalError | None], PassingError | None]:
    answers: dict[str, Snapshot | PortalError | None] = {}
    outages: list[PassingError] = []

    def read(name: str) -> None:
        # After one entry has used up its retries, the rest wait for the job's next turn.
        if outages:
            return
        try:
            answers[name] = dataplex.read_entry(name)
        except PassingError as error:
            outages.append(error)
        except PortalError as error:
            answers[name] = PortalError(error.message, detail=f"{name}: {error.detail}", remedy=error.remedy)

    pool = ThreadPoolExecutor(_PARALLEL_GETS)
    try:
        list(pool.map(read, names))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {name: answers[name] for name in names if name in answers}, next(iter(outages), None)


def _report(context: JobContext, answers: dict[str, Snapshot | PortalError | None]) -> None:
    hidden = set()
    for answer in answers.values():
        if isinstance(answer, PortalError):
            context.report(answer)
        elif answer:
            hidden |= {
                name.type_id for (name, _), aspect in (answer.aspects or {}).items() if aspect.data is None
            }
    if hidden:
        warning = PortalError(
            "Some aspects came without their data. What the portal had of them is kept.",
            detail=f"Types: {', '.join(sorted(hidden))}.",
            remedy="Give the account the permission dataplex.entries.getData, then run a full sync.",
        )
        context.report(warning, warning=True)


def store_deletions(names: list[str]) -> int:
    """Returns how many entries it has marked deleted."""
    lock_catalog()
    gone = list(Entry.objects.live().filter(name_key__in=[key_of(name) for name in names]))
    history = UpstreamHistory("dataplex")
    for entry in gone:
        history.note("entry.deleted", entry)
    mark_deleted([entry.pk for entry in gone])
    history.save()
    return len(gone)
