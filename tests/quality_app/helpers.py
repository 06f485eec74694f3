import contextlib
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from quality_app.engine.files import files_warehouse
from quality_app.engine.scans import run_scan
from quality_app.specs.model import Spec
from quality_app.specs.reader import read_scans

CLOCK = datetime(2026, 3, 2, 5, 20, tzinfo=UTC)


def read(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return read_scans(path)


def spec_of(*rules, **settings):
    [scan] = read({"rules": list(rules), **settings})
    return Spec(scan)


def row_condition(sql, **more):
    return {"rowConditionExpectation": {"sqlExpression": sql}, **more}


def table_condition(sql, **more):
    return {"tableConditionExpectation": {"sqlExpression": sql}, **more}


def assertion(sql, **more):
    return {"sqlAssertion": {"sqlStatement": sql}, **more}


def in_range(column, low=None, high=None, **more):
    return {"column": column, "rangeExpectation": {"minValue": low, "maxValue": high}, **more}


def not_null(column, **more):
    return {"column": column, "nonNullExpectation": {}, **more}


def unique(column, **more):
    return {"column": column, "uniquenessExpectation": {}, **more}


def one_of(column, *values, **more):
    return {"column": column, "setExpectation": {"values": list(values)}, **more}


def matching(column, regex, **more):
    return {"column": column, "regexExpectation": {"regex": regex}, **more}


def statistic(name, column, low=None, high=None, **more):
    terms = {"statistic": name, "minValue": low, "maxValue": high}
    return {"column": column, "statisticRangeExpectation": terms, **more}


def write_spec(folder, *rules, **settings):
    path = folder / "spec.json"
    path.write_text(json.dumps({"rules": list(rules), **settings}))
    return path


def write_parquet(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(columns if isinstance(columns, pa.Table) else pa.table(columns), path)
    return path


@contextlib.contextmanager
def files(columns, **others):
    """The table `data`, and others by name."""
    with tempfile.TemporaryDirectory() as folder:
        tables = {
            name: table_at(write_parquet(Path(folder, f"{name}.parquet"), each), Settings())[0]
            for name, each in {"data": columns, **others}.items()
        }
        with files_warehouse(tables) as warehouse:
            yield warehouse


def scan(warehouse, *rules, start="", clock=CLOCK, **settings):
    return run_scan(spec_of(*rules, **settings), warehouse, clock=clock, start=start).result


def verdicts(result):
    return [each["passed"] for each in result["rules"]]


def counts(result, place=0):
    rule = result["rules"][place]
    return int(rule["passedCount"]), int(rule["evaluatedCount"])


def failing_rows(warehouse, result, place=0):
    return [tuple(row) for row in warehouse.rows(result["rules"][place]["failingRowsQuery"])]
