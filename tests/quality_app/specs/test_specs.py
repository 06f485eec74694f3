"""Reading specs as people write them."""

import json

import pytest

from catalog_app.discovery.schema import Field
from portal.errors import PortalError
from quality_app.specs.lint import lint
from quality_app.specs.model import Spec
from quality_app.specs.reader import read_scans
from quality_app.specs.shapes import canonical
from tests.helpers import ROOT
from tests.quality_app.helpers import in_range, not_null, one_of, read, row_condition, spec_of, unique

CAMEL_CASE = """\
rowFilter: qty > 0
rules:
  - column: qty
    dimension: VALIDITY
    ignoreNull: true
    rangeExpectation: {minValue: '0', maxValue: '10.50'}
  - column: id
    dimension: COMPLETENESS
    nonNullExpectation: {}
"""
WRAPPED_SNAKE_CASE = """\
data_quality_spec:
  row_filter: qty > 0
  sampling_percent: null
  rules:
  - {column: qty, dimension: validity, ignore_null: yes, range_expectation: {min_value: 0, max_value: 10.50}}
  - column: id
    threshold:
    non_null_expectation:
"""
JSON_WITH_NULLS = """{
\t"dataQualitySpec": {"rowFilter": "qty > 0", "rules": [
\t\t{"column": "qty", "ignoreNull": true, "rangeExpectation": {"minValue": 0, "maxValue": 10.50},
\t\t "nonNullExpectation": null, "setExpectation": null, "uniquenessExpectation": null},
\t\t{"column": "id", "nonNullExpectation": {}, "rangeExpectation": null}
]}}"""


def real_spec(name):
    if not (path := ROOT.parent / "shared/corpus/dq-specs" / f"{name}.yaml").exists():
        pytest.skip("../shared/corpus/dq-specs is not here")
    return path


def problems_of(text):
    with pytest.raises(PortalError) as raised:
        read(text)
    return [line.partition("spec.yaml")[2].lstrip(", ") for line in str(raised.value).splitlines()]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("bikeshare_camel_case", [10]),
        ("bikeshare_wrapped_snake_case", [8]),
        ("bulk_multi_document", [6, 4]),
        ("orders_null_fields", [7]),
        ("orders_mixed_case", [7]),
    ],
)
def test_a_real_spec_loads_with_every_rule(name, rules):
    assert [
        sum(bool(rule.kind) for rule in Spec(each).rules) for each in read_scans(real_spec(name))
    ] == rules


def test_a_real_file_that_is_no_yaml_gets_its_line():
    with pytest.raises(PortalError, match="line 19: This is not YAML"):
        read_scans(real_spec("migration_invalid_yaml"))


@pytest.mark.parametrize("text", [WRAPPED_SNAKE_CASE, JSON_WITH_NULLS], ids=["snake_case", "json"])
def test_every_spelling_gives_the_same_scan(text):
    assert list(map(canonical, read(text))) == list(map(canonical, read(CAMEL_CASE)))


def test_each_document_is_a_scan():
    assert [len(Spec(each).rules) for each in read(f"---\n{CAMEL_CASE}---\n---\n{CAMEL_CASE}")] == [2, 2]


def test_unquoted_values_stay_as_they_were_typed():
    [scan] = read("rules:\n- column: code\n  setExpectation: {values: [NO, 007, 1.10, 2026-01-01, '']}")
    assert Spec(scan).rules[0].terms["values"] == ["NO", "007", "1.10", "2026-01-01", ""]


def test_json_may_escape_any_character():
    assert spec_of(one_of("mood", "😀")).rules[0].terms["values"] == ["😀"]


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        ("nonNulExpectation: {}", 3, "Did you mean nonNullExpectation?"),
        ("nonNullExpectation: {}\n  treshold: 0.9", 4, "Did you mean threshold?"),
        ("rangeExpectation:\n    minValu: 1", 4, "Did you mean minValue?"),
        ("statisticRangeExpectation:\n    statistic: MEEN", 4, "Did you mean MEAN?"),
        ("nonNullExpectation: {}\n  threshold: 99", 4, "a number from 0 to 1"),
        ("nonNullExpectation: {}\n  ignoreNull: maybe", 4, "true or false"),
        ("nonNullExpectation: {}\n  non_null_expectation: {}", 4, "given twice, first on line 3"),
        ("nonNullExpectation: {}\n  uniquenessExpectation: {}", 2, "Start each with a dash"),
        ("dimension: VALIDITY", 2, "A rule needs one of nonNullExpectation"),
        ("rangeExpectation:", 3, "needs minValue, maxValue or both"),
        ("rangeExpectation: {minValue: 10, maxValue: 9}", 3, "minValue 10 is above maxValue 9"),
        ("setExpectation: {values: []}", 3, "needs values"),
        ("setExpectation:\n    values: [a, null]", 4, "ignoreNull lets NULL pass"),
        ("rowConditionExpectation:\n    sqlExpression: SUM(a) > 0", 4, "Use a tableConditionExpectation"),
        ("tableConditionExpectation:\n    sqlExpression: a > 0", 4, "use a rowConditionExpectation"),
        ("sqlAssertion:\n    sqlStatement: SELECT * FROM ${DATA()}", 4, "in lower case"),
    ],
)
def test_a_mistake_is_reported_with_its_line(written, line, cause):
    [problem] = problems_of(f"rules:\n- column: a\n  {written}\n")
    assert problem.startswith(f"line {line}: ") and cause in problem


def test_one_reading_finds_the_mistakes_of_every_rule_and_document():
    text = "rules:\n- {colum: a, nonNullExpectation: {}}\n- {column: a, regexp: x}\n---\nrulez: []\n"
    assert [each.partition(":")[0] for each in problems_of(text)] == ["line 2", "line 3", "line 5"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing yet\n", "holds no spec"),
        ("rules: []", "has no rules"),
        ("dataQualitySpec:", "has no rules"),
        ("- column: a", "must be a mapping"),
        ("dataQualtySpec: {rules: []}", "Did you mean dataQualitySpec?"),
        (json.dumps({"rules": [not_null("a")] * 1001}), "Dataplex takes 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_without_usable_rules_is_an_error(text, cause):
    assert cause in problems_of(text)[0]


@pytest.mark.parametrize(
    ("rule", "settings", "warning"),
    [
        (unique("id"), {"samplingPercent": 10}, "cannot show uniqueness"),
        (not_null("id"), {"samplingPercent": 10}, "as a threshold of 1.0 asks"),
        (not_null("id", threshold=0), {}, "threshold: 0 means 1.0"),
        (not_null("idd"), {}, "no column idd. Did you mean id?"),
        (row_condition("qtty > 0"), {}, "no column qtty. Did you mean qty?"),
        (not_null("id"), {"rowFilter": "qtty > 0"}, "no column qtty"),
        (not_null("id", dimension="VALIDTY"), {}, "Did you mean VALIDITY?"),
        (not_null("id", suspended=True), {}, "nothing is checked"),
        (
            not_null("id", uniquenessExpectation=None),
            {},
            "uniquenessExpectation is empty, and is not checked",
        ),
        (not_null("id", ignoreNull=True), {}, "no effect on nonNullExpectation"),
        (in_range("day", "2026-01-01"), {}, "day is STRING, so it is compared as text"),
        (in_range("QTY", 0, threshold=0.9), {"samplingPercent": 10}, None),
        (unique("id"), {"samplingPercent": 0}, None),
    ],
)
def test_lint_warns_of_what_is_likely_not_meant(rule, settings, warning):
    [scan] = read({"rules": [{"dimension": "VALIDITY"} | rule], **settings})
    schema = (Field("id", "INT64"), Field("qty", "INT64"), Field("day", "STRING"))
    found = [each.text for each in lint(scan, schema)]
    assert [warning in each for each in found] == ([True] if warning else [])
