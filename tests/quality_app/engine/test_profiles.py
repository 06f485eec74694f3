"""Profiles, and the rules that are suggested from them."""

import json
import random
from datetime import date, timedelta
from decimal import Decimal
from statistics import stdev

import pyarrow as pa
import pytest

from quality_app.engine.profiles import run_profile
from quality_app.engine.scans import run_scan
from quality_app.specs.model import Spec
from tests.quality_app.helpers import CLOCK, files, read, write_parquet
from tests.quality_app.saved import outcome_of

AS_OF = ("--as-of", CLOCK.isoformat())


def profile_of(columns, **settings):
    with files(columns) as warehouse:
        result = run_profile(Spec({"dataProfileSpec": settings}), warehouse, clock=CLOCK).result
    return {each["name"]: each["profile"] for each in result["profile"]["fields"]}


def test_a_profile_has_ratios_ranges_quartiles_and_top_values():
    numbers = [1, 2, 3, 4, 5, 6, 7, 8, 9]
    found = profile_of({"qty": [*numbers, None], "shop": ["ab"] * 5 + ["é"] * 3 + [None] * 2})
    assert (found["qty"]["nullRatio"], found["qty"]["distinctRatio"]) == (0.1, 0.9)
    assert found["qty"]["integerProfile"] == {
        "average": 5,
        "standardDeviation": pytest.approx(stdev(numbers)),
        "min": "1",
        "quartiles": ["3", "5", "7"],
        "max": "9",
    }
    assert found["shop"] == {
        "nullRatio": 0.2,
        "distinctRatio": 0.2,
        "topNValues": [
            {"value": "ab", "count": "5", "ratio": 0.5},
            {"value": "é", "count": "3", "ratio": 0.3},
        ],
        "stringProfile": {"minLength": "1", "maxLength": "2", "averageLength": 1.625},
    }


def test_nan_and_infinity_stay_out_of_a_range():
    found = profile_of({"x": [1.0, 3.0, float("nan"), float("inf")]})["x"]["doubleProfile"]
    assert (found["min"], found["average"], found["max"]) == (1, 2, 3)


def test_a_profile_keeps_to_its_columns_and_rows():
    columns = {"id": [1, 2], "home": [{"city": "Köln", "zip": 1}, None], "email": ["a", "b"]}
    chosen = {"includeFields": {"fieldNames": ["id", "home"]}, "excludeFields": {"fieldNames": ["home.zip"]}}
    found = profile_of(columns, rowFilter="id = 2", **chosen)
    assert {name: each["nullRatio"] for name, each in found.items()} == {"id": 0, "home": 1, "home.city": 1}


def test_a_sample_and_an_empty_table_can_be_profiled():
    assert profile_of({"id": range(1000)}, samplingPercent=10)["id"]["distinctRatio"] == 1
    assert profile_of({"id": pa.array([], pa.int64())}) == {"id": {}}


def orders(seed=1):
    dice = random.Random(seed)
    return [
        {
            "order_id": seed * 1000 + number,
            "status": dice.choice(["NEW", "PAID", "SHIPPED"]),
            "amount": round(dice.uniform(5, 200), 2),
            "note": dice.choice([None, "x" * dice.randrange(1, 90)]),
            "created_at": CLOCK - timedelta(minutes=number),
        }
        for number in range(400)
    ]


def suggested_for(folder, table, *options):
    data = write_parquet(folder / "rows.parquet", table)
    code, said = outcome_of("profile", "--data", data, "--suggest", *AS_OF, *options)
    assert code == 0, said
    return Spec(read(said)[0])


def failed_rules(spec, table, clock=CLOCK):
    with files(table) as warehouse:
        result = run_scan(spec, warehouse, clock=clock, with_queries=False).result
    return [each["rule"]["name"] for each in result["rules"] if not each["passed"]]


@pytest.fixture(scope="module")
def suggested(tmp_path_factory):
    return suggested_for(tmp_path_factory.mktemp("orders"), pa.Table.from_pylist(orders()))


@pytest.mark.parametrize("seed", [1, 2])
def test_suggested_rules_pass_on_the_profiled_rows_and_on_others_like_them(suggested, seed):
    assert failed_rules(suggested, pa.Table.from_pylist(orders(seed))) == []


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"order_id": None}, "order-id-not-null"),
        ({"order_id": 1001}, "order-id-unique"),
        ({"status": "LOST"}, "status-known-values"),
        ({"amount": -1.0}, "amount-in-range"),
        ({"amount": 2000.0}, "amount-in-range"),
        ({"created_at": CLOCK.replace(year=1970)}, "created-at-not-too-early"),
    ],
)
def test_suggested_rules_catch_one_broken_row(suggested, change, rule):
    first, *others = orders()
    assert rule in failed_rules(suggested, pa.Table.from_pylist([first | change, *others]))


def test_suggested_rules_catch_stale_data_and_a_drop_in_volume(suggested):
    table = pa.Table.from_pylist(orders())
    assert failed_rules(suggested, table, CLOCK + timedelta(days=2)) == ["freshness"]
    assert failed_rules(suggested, table.slice(0, 200)) == ["volume"]


@pytest.mark.parametrize("options", [(), ("--json",)], ids=["yaml", "json"])
def test_suggested_rules_pass_on_awkward_columns(tmp_path, options):
    columns = {
        "1st `odd` name": ["null", "NO", " a ", "", "007", "😀", "a\nb", "it's"],
        "größe": [-1e-12, 3e-12],
        "huge": [-(2**63), 2**63 - 1, 0, 1],
        "price": [Decimal("0.01"), Decimal("99999.99")],
        "ratio": [0.5, float("nan"), float("inf"), None],
        "same": [7],
        "flag": [True, None],
        "day": [date(1, 1, 1), date(9999, 12, 31)],
        "order": [date(2020, 1, 1)],
        "nothing": [None],
        "blob": [b"\xff"],
        "tags": [["a"], []],
        "home": [{"city": "Köln"}, None],
    }
    table = pa.table({name: values * (24 // len(values)) for name, values in columns.items()})
    assert failed_rules(suggested_for(tmp_path, table, *options), table) == []


def test_the_command_prints_a_profile_as_text_or_json(tmp_path):
    data = write_parquet(tmp_path / "rows.parquet", {"qty": [1, 1, 4, None]})
    code, said = outcome_of("profile", "--data", data)
    assert (code, said.splitlines()[:2]) == (0, ["4 rows", "qty INTEGER: 25% NULL, 2 distinct (50%)"])
    [field] = json.loads(outcome_of("profile", "--data", data, "--json")[1])["profile"]["fields"]
    assert (field["name"], field["type"], field["profile"]["nullRatio"]) == ("qty", "INTEGER", 0.25)


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        (
            "dataProfileSpec:",
            ["--since", "2026-01-01"],
            "--since needs a scan file with an incremental field",
        ),
        ("dataProfileSpec: {rowFilter: id < 0}", ["--suggest"], "no rows to suggest rules from"),
        ("dataProfileSpec: {samplingPercent: 99}", ["--suggest"], "may fail on the whole table"),
        ("includeFields: {fieldNames: [idd]}", [], "Did you mean id?"),
        ("rules: [{column: id, nonNullExpectation: {}}]", [], "Quality rules run with `portal scan`"),
    ],
)
def test_a_profile_that_cannot_be_made_is_exit_2(tmp_path, spec, options, cause):
    (tmp_path / "spec.yaml").write_text(spec)
    data = write_parquet(tmp_path / "rows.parquet", {"id": range(50)})
    code, said = outcome_of("profile", tmp_path / "spec.yaml", "--data", data, *options)
    assert (code, cause in said) == (2, True), said


def test_no_suggested_rule_lists_personal_values(tmp_path):
    rows = {"login": ["ann@example.com", "bob@example.com"], "last_name": ["Ng", "Li"], "kind": ["a", "b"]}
    spec = suggested_for(tmp_path, pa.table({name: values * 30 for name, values in rows.items()}))
    assert [each.column for each in spec.rules if each.kind == "setExpectation"] == ["kind"]
