import pyarrow as pa
import pytest

from portal.errors import NotAllowed
from quality_app.runs.services import start_run
from tests.google_stand_in.estate import SYSTEM
from tests.helpers import entry, page_of, sync, text_of
from tests.quality_app.rows.test_failing_rows import ask
from tests.quality_app.saved import apply, run_now, saved, scan_file, try_to_apply
from tests.quality_app.watched import TABLE

TYPE = f"{SYSTEM}.global.data-quality-rule-template"
AT_MOST = (
    "SELECT t.* FROM ${data()} AS t WHERE NOT IFNULL(t.${column()} <= ${param(most)}, FALSE) OR note = '$$'"
)


def add_template(estate, query=AT_MOST, project="acme", **more):
    name = f"projects/{project}/locations/global/entryGroups/rule-library/entries/at-most"
    data = {"sqlCollection": [{"query": query}], "inputParameters": {"most": {"defaultValue": "10"}}, **more}
    return estate.add_entry(name, TYPE, aspects={TYPE: data})


def following(template, column="order", values=None, **more):
    rule = {"column": column, "templateReference": {"name": template, "values": values or {}}, **more}
    return scan_file(rule, table=TABLE, runner="portal")


@pytest.fixture
def orders(estate):
    estate.rows[TABLE] = pa.table(
        {"order": [1, 5, 50, None], "note": ["", "", "", ""], "email": ["a@example.com"] * 4}
    )
    estate.add_table(TABLE, columns=estate.rows[TABLE].column_names)
    estate.in_bigquery[TABLE] = {"policy_tags": {"email": ["tag"]}}
    return estate


@pytest.mark.parametrize("project", ["acme", "dataplex-templates"])
@pytest.mark.parametrize(
    ("more", "passed", "rows"),
    [
        ({}, False, 2),
        ({"values": {"most": "3"}}, False, 3),
        ({"ignoreNull": True, "threshold": 0.6}, True, 1),
        ({"threshold": 0.6}, False, 2),
    ],
    ids=["default", "value", "without nulls", "threshold"],
)
def test_a_known_template_runs_in_the_portal(orders, api, project, more, passed, rows):
    template = add_template(orders, project=project, capabilities=["THRESHOLD", "IGNORE_NULL"])
    sync()
    apply(following(template, **more))
    run = run_now()
    assert (run.passed, run.result["rules"][0]["assertionRowCount"]) == (passed, str(rows)), run.message
    assert [row[2] for row in ask(api("oncall"), run).json()["rows"]] == [None] * rows


@pytest.mark.parametrize(
    ("query", "more", "cause"),
    [
        (AT_MOST, {"threshold": 0.5}, "takes no threshold"),
        ("SELECT 1 FROM ${data()} WHERE ${param(other)}", {}, "needs a value for other"),
        (AT_MOST, {"values": {"most": "1); DELETE FROM x WHERE (TRUE"}}, "one statement"),
        ("SELECT 1 FROM `${project()}.secret.${table()}`", {}, "acme.secret.orders, which is not a table"),
        (None, {}, "not known here"),
    ],
    ids=range(5),
)
def test_a_rule_that_does_not_fit_its_template_is_refused(orders, query, more, cause):
    template = add_template(orders, query)
    sync()
    code, said = try_to_apply(following(template if query else f"{template}-gone", **more))
    assert (code, cause in said) == (2, True), said


def test_a_template_is_no_way_round_the_right_to_sensitive_values(orders, person):
    template = add_template(orders, "SELECT 1 FROM ${data()} WHERE email LIKE 'a%'")
    sync()
    apply(following(template))
    with pytest.raises(NotAllowed, match="sensitive"):
        start_run(saved(), actor=person("oncall"))


def test_rules_in_the_catalog_show_with_a_link_to_their_template(orders, pages):
    rule = {
        "name": "small",
        "templateReference": {"name": add_template(orders), "values": {"most": {"value": "3"}}},
    }
    orders.set_aspect(
        orders.bigquery_name(TABLE.split("."), "eu"), f"{SYSTEM}.global.data-rules", {"rules": [rule]}
    )
    sync()
    viewer = pages("viewer")
    assert "small The table follows the template at-most, with most: 3." in page_of(viewer, TABLE, "quality")
    url = (
        viewer.get(f"{entry(TABLE).get_absolute_url()}?tab=quality").context["catalog_rules"][0].template_url
    )
    assert "${param(most)}" in text_of(viewer.get(f"{url}?tab=aspects"))
