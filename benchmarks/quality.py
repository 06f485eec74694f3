"""The orders morning: the engine against a query, `scan` against its peers, and both at size."""

import functools
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import yaml

from benchmarks.measuring import Report, run_process
from benchmarks.peers import Peer
from catalog_app.discovery.connections import connect
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from portal.home import ASSETS
from quality_app.engine.files import files_warehouse
from quality_app.engine.scans import run_scan
from quality_app.specs.model import Spec
from quality_app.specs.reader import read_scans

# The examples are no package, and mypy would find a plain import of one under two names.
_orders = importlib.import_module("examples.retail.orders")
_SPEC = ASSETS / "examples/retail/scans/orders-dq.yaml"
_UNTIL = datetime(2026, 3, 2, 5, 20, tzinfo=UTC)
_SINCE_TEXT, _UNTIL_TEXT = (_UNTIL - timedelta(hours=2)).isoformat(), _UNTIL.isoformat()
_STATUSES = ["NEW", "PAID", "SHIPPED", "CANCELLED", "REFUNDED"]
_MANY_RULES = 1000
_PEERS = [
    Peer(
        "soda_3",
        "Soda Core",
        "soda-core",
        home_files={".soda/config.yml": "send_anonymous_usage_stats: false\nuser_cookie_id: none\n"},
    ),
    Peer("soda_4", "Soda Core", "soda-core", {"SODA_CORE_TELEMETRY_ENABLED": "false"}),
    Peer("great_expectations", "Great Expectations", "great_expectations", {"GX_ANALYTICS_ENABLED": "false"}),
]
_BY_HAND = """
    SELECT
        count(*),
        count(*) - count(DISTINCT order_id),
        count(*) - count(customer_id),
        count_if(amount_minor NOT BETWEEN 0 AND 5000000),
        count(*) - count_if(status IN ('NEW', 'PAID', 'SHIPPED', 'CANCELLED', 'REFUNDED')),
        count_if(shipped_at < created_at),
        max(ingested_at)
    FROM read_parquet('{path}')
    WHERE channel != 'TEST' AND ingested_at > TIMESTAMPTZ '{since}' AND ingested_at <= TIMESTAMPTZ '{until}'
"""
# The least that a Python command on DuckDB can take.
_FLOOR = "Hand-written query"
_QUERY_ALONE = """
import duckdb, sys
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
print(*connection.execute(sys.argv[1]).fetchall()[0][:-1])
"""

# The rows checked, and by each rule's name whether it passed and how many rows failed it.
Answer = dict[str, Any]


class Run(NamedTuple):
    answer: Answer
    seconds: float
    # Without opening and closing the database.
    seconds_when_open: float = 0
    megabytes: float = 0


def _morning_answer(
    rows: int, duplicates: int, anonymous: int, over: int, unknown: int, early: int
) -> Answer:
    rules = {
        "order-id-unique": [not duplicates, duplicates],
        "has-customer": [not anonymous, anonymous],
        "amount-under-cap": [(rows - over) / rows >= 0.999, over],
        "known-status": [not unknown, unknown],
        "shipped-after-created": [not early, early],
    }
    return {"rows": rows, "rules": rules}


def _right_answer(times: int = 1) -> Answer:
    return _morning_answer(
        _orders.MORNING_ROWS * times,
        0,
        0,
        _orders.MORNING_OVER_THE_CAP * times,
        _orders.MORNING_UNKNOWN_STATUS * times,
        0,
    )


def _answer_in(result: dict[str, Any]) -> Answer:
    def failing(rule: dict[str, Any]) -> int:
        if "assertionRowCount" in rule:
            return int(rule["assertionRowCount"])
        return int(rule["evaluatedCount"]) - int(rule["passedCount"])

    rules = {each["rule"]["name"]: [each["passed"], failing(each)] for each in result["rules"]}
    return {"rows": int(result["rowCount"]), "rules": rules}


def _query(data: Path) -> str:
    return _BY_HAND.format(path=str(data).replace("'", "''"), since=_SINCE_TEXT, until=_UNTIL_TEXT)


def _by_hand_as_process(data: Path) -> Run:
    ended = run_process([sys.executable, "-c", _QUERY_ALONE, _query(data)])
    return Run(_morning_answer(*map(int, ended.output.split())), ended.seconds)


def _by_hand(data: Path) -> Run:
    query = _query(data)
    started = time.perf_counter()
    with connect() as connection:
        opened = time.perf_counter()
        [(*counts, _latest)] = connection.execute(query).fetchall()
        when_open = time.perf_counter() - opened
    return Run(_morning_answer(*counts), time.perf_counter() - started, when_open)


def _engine(data: Path) -> Run:
    started = time.perf_counter()
    [scan] = read_scans(_SPEC)
    with files_warehouse({"data": table_at(data, Settings())[0]}) as warehouse:
        opened = time.perf_counter()
        result = run_scan(Spec(scan), warehouse, clock=_UNTIL, start=_SINCE_TEXT).result
        when_open = time.perf_counter() - opened
    return Run(_answer_in(result), time.perf_counter() - started, when_open)


def _command(data: Path, spec: Path = _SPEC, program: Path = ASSETS / "manage.py") -> Run:
    options = ["--data", str(data), "--since", _SINCE_TEXT, "--as-of", _UNTIL_TEXT, "--json"]
    ended = run_process([sys.executable, str(program), "scan", str(spec), *options], exit_code=1)
    return Run(_answer_in(json.loads(ended.output)), ended.seconds, megabytes=ended.megabytes)


def _peer(peer: Peer, data: Path) -> Run:
    command = [*peer.command("scan_orders.py"), str(data), _SINCE_TEXT, _UNTIL_TEXT]
    ended = run_process(command, environment=peer.environment(data.parent))
    return Run(json.loads(ended.output.splitlines()[-1]), ended.seconds, megabytes=ended.megabytes)


def _in_turns(
    rounds: int, contenders: Mapping[str, tuple[Callable[[], Run], Answer]], *, warm_up: bool = True
) -> dict[str, Run]:
    """Median times and the most memory, after a round to warm up. Every run must give the right answer."""
    names = list(contenders)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for number in range(0 if warm_up else 1, rounds + 1):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            contender, right = contenders[name]
            run = contender()
            if run.answer != right:
                raise SystemExit(f"{name} answered {run.answer}, and not {right}.")
            runs[name] += [run] if number else []
    return {
        name: Run(
            own[0].answer,
            median(each.seconds for each in own),
            median(each.seconds_when_open for each in own),
            max(each.megabytes for each in own),
        )
        for name, own in runs.items()
    }


def _against_a_query(data: Path, report: Report) -> None:
    contenders = {"The query": _by_hand, "The engine": _engine}
    query, engine = _in_turns(
        31, {name: (functools.partial(each, data), _right_answer()) for name, each in contenders.items()}
    ).values()
    for title, by_hand, ours in (
        ("on an open database", query.seconds_when_open, engine.seconds_when_open),
        ("with opening and closing", query.seconds, engine.seconds),
    ):
        report.figure(f"Hand-written query, {title}", by_hand * 1000, "ms")
        report.figure("  the engine", ours * 1000, "ms")
        report.figure("  the engine takes", ours / by_hand, "times", at_most=1.25, decimals=2)


def _against_peers(data: Path, report: Report) -> None:
    contenders = {"scan": functools.partial(_command, data)}
    contenders |= {peer.name: functools.partial(_peer, peer, data) for peer in _PEERS}
    contenders[_FLOOR] = functools.partial(_by_hand_as_process, data)
    runs = _in_turns(11, {name: (each, _right_answer()) for name, each in contenders.items()})
    floor = runs.pop(_FLOOR)
    report.figure(f"{_FLOOR}, whole process", floor.seconds, "s", decimals=2)
    for name, run in runs.items():
        report.figure(f"{name}, whole process", run.seconds, "s", decimals=2)
        report.figure("  peak RSS", run.megabytes, "MB")
        if name != "scan":
            ratio = run.seconds / runs["scan"].seconds
            report.figure("  against scan", ratio, "times", at_least=2, decimals=2)


def _at_size(files: Mapping[int, Path], report: Report) -> None:
    """Linearity is the engine's, since the command's start would flatter the larger files."""
    contenders = {
        f"{title} at {times}": (functools.partial(contender, data), _right_answer(times))
        for times, data in files.items()
        for title, contender in (("The query", _by_hand), ("The engine", _engine), ("scan", _command))
    }
    runs = _in_turns(5, contenders)
    for times in files:
        query, engine, scan = (runs[f"{title} at {times}"] for title in ("The query", "The engine", "scan"))
        report.figure(
            f"{_orders.MORNING_ROWS * times:,} rows, hand-written query",
            query.seconds_when_open,
            "s",
            decimals=2,
        )
        report.figure("  the engine", engine.seconds_when_open, "s", decimals=2)
        if times > 1:
            growth = engine.seconds_when_open / times / runs["The engine at 1"].seconds_when_open
            report.figure(
                f"  per row, against {_orders.MORNING_ROWS:,} rows", growth, "times", at_most=1.25, decimals=2
            )
        report.figure("  scan, whole process", scan.seconds, "s", decimals=2)
        report.figure("  peak RSS", scan.megabytes, "MB", at_most=1500)


def _numbered_rule(number: int) -> tuple[dict[str, Any], int]:
    """Also returns how many rows fail it. No two are equal, since those would be computed once."""
    # Between the ordinary amounts and those over the cap, so that a file's statistics decide nothing.
    cap, statuses = 1_000_000 + number, [*_STATUSES, f"STATUS_{number}"]
    kinds: list[dict[str, Any]] = [
        {"column": "amount_minor", "rangeExpectation": {"minValue": 0, "maxValue": cap}},
        {"column": "status", "setExpectation": {"values": statuses}},
        {"column": "status", "regexExpectation": {"regex": f"^({'|'.join(statuses)})$"}},
        {"rowConditionExpectation": {"sqlExpression": f"amount_minor + customer_id < {cap}"}},
        {"sqlAssertion": {"sqlStatement": f"SELECT order_id FROM ${{data()}} WHERE amount_minor > {cap}"}},
    ]
    rule = {"name": f"rule-{number}", "dimension": "VALIDITY", **kinds[number % len(kinds)]}
    return rule, _orders.MORNING_UNKNOWN_STATUS if rule.get(
        "column"
    ) == "status" else _orders.MORNING_OVER_THE_CAP


def scan_many_rules(scratch: Path, program: Path = ASSETS / "manage.py") -> Run:
    data = _orders.write_morning(scratch / "orders-1.parquet", _UNTIL)
    numbered = [_numbered_rule(number) for number in range(_MANY_RULES)]
    scan = yaml.safe_load(_SPEC.read_text())
    scan["dataQualitySpec"]["rules"] = [rule for rule, _ in numbered]
    spec = data.with_name("many-rules.yaml")
    spec.write_text(yaml.safe_dump(scan))
    right = {
        "rows": _orders.MORNING_ROWS,
        "rules": {rule["name"]: [False, failing] for rule, failing in numbered},
    }
    [run] = _in_turns(
        1, {"scan": (functools.partial(_command, data, spec, program), right)}, warm_up=False
    ).values()
    return run


def measure_quality(scratch: Path, tables: int, report: Report) -> None:
    files = {
        times: _orders.write_morning(scratch / f"orders-{times}.parquet", _UNTIL, times=times)
        for times in (1, 5, 10)
    }
    os.sync()
    _against_a_query(files[1], report)
    _against_peers(files[1], report)
    _at_size(files, report)
