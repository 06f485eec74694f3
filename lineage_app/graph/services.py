"""Stores claims: the one place where what an origin says becomes processes, runs, links and edges."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import orjson
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from catalog_app.entries.names import key_of
from lineage_app.graph import merge, rows
from lineage_app.graph.facts import AssertionFacts, Claim, Columns, ProcessFacts, RunFacts
from lineage_app.graph.models import Assertion, Edge, Node, Process
from lineage_app.graph.nodes import known_node_ids, lock_nodes, node_ids
from lineage_app.graph.rows import Ends, LinkRow
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit
from portal.db.rows import ids_text, in_batches, new_row, rows_of_each, update_rows

LONGEST_SQL = 200_000
_CLAIMS_AT_ONCE = 500
_SAVE_PROCESS = """
    INSERT INTO lineage_app_process AS known (key, origin, namespace, name, sql, notes, whole_at)
    VALUES (%s, %s, %s, %s, '', '[]', %s)
    ON CONFLICT (key) DO UPDATE
    SET name = EXCLUDED.name, whole_at = greatest(known.whole_at, EXCLUDED.whole_at)
    RETURNING id, whole_at, sql_digest
"""
# An end outranks a start, and the later of two ends the earlier.
_SAVE_RUN = """
    INSERT INTO lineage_app_run AS known (
        process_id, run_id, state, started_at, ended_at, last_event_at, account, inputs, outputs, written,
        recorded_at
    ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s::bigint[], %s::bigint[], %s::jsonb, now())
    ON CONFLICT (process_id, run_id) DO UPDATE SET
        state = CASE WHEN (EXCLUDED.ended_at, EXCLUDED.state) > (known.ended_at, known.state)
            OR known.ended_at IS NULL THEN EXCLUDED.state ELSE known.state END,
        started_at = least(known.started_at, EXCLUDED.started_at),
        ended_at = greatest(known.ended_at, EXCLUDED.ended_at),
        last_event_at = greatest(known.last_event_at, EXCLUDED.last_event_at),
        written = known.written || EXCLUDED.written,
        recorded_at = now(),
        inputs = ARRAY(SELECT DISTINCT unnest(known.inputs || EXCLUDED.inputs) ORDER BY 1),
        outputs = ARRAY(SELECT DISTINCT unnest(known.outputs || EXCLUDED.outputs) ORDER BY 1)
    RETURNING state, started_at, coalesce(ended_at, last_event_at), inputs, outputs
"""
_CURRENT_LINKS = """
    WHERE process_id = ANY(%s::bigint[]) AND retired_at IS NULL
    AND (process_id = ANY(%s::bigint[]) OR target_id = ANY(%s::bigint[]))
"""

# Called, in the same transaction, with assertions that have been stored.
assertion_listeners: list[Callable[[list[Assertion]], None]] = []


class Stored(NamedTuple):
    """A process, whose row is locked."""

    id: int
    whole_at: datetime | None
    sql_digest: UUID | None


class StoredRun(NamedTuple):
    """What all of a run's events have said."""

    state: str
    started_at: datetime
    latest_at: datetime
    inputs: list[int]
    outputs: list[int]


def save_processes(processes: list[tuple[ProcessFacts, datetime | None]]) -> list[Stored]:
    """Each comes with the time at which all its links were stated, if they were."""
    said = [(process.key, *process[:3], whole_at) for process, whole_at in processes]
    return [Stored(*each) for each in rows_of_each(_SAVE_PROCESS, said)]


def save_sql(said: Iterable[tuple[Stored, str, list[str]]]) -> None:
    """Stores each process's SQL, with the notes on what was not traced."""
    from lineage_app.tracing import redact

    same, changed = [], []
    for process, sql, notes in {each[0].id: each for each in said}.values():
        row = new_row(Process, id=process.id, notes=notes, sql_digest=key_of(sql))
        if row.sql_digest == process.sql_digest:
            same.append(row)
        else:
            row.sql = redact(sql[:LONGEST_SQL]).strip()
            changed.append(row)
    update_rows(same, ["notes"])
    update_rows(changed, ["notes", "sql", "sql_digest"])


def save_runs(runs: list[tuple[Stored, RunFacts]], ids: Mapping[str, int]) -> list[StoredRun]:
    said = []
    for process, run in runs:
        times = [run.started_at, None if run.state == "running" else run.last_event_at, run.last_event_at]
        ends = [ids_text(sorted({ids[fqn] for fqn in side})) for side in (run.inputs, run.outputs)]
        written = orjson.dumps({str(ids[fqn]): rows for fqn, rows in run.written.items()}).decode()
        said.append([process.id, run.run_id, run.state, *times, run.account, *ends, written])
    return [StoredRun(*each) for each in rows_of_each(_SAVE_RUN, said)]


@transaction.atomic
def record(claims: Iterable[Claim]) -> None:
    hold_until_commit(Lock.LINEAGE)
    for batch in in_batches(claims, _CLAIMS_AT_ONCE):
        runs = [run for claim in batch for run in claim.runs]
        named = [pair for claim in batch for pair in claim.flows] + [
            (*run.inputs, *run.outputs) for run in runs
        ]
        ids = node_ids(fqn for each in named for fqn in each)
        processes = save_processes(
            [(each.process, each.at if each.replaces == "all" else None) for each in batch]
        )
        stored = list(zip(processes, batch, strict=True))
        save_sql((process, claim.sql, claim.notes) for process, claim in stored if claim.sql is not None)
        save_runs([(process, run) for process, claim in stored for run in claim.runs], ids)
        save_links(stored, ids)


def save_links(claims: list[tuple[Stored, Claim]], ids: Mapping[str, int]) -> None:
    """The caller holds Lock.LINEAGE."""
    whole_at = {process.id: process.whole_at for process, _ in claims}
    stated = [(process.id, claim, _by_ids(claim, ids)) for process, claim in claims]
    pairs = {pair for _, _, flows in stated for pair in flows}
    wholes = [process.id for process, claim in claims if claim.replaces == "all"]
    if not pairs and not wholes:
        return
    targets = {target for _, target in pairs}
    current = rows.links_where(_CURRENT_LINKS, [ids_text(whole_at), ids_text(wholes), ids_text(targets)])
    gone = lock_nodes(targets | {link.target_id for link in current})
    known = rows.links_between(pairs | {(link.source_id, link.target_id) for link in current})
    links, now = {(each.source_id, each.target_id, each.process_id): each for each in known}, timezone.now()
    changed = {}
    for process_id, claim, flows in stated:
        for pair, columns in flows.items():
            new = LinkRow(*pair, process_id, claim.process.origin, claim.at, claim.at, now)
            link = changed[*pair, process_id] = links.setdefault((*pair, process_id), new)
            merge.restate(link, claim, columns)
            link.recorded_at = now
    by_process = defaultdict(list)
    for link in links.values():
        by_process[link.process_id].append(link)
    for process_id, at in whole_at.items():
        for link in merge.outdated(by_process[process_id], at):
            changed[link.source_id, link.target_id, process_id] = link
    by_pair = _by_pair(links.values())
    edges = [merge.edge_of(by_pair[pair], gone[pair[1]]) for pair in {key[:2] for key in changed}]
    rows.save_rows(list(changed.values()), edges)


def _by_ids(claim: Claim, ids: Mapping[str, int]) -> dict[Ends, Columns | None]:
    flows: dict[Ends, Columns | None] = {}
    for (source, target), columns in claim.flows.items():
        if (pair := (ids[source], ids[target]))[0] != pair[1]:
            flows[pair] = columns.merged(flows.get(pair)) if columns else flows.get(pair)
    return flows


def _by_pair(links: Iterable[LinkRow]) -> dict[Ends, list[LinkRow]]:
    by_pair = defaultdict(list)
    for link in links:
        by_pair[link.source_id, link.target_id].append(link)
    return by_pair


def refresh_edges(pairs: Iterable[Ends]) -> None:
    """Call this after links were deleted, or a target came or went. The caller holds Lock.LINEAGE."""
    for batch in in_batches(set(pairs), 5000):
        gone, by_pair = lock_nodes({target for _, target in batch}), _by_pair(rows.links_between(batch))
        rows.save_rows([], [merge.edge_of(links, gone[pair[1]]) for pair, links in by_pair.items()])
        rows.delete_edges([pair for pair in batch if pair not in by_pair])


def refresh_edges_into(targets: Iterable[int]) -> None:
    refresh_edges(Edge.objects.filter(target__any=list(targets)).values_list("source", "target"))


@transaction.atomic
def note_dropped(dropped: Mapping[str, datetime]) -> None:
    hold_until_commit(Lock.LINEAGE)
    # One shard is not the table.
    ids = known_node_ids(dropped)
    for fqn, pk in ids.items():
        later = Q(dropped_at=None) | Q(dropped_at__lt=dropped[fqn])
        Node.objects.filter(later, pk=pk, is_sharded=False).update(dropped_at=dropped[fqn])
    refresh_edges_into(ids.values())


def retire(processes: Iterable[Process], at: datetime) -> None:
    """They come back with their next claim."""
    with transaction.atomic():
        hold_until_commit(Lock.LINEAGE)
        for batch in in_batches(processes, _CLAIMS_AT_ONCE):
            Process.objects.filter(pk__any=[each.pk for each in batch]).update(whole_at=at)
            nothing = Claim(ProcessFacts("", "", ""), at, {}, "all")
            save_links([(Stored(each.pk, at, None), nothing) for each in batch], {})


@transaction.atomic
def remove_process(process: Process, *, actor: Viewer) -> None:
    seen = process.links.order_by("-last_seen").values_list("last_seen", flat=True).first()
    # A sender's clock may be ahead of ours.
    retire([process], max(timezone.now(), seen + datetime.resolution) if seen else timezone.now())
    log.record("lineage.job_removed", process, process.name, actor, before={"origin": process.origin})


def save_assertions(origin: str, suite: str, said: list[AssertionFacts]) -> None:
    """The caller holds Lock.LINEAGE. A later word on the same run replaces an earlier one."""
    ids, now, by_key = node_ids(each.fqn for each in said), timezone.now(), {}
    for each in said:
        key = key_of(orjson.dumps([origin, suite, *each[:5]]).decode())
        values = each._asdict() | {"node_id": ids[each.fqn], "recorded_at": now}
        del values["fqn"]
        by_key[key] = Assertion(key=key, origin=origin, suite=suite, **values)
    for key, at in Assertion.objects.filter(key__any=list(by_key)).values_list("key", "at"):
        if at >= by_key[key].at:
            del by_key[key]
    saved = Assertion.objects.bulk_create(
        by_key.values(),
        update_conflicts=True,
        unique_fields=["key"],
        update_fields=["outcome", "failures", "at"],
    )
    for listener in assertion_listeners if saved else ():
        listener(saved)
