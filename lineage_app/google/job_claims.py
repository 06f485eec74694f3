"""The lineage in BigQuery's jobs. Their SQL gives the columns, and BigQuery itself the tables."""

import functools
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from catalog_app.entries.names import TableName
from catalog_app.mirror.snapshots import tidied
from lineage_app.graph import names
from lineage_app.graph.facts import Claim, Flows, ProcessFacts, RunFacts, flows_in, notes_on
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.models import Origin


def fqn_of(table: Any) -> str:
    """Of a row or a record with BigQuery's three ids."""
    ids = [table[key] for key in ("project_id", "dataset_id", "table_id")] if table else [""]
    return names.canonical(TableName(*ids).fqn) if all(ids) and "INFORMATION_SCHEMA" not in str(ids) else ""


def claims_in(jobs: list[Any], project: str) -> tuple[list[Claim], dict[str, datetime]]:
    """Also returns when tables were dropped. `jobs` are in order."""
    from lineage_app.tracing import trace_sql

    trace = functools.cache(functools.partial(trace_sql, project=project, schemas=catalog_schemas()))
    claims: dict[Any, Claim] = {}
    dropped: dict[str, datetime] = {}
    for job in jobs:
        written = (
            job.destination_table
            if job.statement_type == "SELECT" and fqn_of(job.destination_table)
            else None
        )
        target = "{project_id}.{dataset_id}.{table_id}".format(**written) if written else ""
        traced = trace(tidied(job.query or ""), target=target.partition("$")[0])
        for claim in _claims_of(job, traced, project):
            dropped.pop(claim.runs[0].outputs[0] if claim.runs else "", None)
            # A job that comes round again only moves the times.
            key = claim.process.key, claim.replaces, frozenset(claim.flows)
            if earlier := claims.pop(key, None):
                claim.since, claim.runs = earlier.since, earlier.runs + claim.runs
            claims[key] = claim
        if not job.error and job.statement_type != "SCRIPT":
            # Dropping T__dbt_tmp or one shard does not drop T.
            whole = (names.fqn_of_table(each) for each in traced.dropped)
            dropped |= {fqn: job.end_time for fqn in whole if fqn and fqn == names.canonical(fqn)}
    return list(claims.values()), dropped


def _claims_of(job: Any, traced: Any, project: str) -> Iterator[Claim]:
    is_script, destination = job.statement_type == "SCRIPT", fqn_of(job.destination_table)
    if (is_script and job.error) or (job.statement_type or "").startswith(("DROP", "ALTER")):
        return
    flows, read = flows_in(traced), [fqn_of(each) for each in job.referenced_tables or ()]
    # Its script has the whole story.
    reads_scratch = not all(read) or any(not names.fqn_in_sql(each) for each in traced.reads)
    if destination and (traced.unparsed or job.job_type == "COPY" or (reads_scratch and not flows)):
        flows = dict.fromkeys([(each, destination) for each in read if each and each != destination]) | flows
    replaced = {names.fqn_of_table(each) for each in traced.replaced}
    for target in sorted({each for _, each in flows} | ({destination} - {""})):
        own: Flows = {pair: columns for pair, columns in flows.items() if pair[1] == target}
        sources = sorted(each for each, _ in own)
        # A query with a destination may only append.
        is_whole = target in replaced and job.statement_type != "SELECT"
        verb = "Create" if is_whole else "Load" if job.job_type == "LOAD" else "Write"
        identity = " ".join([verb, target, *([] if is_whole else sources)])
        process = ProcessFacts(Origin.JOBS, project, f"{verb} {names.label_of(target)}", identity)
        claim = Claim(process, job.end_time, {} if job.error else own, since=job.creation_time)
        if not job.error and job.query:
            claim.sql, claim.notes = tidied(job.query), notes_on(traced)
            claim.replaces = "all" if is_whole and not (reads_scratch or traced.unparsed) else "none"
        if not is_script:
            state = "failed" if job.error else "succeeded"
            claim.runs = [
                RunFacts(
                    job.job_id[:300],
                    state,
                    job.creation_time,
                    job.end_time,
                    sources,
                    [target],
                    job.user_email or "",
                )
            ]
        yield claim
