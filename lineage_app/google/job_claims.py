"""The lineage in BigQuery's jobs. Their SQL gives the columns, and BigQuery itself the tables."""

import functools
from collections import defaultdict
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
    """Returns the fully qualified name in a row or record that has BigQuery's three ids."""
    ids = [table[key] for key in ("project_id", "dataset_id", "table_id")] if table else [""]
    return names.canonical(TableName(*ids).fqn) if all(ids) and "INFORMATION_SCHEMA" not in str(ids) else ""


def claims_in(jobs: list[Any], project: str) -> tuple[list[Claim], dict[str, datetime]]:
    """Returns the jobs' claims, and when tables were dropped. `jobs` are in order."""
    from lineage_app.tracing import trace_sql

    trace = functools.cache(functools.partial(trace_sql, project=project, schemas=catalog_schemas()))
    claims: dict[Any, Claim] = {}
    dropped: dict[str, datetime] = {}
    statements = defaultdict(list)
    for job in jobs:
        if job.parent_job_id and job.query and not job.error and job.statement_type != "SCRIPT":
            statements[job.parent_job_id].append(job)
        written = (
            job.destination_table
            if job.statement_type == "SELECT" and fqn_of(job.destination_table)
            else None
        )
        target = "{project_id}.{dataset_id}.{table_id}".format(**written) if written else ""
        sql, error, ran = tidied(job.query or ""), job.error, statements.pop(job.job_id, [])
        traced = trace(sql, target=target.partition("$")[0])
        told = {target for _, target in flows_in(traced)} if ran and not error else set()
        if any(_reads_scratch(each) and fqn_of(each.destination_table) not in {"", *told} for each in ran):
            # It called a procedure, built its SQL or failed half way. What it ran is the script.
            sql, error = "\n;\n".join(tidied(each.query) for each in ran), None
            traced = trace(sql)
        if dataset := _default_dataset([job, *ran], traced, project):
            traced = trace(sql, dataset=dataset, target=target.partition("$")[0])
        for claim in _claims_of(job, sql, error, traced, project):
            dropped.pop(claim.runs[0].outputs[0] if claim.runs and not error else "", None)
            # A job that comes round again only moves the times.
            key = claim.process.key, claim.replaces, frozenset(claim.flows)
            if earlier := claims.pop(key, None):
                claim.since, claim.runs = earlier.since, earlier.runs + claim.runs
            claims[key] = claim
        if not job.error and job.statement_type != "SCRIPT":
            # Dropping T__dbt_tmp or one shard does not drop T.
            whole = (names.fqn_of_table(each) for each in traced.dropped)
            dropped |= {fqn: job.end_time for fqn in whole if names.is_whole(fqn)}
    return list(claims.values()), dropped


def _reads_scratch(job: Any) -> bool:
    return not all(map(fqn_of, job.referenced_tables or ()))


def _default_dataset(jobs: list[Any], traced: Any, project: str) -> str:
    """JOBS does not say it. It shows in the tables that the SQL names without one."""
    bare = {name for name in (*traced.reads, *traced.written) if "." not in name}
    if not bare:
        return ""
    used = [each for job in jobs for each in (job.destination_table, *(job.referenced_tables or ())) if each]
    used = [each for each in used if each["table_id"] in bare]
    # With a temporary table among them, a bare name may be either.
    datasets = {each["dataset_id"] if fqn_of(each) and each["project_id"] == project else "" for each in used}
    return datasets.pop() if len(datasets) == 1 else ""


def _claims_of(job: Any, sql: str, error: str | None, traced: Any, project: str) -> Iterator[Claim]:
    is_script, destination = job.statement_type == "SCRIPT", fqn_of(job.destination_table)
    if (is_script and error) or (job.statement_type or "").startswith(("DROP", "ALTER")):
        return
    flows = {pair: columns for pair, columns in flows_in(traced).items() if pair[0] != pair[1]}
    read = [fqn_of(each) for each in job.referenced_tables or ()]
    # Its script has the whole story.
    reads_scratch = _reads_scratch(job) or any(not names.fqn_in_sql(each) for each in traced.reads)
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
        claim = Claim(process, job.end_time, {} if error else own, since=job.creation_time)
        if not error and sql:
            claim.sql, claim.notes = sql, notes_on(traced)
            claim.replaces = "all" if is_whole and not (reads_scratch or traced.unparsed) else "none"
        if not is_script:
            state = "failed" if error else "succeeded"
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
