"""The quality dashboard and its chart data over HTTP, on a year of generated runs."""

import random
import uuid
from pathlib import Path

import orjson
import psycopg

from benchmarks.measuring import Report
from benchmarks.mirror import connected, query
from benchmarks.search import Client, load_estate, p95
from quality_app.engine.results import quality_result
from tests.end_to_end.running_portal import Portal

SCANS, DAYS, RULES = 2000, 365, 10
_REQUESTS = 200
_DIMENSIONS = ["COMPLETENESS", "VALIDITY", "UNIQUENESS"]
# A day's runs lie together, as they would after a year, so one scan's are spread over the whole table.
_FILL = f"""
    INSERT INTO quality_app_specversion VALUES (1, %(digest)s, %(definition)s);
    INSERT INTO quality_app_scan (
        id, name, full_name, kind, runner, source_id, scope_id, entry_id, "table", definition, created_at,
        status, status_since, score, dimensions, recent, summary, is_sliding, is_overdue, read_problem
    ) SELECT n, 'scan-' || n, 'scan-' || n, 'quality', 'portal', source_id, scope_id, id, table_id,
        %(definition)s, now(),
        CASE n %% 20 WHEN 0 THEN 'failed' WHEN 1 THEN 'overdue' ELSE 'passed' END, now(),
        CASE n %% 20 WHEN 0 THEN 90 ELSE 100 END, %(dimensions)s,
        to_jsonb(array_fill('passed'::text, '{{14}}')),
        CASE n %% 20 WHEN 0 THEN '{{"failing": 1, "rule": "c0", "detail": "9 rows"}}'
            ELSE '{{}}' END::jsonb, false, n %% 20 = 1, ''
    FROM (
        SELECT *, row_number() OVER (ORDER BY md5(fqn)) AS n FROM catalog_app_entry WHERE kind = 'table'
    ) tables WHERE n <= {SCANS};
    INSERT INTO quality_app_ruletrack (id, scan_id, body, last_seen, muted_by, mute_reason)
    SELECT id * {RULES} + n, id, definition #> ARRAY['dataQualitySpec', 'rules', n::text], now(), '', ''
    FROM quality_app_scan, generate_series(0, {RULES - 1}) n;
    INSERT INTO quality_app_scanrun (
        scan_id, spec_id, state, trigger, started_by, job_name, is_mirrored, clock, window_start, window_end,
        mark, passed, score, row_count, result, message, dimensions, tracks, ratios, thresholds,
        created_at, ended_at
    ) SELECT scan, 1, 'SUCCEEDED', 'schedule', '', '', false, at, '', '', '', (scan + day) %% 20 > 0,
        CASE (scan + day) %% 20 WHEN 0 THEN 90 ELSE 100 END, 100000, (SELECT result FROM one), '',
        %(dimensions)s,
        ARRAY(SELECT scan * {RULES} + n FROM generate_series(0, {RULES - 1}) n),
        ARRAY(SELECT 1 - random() / 100 + 0 * scan FROM generate_series(1, {RULES})),
        array_fill(0.99::float, '{{{RULES}}}'), at, at
    FROM (
        SELECT {DAYS - 1} - n / {SCANS} AS day, 1 + n %% {SCANS} AS scan
        FROM generate_series(0, {DAYS * SCANS - 1}) n
    ) runs, LATERAL (SELECT now() - day * interval '1 day' AS at) clock;
    UPDATE quality_app_scan scan
    SET last_run_id = (SELECT max(id) FROM quality_app_scanrun WHERE scan_id = scan.id);
    INSERT INTO quality_app_incident (scan_id, kind, run_id, told, failed_rules, opened_at, acknowledged_by)
    SELECT id, status, last_run_id, '[]', '[]', now(), '' FROM quality_app_scan WHERE status <> 'passed';
    VACUUM ANALYZE;
    CHECKPOINT
"""


def _load_runs(portal: Portal) -> None:
    """Straight into the tables."""
    rules = [
        {"column": f"c{n}", "dimension": _DIMENSIONS[n % 3], "nonNullExpectation": {}, "threshold": 0.99}
        for n in range(RULES)
    ]
    counts = {"passed": True, "evaluatedCount": "100000", "passedCount": "99991", "passRatio": 0.99991}
    results = [
        {"rule": each, "failingRowsQuery": f"SELECT * FROM data WHERE {each['column']} IS NULL"} | counts
        for each in rules
    ]
    values = {
        "definition": orjson.dumps({"dataQualitySpec": {"rules": rules}}).decode(),
        "dimensions": orjson.dumps(dict.fromkeys(_DIMENSIONS, 100)).decode(),
        "digest": uuid.uuid4(),
    }
    with connected(portal) as database, psycopg.ClientCursor(database) as cursor:
        result = orjson.dumps(quality_result(results, 100_000)).decode()
        cursor.execute("CREATE TEMP TABLE one AS SELECT %s::jsonb AS result", [result])
        for statement in _FILL.split(";"):
            cursor.execute(statement, values)


def measure_dashboard(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, tables, report)
        if not query(portal, "SELECT 1 FROM quality_app_scan LIMIT 1"):
            _load_runs(portal)
        report.figure("Runs", query(portal, "SELECT count(*) FROM quality_app_scanrun")[0][0], "", decimals=0)
        client, dice = Client(portal, "oncall"), random.Random(1)
        scans = query(
            portal,
            "SELECT scan.id, entry_id, team_id, project FROM quality_app_scan scan "
            "JOIN catalog_app_entry entry ON entry.id = entry_id ORDER BY 1",
        )
        dice.shuffle(scans)

        def filters(team: int | None, project: str) -> dict[str, str]:
            each = {"team": team or "none", "project": project, "dimension": dice.choice(_DIMENSIONS)}
            name, value = dice.choice([*each.items(), ("page", 1), ("page", dice.randrange(1, 60))])
            return {name: str(value)}

        for _ in range(10):
            client.get("/quality")
        pages = [client.get("/quality", **filters(*each[2:]))[0] for each in scans[:_REQUESTS]]
        report.figure("The dashboard, p95", p95(pages), "ms", at_most=150)

        charts = [
            client.get("/api/v1/quality/scores", entry=each[1], days=str(DAYS), tz="Europe/Paris")
            for each in scans[:_REQUESTS]
        ]
        for chart in (orjson.loads(body) for _, body in charts):
            points = sum(each is not None for rule in chart["rules"] for each in rule["ratios"])
            if points < RULES * (DAYS - 2):
                raise SystemExit(f"A chart has only {points} points.")
        report.figure(
            "A table's charts for a year, p95", p95([each for each, _ in charts]), "ms", at_most=150
        )
        for days in (30, DAYS):
            maps = [
                client.get("/api/v1/quality/scores", days=str(days), scan=dice.sample(range(1, SCANS), 30))[0]
                for _ in range(40)
            ]
            report.figure(f"A heat map of 30 tables and {days} days, p95", p95(maps), "ms", at_most=150)
