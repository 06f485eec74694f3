"""Stores an event whole, or not at all."""

import itertools

from django.conf import settings
from django.db import transaction

from catalog_app.entries.names import key_of
from lineage_app.graph import rows, services, symlinks
from lineage_app.graph.facts import Claim, ProcessFacts, RunFacts, flows_in, notes_on
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.models import Node, Origin, Run
from lineage_app.graph.names import is_sharded, label_of, table_in
from lineage_app.graph.nodes import node_ids
from lineage_app.json_fields import parsed, unpacked
from lineage_app.openlineage.events import LARGEST_EVENT, Event, check_size, read_event
from lineage_app.openlineage.models import UnsentEvent
from portal.db.locks import Lock, hold_until_commit


def receive_event(content: bytes, *, forward: bool = True) -> None:
    body = unpacked(content, LARGEST_EVENT, "The event")
    event = read_event(parsed(body, "The event"))
    new_symlinks = {} if symlinks.are_known(event.symlinks) else event.symlinks
    dropped = event.dropped if event.state in ("", "succeeded") else set()
    with transaction.atomic():
        hold_until_commit(Lock.LINEAGE, shared=not (new_symlinks or dropped or event.assertions))
        symlinks.join_names(new_symlinks)
        if event.job:
            _record_job(event)
        else:
            node_ids(event.outputs)
        if dropped:
            services.note_dropped(dict.fromkeys(dropped, event.at))
        if event.assertions:
            services.save_assertions(Origin.OPENLINEAGE, event.job or "OpenLineage", event.assertions)
        # Google takes only RunEvents.
        if forward and event.run_id and settings.PORTAL_FORWARD_LINEAGE:
            UnsentEvent.objects.create(body=body)


def _record_job(event: Event) -> None:
    facts = ProcessFacts(Origin.OPENLINEAGE, event.namespace, event.job)
    [process] = services.save_processes([(facts, None if event.run_id else event.at)])
    claim, inputs, outputs = Claim(facts, event.at, {}, "all"), list(event.inputs), list(event.outputs)
    ids = node_ids(inputs + outputs)
    if event.run_id:
        said = RunFacts(event.run_id, event.state, event.at, event.at, inputs, outputs, written=event.written)
        [run] = services.save_runs([(process, said)], ids)
        check_size(len(run.inputs), len(run.outputs))
        named = {pk: fqn for fqn, pk in ids.items()}
        # One event may name a run's inputs, and another its outputs.
        if earlier := {*run.inputs, *run.outputs} - set(ids.values()):
            for pk, fqn, same_as in Node.objects.filter(pk__any=earlier).values_list("pk", "fqn", "same_as"):
                # A symlink may have come since.
                ids[fqn], named[pk] = same_as or pk, fqn
        inputs, outputs = ([named[pk] for pk in side] for side in (run.inputs, run.outputs))
        claim.at, claim.since, claim.columns_at = run.latest_at, run.started_at, event.at
        claim.replaces = "targets" if run.state == "succeeded" else "none"
    claim.flows = {pair: event.columns.get(pair) for pair in itertools.product(inputs, outputs)}
    if event.sql and claim.flows:
        is_new = key_of(event.sql) != process.sql_digest
        # The facet's columns would replace the traced ones, which may be more.
        if is_new or event.columns or _has_new_links(process, claim, ids):
            notes = _trace_columns(event.sql, claim, outputs)
            if is_new and not _is_late(process, event):
                services.save_sql([(process, event.sql, notes)])
    services.save_links([(process, claim)], ids)


def _has_new_links(process: services.Stored, claim: Claim, ids: dict[str, int]) -> bool:
    pairs = {(ids[source], ids[target]) for source, target in claim.flows if ids[source] != ids[target]}
    return sum(each.process_id == process.id for each in rows.links_between(pairs)) < len(pairs)


def _is_late(process: services.Stored, event: Event) -> bool:
    """Says whether a later word has given the stored SQL."""
    if process.sql_digest is None:
        return False
    is_restated = process.whole_at is not None and process.whole_at > event.at
    return is_restated or Run.objects.filter(process=process.id, started_at__gt=event.at).exists()


def _trace_columns(sql: str, claim: Claim, outputs: list[str]) -> list[str]:
    """Adds to the links that the event names, where it is BigQuery's SQL. Returns what was not traced."""
    from lineage_app.tracing import trace_sql

    table = table_in(outputs[0])
    if table is None or all(each and each.is_complete for each in claim.flows.values()):
        return []
    target = label_of(outputs[0]) if len(outputs) == 1 and not is_sharded(outputs[0]) else ""
    trace = trace_sql(sql, project=table.project, schemas=catalog_schemas(), target=target)
    for pair, columns in flows_in(trace).items():
        if columns and pair in claim.flows:
            said = claim.flows[pair]
            claim.flows[pair] = columns if columns.is_complete else columns.merged(said)
    return notes_on(trace)
