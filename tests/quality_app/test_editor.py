import html
import re

import pyarrow as pa
import pytest

from quality_app.scans.models import Scan
from tests.helpers import deliver, entry, page_of, run_jobs, sync, text_of
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import TABLE, add_lake, apply, run_now, saved, scan_file
from tests.quality_app.watched import SCAN, add_scan
from tests.quality_app.watched import TABLE as IN_BIGQUERY

RANGE = {"kind": "rangeExpectation", "column": "qty", "minValue": "0"}


@pytest.fixture
def lake(db, tmp_path):
    add_lake(tmp_path, orders={"id": list(range(40)), "qty": [-1] + [2] * 39})


def fields_in(response, name):
    return list(map(html.unescape, re.findall(f'name="{name}" value="([^"]*)"', response.content.decode())))


def send(client, action, table=TABLE, query="", **given):
    url = f"/quality/tables/{entry(table).pk}/rules{query}"
    return client.post(url, {"action": action, "seen": fields_in(client.get(url), "seen")[0]} | given)


def rules():
    return saved().definition["dataQualitySpec"]["rules"]


def test_suggestions_make_a_first_scan_that_passes(lake, pages):
    steward = pages("steward")
    suggested = fields_in(send(steward, "suggest"), "suggestion")
    assert send(steward, "add", suggestion=suggested, schedule="daily").status_code == 302
    assert (len(rules()), saved().cron, run_now().standing) == (len(suggested), "0 5 * * *", "passed")
    assert fields_in(send(steward, "suggest"), "suggestion") == []


def test_a_rule_is_previewed_saved_changed_and_removed(lake, pages):
    steward = pages("steward")
    assert "1 of 40 rows" in text_of(send(steward, "preview", **RANGE))
    assert "threshold" in text_of(send(steward, "save", **RANGE, threshold="99")).partition("A new rule")[0]
    assert not Scan.objects.exists()

    send(steward, "save", **RANGE)
    send(steward, "save", kind="nonNullExpectation", column="id")
    assert "changed these rules meanwhile" in text_of(send(steward, "remove", query="?rule=1", seen="stale"))
    previewed = send(steward, "preview", query="?rule=1", seen="stale", **RANGE)
    assert fields_in(previewed, "seen") == ["stale"]
    # Or a suggestion that is adjusted would replace the rule.
    assert "rule=" not in re.search('id="suggestions".*? action="(.*?)"', previewed.content.decode())[1]
    send(steward, "save", query="?rule=1", **RANGE, threshold="0.9")
    send(steward, "remove", query="?rule=2")
    assert [(each["column"], each["threshold"]) for each in rules()] == [("qty", 0.9)]


def test_a_managed_scan_gives_a_diff_and_stays_as_it_is(lake, pages):
    apply(scan_file(not_null("id")))
    page = text_of(send(pages("admin"), "save", **RANGE))
    assert ("+++ b/orders-dq.yaml" in page, "+ - column: qty" in page, len(rules())) == (True, True, 1)


def test_a_rule_reaches_dataplex_and_a_sensitive_column_cannot_be_probed(estate, pages):
    estate.add_table(IN_BIGQUERY, columns=["id", "qty", "email"])
    estate.in_bigquery[IN_BIGQUERY] = {"policy_tags": {"email": ["tag"]}}
    add_scan(estate, not_null("id"))
    sync()
    estate.rows[IN_BIGQUERY] = pa.table({"id": range(40), "qty": [1] * 40, "email": ["a@example.com"] * 40})
    steward, guess = pages("steward"), {"kind": "rowConditionExpectation", "sqlExpression": "email LIKE 'a%'"}

    assert "you need the right to see them" in text_of(send(steward, "preview", IN_BIGQUERY, **guess))
    for query, is_refused in {
        "SELECT id FROM ${data()} t WHERE TO_JSON_STRING(t) LIKE '%a@%'": True,
        "SELECT 1 FROM (SELECT 1 a, 1 b, '' c UNION ALL SELECT * FROM ${data()}) WHERE c > 'a'": True,
        "SELECT * FROM ${data()} t WHERE t.qty > (SELECT COUNT(*) FROM ${data()})": False,
    }.items():
        page = text_of(send(steward, "preview", IN_BIGQUERY, kind="sqlAssertion", sqlStatement=query))
        assert ("you need the right to see them" in page) == is_refused, query
    assert "a@example.com" not in send(steward, "suggest", IN_BIGQUERY).content.decode()
    assert "The change to its file" in text_of(send(pages("oncall"), "save", IN_BIGQUERY, **RANGE))
    send(steward, "save", IN_BIGQUERY, **RANGE)
    deliver()
    assert [each["column"] for each in estate.lakes[SCAN]["dataQualitySpec"]["rules"]] == ["id", "qty"]


def test_a_table_is_profiled_from_its_tab(lake, pages):
    oncall = pages("oncall")
    oncall.post(f"/quality/tables/{entry(TABLE).pk}/profile")
    run_jobs()
    assert (Scan.objects.get().last_run.row_count, "qty" in page_of(oncall, TABLE, "profile")) == (40, True)
