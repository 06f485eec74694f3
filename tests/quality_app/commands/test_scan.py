"""`scan` as a pipeline sees it: its exit code and what it writes."""

import json
from xml.etree import ElementTree

import pytest

from portal import cli
from quality_app.commands import scan as scan_command
from tests.quality_app.helpers import (
    assertion,
    counts,
    in_range,
    not_null,
    table_condition,
    verdicts,
    write_spec,
)
from tests.quality_app.saved import outcome_of

CSV = "id,qty,loaded\n1,5,2026-03-01T01:00:00Z\n2,-1,2026-03-01T02:00:00Z\n3,7,2026-03-01T03:00:00Z\n"
TEMPLATE = {"templateReference": {"name": "projects/p/locations/eu/entryGroups/g/entries/t"}}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "orders.csv").write_text(CSV)
    return tmp_path / "orders.csv"


@pytest.fixture
def scanned(data):
    def with_rules(*rules, options=(), **settings):
        return outcome_of("scan", write_spec(data.parent, *rules, **settings), "--data", data, *options)

    return with_rules


def junit_of(path):
    suite = ElementTree.parse(path).find("testsuite")
    return [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]


@pytest.mark.parametrize(
    ("rule", "code", "said", "junit"),
    [
        (
            in_range("qty", -1),
            0,
            "spec.json passed: 2 of 2 rules passed, score 100, on 3 rows.",
            [2, 0, 0, 0],
        ),
        (in_range("qty", 0), 1, "qty >= 0: 1 of 3 rows fail (66.666% pass, 100% needed)", [2, 1, 0, 0]),
        (in_range("qty", 0, name="a\x1b<b>"), 1, "FAILED     a\ufffd<b>", [2, 1, 0, 0]),
        (TEMPLATE | {"suspended": True}, 0, "not run, and not counted", [2, 0, 0, 1]),
        (TEMPLATE, 2, "so it runs only in Dataplex", [1, 0, 1, 0]),
        ({"column": "qty", "anomalyExpectation": {}}, 2, "anomalyExpectation: It is not known", [1, 0, 1, 0]),
        (in_range("qyt", 0), 2, "Did you mean qty?", [1, 0, 1, 0]),
    ],
)
def test_the_exit_code_the_text_and_junit_agree(scanned, tmp_path, rule, code, said, junit):
    report = tmp_path / "reports/junit.xml"
    outcome = scanned(not_null("id"), rule, options=["--junit", report])
    assert (outcome[0], said in outcome[1], junit_of(report)) == (code, True, junit), outcome


def test_rules_that_only_dataplex_knows_are_exit_2(scanned):
    assert scanned(not_null("id"), enableCatalogBasedRules=True)[0] == 2


def test_json_is_a_result_of_dataplex_and_warnings_stay_out_of_it(scanned, capsys):
    from google.cloud.dataplex_v1 import DataQualityResult

    rules = [in_range("qty", 0, threshold=0), assertion("SELECT id FROM ${data()} WHERE id > 1")]
    code, said = scanned(*rules, options=["--json"], executionSpec={"field": "loaded"})
    result = DataQualityResult.from_json(said)
    assert (code, result.row_count, result.scanned_data.incremental_field.end) == (
        1,
        3,
        "2026-03-01T03:00:00Z",
    )
    assert (result.rules[0].passed_count, result.rules[1].assertion_row_count) == (2, 2)
    assert "threshold: 0 means 1.0" in capsys.readouterr().err


def test_json_tells_of_a_scan_that_did_not_run(scanned):
    code, said = scanned(not_null("nothing"), options=["--json"])
    printed = json.loads(said.splitlines()[0])
    assert (code, printed["passed"], "no column nothing" in printed["error"]) == (2, False, True)


def test_the_failing_rows_query_runs_in_any_duckdb(scanned):
    from catalog_app.discovery.connections import connect

    result = json.loads(scanned(in_range("qty", 0), options=["--json"])[1])
    with connect() as connection:
        assert [row[:2] for row in connection.execute(result["rules"][0]["failingRowsQuery"]).fetchall()] == [
            (2, -1)
        ]


@pytest.mark.parametrize(("clock", "code"), [("2026-03-01T04:00:00Z", 0), ("2026-03-01T04:00:00-02:00", 1)])
def test_as_of_sets_the_clock(scanned, clock, code):
    fresh = table_condition("TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), MAX(loaded), HOUR) < 2")
    assert scanned(fresh, options=["--as-of", clock])[0] == code


def test_a_window_starts_after_since_and_ends_at_the_clock(scanned):
    options = ["--since", "2026-03-01 01:00:00", "--as-of", "2026-03-01 02:00:00", "--json"]
    code, said = scanned(in_range("qty", 0), options=options, executionSpec={"field": "loaded"})
    assert (code, counts(json.loads(said))) == (1, (0, 1))


@pytest.mark.parametrize(
    ("options", "field", "cause"),
    [
        (["--since", "2026-03-01"], None, "--since needs a scan file with an incremental field"),
        (["--since", "yesterday"], "loaded", "'yesterday' is not"),
        ([], "id", "not a DATE or TIMESTAMP"),
        (["--document", "2"], None, "There is no document 2"),
        (["--with", "stores"], None, "--with takes NAME=PATH"),
    ],
)
def test_an_option_that_does_not_fit_is_exit_2(scanned, options, field, cause):
    code, said = scanned(not_null("id"), options=options, executionSpec={"field": field})
    assert (code, cause in said) == (2, True), said


def test_missing_files_are_exit_2(data):
    spec = write_spec(data.parent, not_null("id"))
    calls = [(spec,), (spec, "--data", data.with_name("no.csv")), (spec.with_name("no.yaml"), "--data", data)]
    assert [outcome_of("scan", *each)[0] for each in calls] == [2, 2, 2]


def test_with_registers_another_table(scanned, tmp_path):
    (tmp_path / "known.csv").write_text("id\n1\n2\n")
    orphans = assertion("SELECT id FROM ${data()} WHERE id NOT IN (SELECT id FROM `acme.crm.known`)")
    code, said = scanned(orphans, options=["--with", f"acme.crm.known={tmp_path / 'known.csv'}"])
    assert (code, "1 row returned" in said) == (1, True)


def test_documents_for_one_table_give_one_result_and_others_must_be_chosen(data):
    def scanned_for(*tables, options=()):
        rules = [{"rules": [not_null("id")]}, {"rules": [in_range("qty", 0)]}]
        documents = [json.dumps(each | {"table": table}) for each, table in zip(rules, tables, strict=True)]
        (spec := data.with_name("spec.yaml")).write_text("\n---\n".join(documents))
        return outcome_of("scan", spec, "--data", data, "--json", *options)

    assert verdicts(json.loads(scanned_for("p.d.a", "p.d.a")[1])) == [True, False]
    assert scanned_for("p.d.a", "p.d.b")[0] == 2
    assert scanned_for("p.d.a", "p.d.b", options=["--document", 1])[0] == 0


def test_lint_needs_no_data_and_checks_columns_where_it_has_some(data):
    spec = write_spec(data.parent, not_null("idd", dimension="COMPLETENESS"))
    assert outcome_of("scan", spec, "--lint") == (0, "1 rule, 0 warnings.\n")
    code, said = outcome_of("scan", spec, "--lint", "--data", data, "--json")
    assert (code, json.loads(said)["warnings"][0].endswith("Did you mean id?")) == (1, True)


def test_a_crash_is_exit_2_and_leaves_no_older_report(data, monkeypatch):
    spec, report = write_spec(data.parent, not_null("id")), data.with_name("junit.xml")
    arguments = ["scan", str(spec), "--data", str(data), "--junit", str(report)]
    assert outcome_of(*arguments)[0] == 0
    monkeypatch.setattr(scan_command, "run_scan", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(cli, "_interrupt_on_signals", lambda: None)
    monkeypatch.setattr("sys.argv", ["portal", *arguments])
    with pytest.raises(SystemExit) as ending:
        cli.main()
    assert (ending.value.code, junit_of(report)) == (2, [1, 0, 1, 0])
