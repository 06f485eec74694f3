"""Graphs, impact and OpenLineage events over HTTP, on a million generated edges."""

import http.client
import random
import statistics
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import orjson

from benchmarks.measuring import Report
from benchmarks.mirror import connected, query
from benchmarks.search import Client, load_estate, p95
from lineage_app.graph.names import key_for
from tests.end_to_end.running_portal import Portal

EDGES, REGION, REGIONS, HUB_CHILDREN = 1_000_000, 50_001, 4, 5000
_HUB = 100
_GRAPHS, _EVENTS, _SENDERS, _COLUMNS = 400, 4000, 4, 12
_FILL = """
    INSERT INTO lineage_app_process (id, key, origin, namespace, name, sql, notes)
    SELECT id, key, 'sql', 'generated', 'job ' || id, '', '[]' FROM lineage_app_node;
    INSERT INTO lineage_app_edge (
        source_id, target_id, origins, first_seen, last_seen, columns, indirect, is_complete, only_filters
    ) SELECT source, target, '{sql}', now(), now(), CASE WHEN (source + target) % 20 = 0 THEN '{}' ELSE (
        SELECT jsonb_object_agg('c' || (source + n) % 30, ARRAY['c' || (target + n) % 30])
        FROM generate_series(1, 6) n
    ) END, ARRAY['c' || source % 30], (source + target) % 50 <> 1, (source + target) % 20 = 0 FROM pairs;
    INSERT INTO lineage_app_link (
        source_id, target_id, process_id, origin, first_seen, last_seen, recorded_at,
        columns, indirect, is_complete
    ) SELECT source_id, target_id, target_id, 'sql', first_seen, last_seen, now(),
        columns, indirect, is_complete
    FROM lineage_app_edge;
    SELECT setval('lineage_app_node_id_seq', 10000000), setval('lineage_app_process_id_seq', 10000000)
"""


def _pairs(dice: random.Random) -> set[tuple[int, int]]:
    """In each region the first node reaches all others. One edge in a hundred runs backwards."""
    pairs = {(_HUB, child) for child in dice.sample(range(_HUB + 1, REGION), HUB_CHILDREN)}
    starts = range(0, REGION * REGIONS, REGION)
    pairs |= {(start + dice.randrange(node), start + node) for start in starts for node in range(1, REGION)}
    while len(pairs) < EDGES:
        start, node = dice.choice(starts), dice.randrange(1, REGION)
        pair = start + max(0, node - 1 - int(dice.expovariate(1 / 2000))), start + node
        pairs.add(pair[::-1] if dice.random() < 0.01 else pair)
    return pairs


def load_graph(portal: Portal) -> list[str]:
    """Straight into the tables. The catalog's tables are the first nodes."""
    found = query(
        portal, "SELECT fqn FROM catalog_app_entry WHERE kind = 'table' AND family IS NULL ORDER BY md5(fqn)"
    )
    names = [fqn for (fqn,) in found][: REGION * REGIONS]
    names += [
        f"bigquery:outside.d{number // 100}.t{number}x" for number in range(len(names), REGION * REGIONS)
    ]
    if not query(portal, "SELECT 1 FROM lineage_app_edge LIMIT 1"):
        with connected(portal) as database, database.cursor() as cursor:
            with cursor.copy(
                "COPY lineage_app_node (id, key, fqn, project, dataset, is_sharded) FROM STDIN"
            ) as copy:
                for number, fqn in enumerate(names, 1):
                    copy.write_row([number, key_for(fqn), fqn, *fqn[9:].split(".")[:2], False])
            cursor.execute("CREATE TEMP TABLE pairs (source bigint, target bigint)")
            with cursor.copy("COPY pairs FROM STDIN") as copy:
                for source, target in sorted(_pairs(random.Random(7)), key=lambda each: each[1]):
                    copy.write_row([source + 1, target + 1])
            for statement in (_FILL, "VACUUM ANALYZE", "CHECKPOINT"):
                cursor.execute(statement)
    return names


def measure_lineage(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, tables, report)
        names, client, dice = load_graph(portal), Client(portal), random.Random(1)
        report.figure("Edges", query(portal, "SELECT count(*) FROM lineage_app_edge")[0][0], "", decimals=0)
        roots = dice.sample(names, _GRAPHS + 40)
        for root in roots[_GRAPHS:]:
            client.get("/api/v1/lineage/graph", node=root)
            client.get("/lineage", node=root)
        asked = [
            (root, dice.choice(["upstream", "downstream", "both", "both"])) for root in roots[: _GRAPHS - 1]
        ]
        answers = [
            client.get("/api/v1/lineage/graph", node=root, direction=direction, depth="3")
            for root, direction in [*asked, (names[_HUB], "downstream")]
        ]
        sizes = [len(orjson.loads(body)["nodes"]) for _, body in answers]
        report.figure("A graph of depth 3, p95", p95([each for each, _ in answers]), "ms", at_most=50)
        report.figure("  median nodes", statistics.median(sizes), "", decimals=0)
        full = [each for (each, _), size in zip(answers, sizes, strict=True) if size >= 400]
        report.figure(f"  p95 of the {len(full)} with 400 to 500 nodes", p95(full), "ms", at_most=50)
        report.figure("  from the hub", answers[-1][0], "ms")
        drawn = [client.get("/lineage", node=root)[0] for root in dice.sample(names, 40)]
        report.figure("The graph's page, p95", p95(drawn), "ms")
        for name, goal, more in (("table", 500, {}), ("column", None, {"column": "c3"})):
            start = names[0] if name == "table" else names[REGION * 3]
            impacts = [client.get("/api/v1/lineage/impact", node=start, **more) for _ in range(7)]
            reached = sum(orjson.loads(impacts[0][1])["counts"].values())
            times = [each for each, _ in impacts]
            report.figure(
                f"Impact of a {name} on {reached:,}, median", statistics.median(times), "ms", at_most=goal
            )
        report.figure(
            "  of the table, listing all",
            client.get("/api/v1/lineage/impact", node=names[0], listed="0")[0],
            "ms",
        )
        _time_events(portal, names, report)


def _events(names: list[str], dice: random.Random) -> Iterator[bytes]:
    """A start and an end for each run. Half of the runs are of a job that has run before."""

    def dataset(fqn: str) -> dict[str, str]:
        return {"namespace": "bigquery", "name": fqn.removeprefix("bigquery:")}

    schema = {"fields": [{"name": f"c{number}", "type": "STRING"} for number in range(_COLUMNS)]}
    jobs = [(str(uuid.uuid4()), dice.sample(names[-REGION:], 4)) for _ in range(_EVENTS // 4)]
    for number, (job, (output, *inputs)) in enumerate(jobs * 2):
        fields = {
            f"c{n}": {"inputFields": [dataset(inputs[n % 3]) | {"field": f"c{n}"}]} for n in range(_COLUMNS)
        }
        run = {"runId": str(uuid.uuid4())}
        for minute, kind in enumerate(["START", "COMPLETE"]):
            yield orjson.dumps(
                {
                    "eventType": kind,
                    "eventTime": f"2026-03-0{1 + number // len(jobs)}T05:0{minute}:00Z",
                    "run": run,
                    "job": {"namespace": "generated", "name": job},
                    "inputs": [dataset(each) | {"facets": {"schema": schema}} for each in inputs],
                    "outputs": [
                        dataset(output) | {"facets": {"schema": schema, "columnLineage": {"fields": fields}}}
                    ],
                }
            )


def _time_events(portal: Portal, names: list[str], report: Report) -> None:
    token = portal.command("token", "--role", "oncall").stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    events, count = (
        list(_events(names, random.Random(2))),
        "SELECT count(*) FROM lineage_app_run WHERE state = 'succeeded'",
    )

    def send(some: list[bytes]) -> None:
        connection = http.client.HTTPConnection(urlsplit(portal.url).netloc)
        for body in some:
            connection.request("POST", "/api/v1/lineage", body, headers)
            reply = connection.getresponse()
            if (said := reply.read()) or reply.status != 201:
                raise SystemExit(f"An event got {reply.status}: {said[:300]!r}")

    [(before,)], started = query(portal, count), time.perf_counter()
    with ThreadPoolExecutor(_SENDERS) as pool:
        list(pool.map(send, [events[number::_SENDERS] for number in range(_SENDERS)]))
    seconds = time.perf_counter() - started
    if query(portal, count)[0][0] - before != len(events) // 2:
        raise SystemExit("Not every run was stored.")
    report.figure(
        f"Events taken in, from {_SENDERS} senders", len(events) / seconds, "a second", at_least=200
    )
