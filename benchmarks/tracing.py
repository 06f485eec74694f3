"""The SQL tracer against DataHub's parser, on the same statements and schemas."""

import json
import random
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.measuring import Report, run_process
from benchmarks.peers import Peer
from lineage_app.tracing import trace_sql

_DATAHUB = Peer("datahub", "DataHub", "acryl-datahub", {"DATAHUB_TELEMETRY_ENABLED": "false"})
_ROUNDS = 5
_STATEMENTS = 300
_WARM_UP = 30
# Only kinds that both tools trace, since giving up is quick.
_TEMPLATES = [
    "CREATE VIEW {out} AS SELECT id, {a0} AS renamed, LOWER({a1}) AS clean FROM {a} WHERE {a2} > '{n}'",
    "CREATE TABLE {out} AS SELECT * EXCEPT ({a0}) REPLACE (TRIM({a1}) AS {a1}) FROM {a}",
    "INSERT INTO {out} (id, {c0}, {c1}) SELECT a.id, {a0}, {b0} FROM {a} a JOIN {b} b ON a.id = b.id",
    """CREATE OR REPLACE TABLE {out} PARTITION BY day AS
    SELECT DATE({a0}) AS day, {b0}, SUM(CAST({a1} AS NUMERIC) + {n}) AS total, COUNT(DISTINCT {a2}) AS kinds
    FROM {a} LEFT JOIN {b} USING (id) GROUP BY 1, 2 HAVING total > 0""",
    """CREATE TABLE {out} AS WITH source AS (SELECT * FROM {a}),
    latest AS (SELECT * FROM source QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY {a0} DESC) = 1),
    totals AS (SELECT id, MAX({b0}) AS top, MIN({b1}) AS bottom FROM {b} GROUP BY id)
    SELECT latest.*, CASE WHEN top > '{n}' THEN top ELSE bottom END AS pick
    FROM latest JOIN totals ON latest.id = totals.id""",
    """CREATE VIEW {out} AS SELECT id, {a0} AS label FROM {a} WHERE {a1} IS NOT NULL
    UNION ALL SELECT id, COALESCE({b0}, {b1}) FROM {b} WHERE {b2} != '{n}'""",
    """CREATE TABLE {out} AS SELECT id, (SELECT MAX({b0}) FROM {b} b WHERE b.id = a.id) AS top,
    LAG({a0}) OVER (PARTITION BY {a1} ORDER BY {a2}) AS previous FROM {a} a""",
    "CREATE TABLE {out} AS SELECT id, part, STRUCT({a1}, {a2}) AS pair FROM {a}, UNNEST(SPLIT({a0})) AS part",
    "UPDATE {out} t SET {c0} = s.{a0}, {c1} = CONCAT(s.{a1}, '{n}') FROM {a} s WHERE t.id = s.id",
    """MERGE {out} t USING (SELECT id, {a0}, {a1} FROM {a} WHERE {a2} > '{n}') s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET {c0} = s.{a0}
    WHEN NOT MATCHED THEN INSERT (id, {c0}, {c1}) VALUES (s.id, s.{a0}, s.{a1})""",
]


class Work(NamedTuple):
    schemas: dict[str, list[str]]
    warm_up: list[str]
    statements: list[str]


def _work(seed: int) -> Work:
    """Each statement has tables and columns of its own, so that no cache can help."""
    chance = random.Random(seed)
    schemas: dict[str, list[str]] = {}
    statements = []
    for number in range(_WARM_UP + _STATEMENTS):
        names = {"n": str(chance.randrange(10**6))}
        for role, prefix in (("a", "a"), ("b", "b"), ("out", "c")):
            table = f"acme.shop.{role}_{seed}_{number}"
            columns = [f"{prefix}{number}_{each}" for each in range(chance.randint(5, 40))]
            schemas[table] = ["id", *columns]
            names[role] = f"`{table}`"
            names |= {f"{prefix}{at}": column for at, column in enumerate(chance.sample(columns, 3))}
        statements.append(_TEMPLATES[number % len(_TEMPLATES)].format(**names))
    return Work(schemas, statements[:_WARM_UP], statements[_WARM_UP:])


def _ours(work: Work) -> dict[str, Any]:
    for sql in work.warm_up:
        trace_sql(sql, project="acme", schemas=work.schemas.get)
    started = time.process_time()
    traces = [trace_sql(sql, project="acme", schemas=work.schemas.get) for sql in work.statements]
    return {
        "seconds": time.process_time() - started,
        "sources": [[flow.source for flow in trace.flows] for trace in traces],
        "column_edges": sum(len(flow.columns) for trace in traces for flow in trace.flows),
        "failures": sum(bool(trace.unparsed or trace.untraced) for trace in traces),
    }


def _datahub(work: Work, scratch: Path) -> dict[str, Any]:
    file = scratch / "statements.json"
    file.write_text(json.dumps(work._asdict()))
    command = [*_DATAHUB.command("trace_statements.py"), str(file)]
    return json.loads(run_process(command, environment=_DATAHUB.environment(scratch)).output.splitlines()[-1])


def measure_tracing(scratch: Path, tables: int, report: Report) -> None:
    """Processor time, without starting up or loading schemas: the median of rounds taken in turns."""
    rounds = [(_ours(work), _datahub(work, scratch)) for work in map(_work, range(_ROUNDS))]
    for ours, theirs in rounds:
        if ours["failures"] or ours["sources"] != theirs["sources"]:
            raise SystemExit("The tracer failed, or the two tools found different tables.")
    rates = []
    for name, runs in zip(("The tracer", _DATAHUB.name), zip(*rounds, strict=True), strict=True):
        rates.append(_STATEMENTS / median(run["seconds"] for run in runs))
        report.figure(name, rates[-1], "stmts/s", decimals=0)
        report.figure("  column edges", sum(run["column_edges"] for run in runs), "", decimals=0)
        report.figure("  statements with an error", sum(run["failures"] for run in runs), "", decimals=0)
    report.figure("The tracer is as fast by", rates[0] / rates[1], "times", at_least=2)
