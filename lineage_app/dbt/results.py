"""Stores the runs and test results of one dbt invocation, in batches."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson

from lineage_app.dbt import claims
from lineage_app.dbt.project import Project
from lineage_app.graph import services
from lineage_app.graph.facts import AssertionFacts, Claim, ProcessFacts, RunFacts
from lineage_app.graph.models import Origin
from portal.db.locks import Lock, hold_until_commit, in_turns
from portal.work.jobs import JobContext

JOB = "lineage.store_dbt_results"
# OpenLineage's events wait while a batch is stored.
_RUNS_AT_ONCE, _TABLES_AT_ONCE = 200, 100


def payload_for(project: Project) -> dict[str, Any]:
    by_table = groupby(sorted(claims.assertions_in(project), key=itemgetter(0)), itemgetter(0))
    facts = {
        "project": project.name,
        "runs": [(each.process, each.runs[0]) for each in claims.runs_in(project)],
        "tables": [list(own) for _, own in by_table],
    }
    return orjson.loads(orjson.dumps(facts, default=list))


def store_results(context: JobContext) -> Iterator[None]:
    for part, usual, store in (
        ("runs", _RUNS_AT_ONCE, _store_runs),
        ("tables", _TABLES_AT_ONCE, _store_tests),
    ):
        for batch in in_turns(context.payload[part][context.checkpoint.get(part, 0) :], usual):
            context.checkpoint[part] = context.checkpoint.get(part, 0) + len(batch)
            with context.commit():
                hold_until_commit(Lock.LINEAGE)
                store(context.payload["project"], batch)
            yield


def _store_runs(project: str, batch: list[Any]) -> None:
    said = []
    for process, (run_id, state, *rest) in batch:
        started_at, ended_at = map(datetime.fromisoformat, rest[:2])
        run = RunFacts(run_id, state, started_at, ended_at, *rest[2:])
        said.append(Claim(ProcessFacts(*process), ended_at, {}, runs=[run]))
    services.record(said)


def _store_tests(project: str, batch: list[Any]) -> None:
    said = [
        AssertionFacts._make([*each[:-1], datetime.fromisoformat(each[-1])]) for own in batch for each in own
    ]
    services.save_assertions(Origin.DBT, project, said)
