import logging
from datetime import date

import pyarrow as pa
import pytest
from django.db import connection

from catalog_app.aspects.models import AspectType
from catalog_app.edits.aspects import save_aspect
from catalog_app.entries.names import TypeName
from catalog_app.types.services import save_type
from portal.accounts.viewer import SYSTEM
from portal.audit.models import AuditRecord
from quality_app.alerts.routing import add_channel
from quality_app.rows.masking import open_columns
from quality_app.rows.queries import Question
from tests.google_stand_in.estate import column
from tests.helpers import entry, rows_of, sync, text_of
from tests.quality_app.helpers import (
    assertion,
    in_range,
    not_null,
    one_of,
    statistic,
    table_condition,
    write_parquet,
)
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import TABLE, add_lake, apply, run_now, saved, scan_file
from tests.quality_app.watched import SCAN, add_scan, counted, ending
from tests.quality_app.watched import TABLE as IN_BIGQUERY

SECRET = "ada@secret.example"
STATUSES = one_of("status", "PAID")
ORDERS = {"id": list(range(300)), "status": ["ODD"] * 263 + ["PAID"] * 37, "shop": ["=live"] * 300}


def ask(client, run, number=1, **given):
    return client.post(f"/api/v1/scan-runs/{run.pk}/rules/{number}/rows", given)


def every_id(client, run):
    ids, found = [], {"result": ""}
    for page in range(1, 4):
        found = ask(client, run, page=page, page_size=100, result=found["result"]).json()
        ids += [int(row[0]) for row in found["rows"]]
    return sorted(ids)


def test_paging_reaches_each_of_263_rows_once_and_is_audited(db, tmp_path, api, pages):
    add_lake(tmp_path, orders=ORDERS)
    apply(scan_file(STATUSES))
    run = run_now()
    url = f"{run.get_absolute_url()}/rules/1"

    assert every_id(api("oncall"), run) == list(range(263))
    assert AuditRecord.objects.filter(action="rows.read", actor_name="oncall").count() == 3
    page = pages("oncall").post(url)
    assert "263 rows, all with status ODD All have shop =live" in text_of(page)
    assert (page.content.count(b'<td class="offends">ODD'), "no-store" in page["Cache-Control"]) == (50, True)
    rows = rows_of(pages("oncall").post(url, {"csv": ""}))
    assert (len(rows), rows[0]["shop"]) == (263, "'=live")


def test_rows_are_of_the_runs_window_and_a_changed_table_is_named(db, tmp_path, api):
    add_lake(tmp_path, orders={"day": [date(2026, 1, 1)] * 2, "qty": [-1, 1]})
    apply(scan_file(in_range("qty", 0), executionSpec={"field": "day"}))
    first = run_now()
    write_parquet(tmp_path / "shop/orders/part-1.parquet", {"day": [date(2026, 1, 2)], "qty": [-3]})
    early, late = (ask(api("oncall"), run).json() for run in (first, run_now()))
    assert (early["rows"], late["rows"], late["warnings"]) == (
        [["2026-01-01", "-1"]],
        [["2026-01-02", "-3"]],
        [],
    )
    assert "has changed since the scan" in early["warnings"][0]


def test_aggregates_show_what_was_observed_and_a_passing_rule_its_outliers(db, tmp_path, api):
    add_lake(tmp_path, orders={"qty": [1, 2, 3, 94]})
    rules = [
        statistic("MEAN", "qty", 0, 5),
        table_condition("COUNT(*) > 9"),
        in_range("qty", 0, 9, threshold=0.7),
    ]
    apply(scan_file(*rules))
    run = run_now()
    mean, count, outliers = (ask(api("oncall"), run, number).json() for number in (1, 2, 3))
    assert (mean["observed"], count["observed"]) == ({"AVG(qty)": "25.0"}, {"COUNT(*)": "4"})
    assert (outliers["rows"], "5" in mean["expected"]) == ([["94"]], True)
    assert ask(api("oncall"), run, 2, page=2).json()["observed"] == count["observed"]
    assert ask(api("oncall"), run, 4).status_code == 404


def everything_stored(broker):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT each_row::text FROM "{table}" each_row')
            yield from (text for (text,) in cursor.fetchall())
    yield from (str(broker.dump(key)) for key in broker.scan_iter())


def test_a_sensitive_value_is_masked_under_any_name_and_stored_nowhere(db, tmp_path, api, broker, caplog):
    caplog.set_level(logging.DEBUG)
    people = {
        "id": [1],
        "email": [SECRET],
        "home": [{"town": "Leeds", "mail": SECRET}],
        "note": ["plain-cell"],
    }
    add_lake(tmp_path, orders=people)
    template = {
        "name": "pii",
        "type": "record",
        "recordFields": [{"name": "why", "type": "string", "index": 1}],
    }
    pii = save_type(AspectType, TypeName("portal", "global", "pii"), actor=SYSTEM, template=template)
    for path in ("email", "home.mail"):
        save_aspect(entry(TABLE), pii, {"why": "contact"}, actor=SYSTEM, column=path)
    aliased = "SELECT id, UPPER(email) AS id2, STRUCT(email AS e) AS s, home.mail, home AS j"
    rules = [
        one_of("note", "x"),
        assertion("SELECT * FROM ${data()} t"),
        assertion(f"{aliased} FROM ${{data()}} t"),
        table_condition("MAX(email) = 'x' AND COUNT(email) = 1"),
    ]
    apply(scan_file(*rules))
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        run = run_now()

    plain, trusted = api("admin"), api("oncall", can_see_sensitive=True)
    found = [ask(plain, run, number).json() for number in (1, 2, 3, 4)]
    assert [each.get("masked") for each in found] == [["email", "home"], ["email", "home"], None, None]
    assert ("plain-cell" in str(found), SECRET in str(found).lower()) == (True, False)
    assert all(SECRET in str(ask(trusted, run, number).json()) for number in (1, 2, 3, 4))
    kept = " ".join([*everything_stored(broker), caplog.text, str(hook.received)]).lower()
    assert (len(hook.received), SECRET in kept, "plain-cell" in kept) == (1, False, False)


@pytest.fixture
def in_dataplex(estate):
    def failed(result, **spec):
        estate.add_table(IN_BIGQUERY, columns=[column("id", "INT64"), "status", "shop"])
        estate.in_bigquery[IN_BIGQUERY] = {"policy_tags": {"shop": ["tag"]}}
        add_scan(estate, STATUSES, spec=spec)
        estate.add_job(SCAN, "1", **ending(estate, result))
        sync()
        estate.rows[IN_BIGQUERY] = pa.table(ORDERS)
        return saved().last_run

    return failed


def test_bigquery_runs_one_capped_query_and_its_result_is_paged(in_dataplex, estate, api, settings):
    run, oncall = in_dataplex(counted(STATUSES, 26), samplingPercent=10), api("oncall")
    estate.add_project("payer")
    settings.PORTAL_BILLING_PROJECT = "payer"
    assert every_id(oncall, run) == list(range(263))
    [query] = estate.queries
    assert (query["project"], int(query["maximumBytesBilled"])) == ("payer", settings.PORTAL_ROWS_MAX_BYTES)

    found = ask(oncall, run).json()
    assert (found["masked"], found["estimated_bytes"]) == (["shop"], estate.rows[IN_BIGQUERY].nbytes)
    assert found["warnings"] == ["The scan checked a sample of 10%. This looks at all rows."]
    assert ask(api("steward"), run, result=found["result"]).status_code == 400


def test_only_an_admin_lifts_the_cap_and_only_for_one_query(in_dataplex, estate, api, pages, settings):
    run, settings.PORTAL_ROWS_MAX_BYTES = in_dataplex(counted(STATUSES, 263)), 100
    page = text_of(pages("oncall").post(f"{run.get_absolute_url()}/rules/1"))
    assert all(each in page for each in ("more than the cap of 100 bytes", "An admin can lift", "Copy SQL"))
    assert (ask(api("oncall"), run, cap=10**6).status_code, estate.queries) == (403, [])
    assert ask(api("admin"), run, cap=10**6).json()["count"] == 263
    assert (ask(api("admin"), run).status_code, len(estate.queries)) == (400, 1)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (f"SELECT id, shop AS s FROM `{IN_BIGQUERY}` WHERE id = 1;", None),
        (f"SELECT * FROM `{IN_BIGQUERY}` WHERE id = 1;", [["1", "ODD", None]]),
        (f"SELECT 1; DELETE FROM `{IN_BIGQUERY}` WHERE TRUE", None),
        (f"DELETE FROM `{IN_BIGQUERY}` WHERE TRUE", None),
    ],
)
def test_the_query_that_dataplex_gave_must_be_one_select(in_dataplex, estate, api, sql, rows):
    rule = {"templateReference": {"name": "projects/acme/locations/eu/entryGroups/g/entries/t"}}
    run = in_dataplex(counted(not_null("id"), 1) | {"rule": rule, "failingRowsQuery": sql})
    assert (ask(api("oncall"), run).json().get("rows"), len(estate.queries)) == (rows, bool(rows))


def test_no_shape_of_query_unmasks_a_column(in_dataplex):
    in_dataplex(counted(STATUSES, 263, 300))
    leaking = [
        "SELECT t AS x FROM @ t",
        "SELECT TO_JSON_STRING(t) AS x FROM @ t",
        "SELECT CONCAT(status, TO_JSON_STRING(t)) AS x FROM @ t",
        "SELECT (SELECT AS STRUCT t.*) AS x FROM @ t",
        "SELECT ARRAY(SELECT AS STRUCT * FROM @) AS x",
        "SELECT ARRAY_AGG(t) AS x FROM @ t",
        "SELECT x FROM @, UNNEST([shop]) x",
        "SELECT x FROM @, UNNEST(SPLIT(SHOP, '')) x WITH OFFSET",
        "SELECT * REPLACE (shop AS x) FROM (SELECT status AS x, shop FROM @)",
        "SELECT status AS x FROM @ UNION ALL SELECT shop FROM @",
        "SELECT 1 AS a, '' AS b, '' AS x UNION ALL SELECT * FROM @",
        "SELECT '' AS x, '' AS y UNION ALL BY NAME SELECT status AS y, shop AS x FROM @",
        "SELECT * FROM @ UNPIVOT (x FOR k IN (status, shop))",
        "SELECT * FROM @ PIVOT (MAX(shop) FOR status IN ('ODD' AS x))",
        "SELECT (SELECT t.shop) AS x FROM @ t",
        "SELECT (SELECT MAX(shop) FROM acme.sales.orders) AS x",
        "SELECT LAG(shop) OVER (ORDER BY id) AS x FROM @",
        "SELECT s.a AS x FROM (SELECT STRUCT(shop AS a) AS s FROM @)",
        "SELECT s.* FROM (SELECT STRUCT(shop AS x) AS s FROM @)",
        "SELECT x FROM (SELECT status x FROM @) FULL JOIN (SELECT shop x FROM @) USING (x)",
        "SELECT * FROM (SELECT status x FROM @) FULL JOIN (SELECT shop x FROM @) USING (x)",
        "SELECT IF(shop LIKE 'a%', 1, 0) AS x FROM @",
        "SELECT CASE WHEN shop LIKE 'a%' THEN 1 END AS x FROM @",
        "WITH RECURSIVE r AS (SELECT '' x, shop y FROM @ UNION ALL SELECT y, x FROM r) SELECT x FROM r",
        "FROM @ |> SELECT shop AS x",
    ]

    def is_open(query):
        rule = assertion(query.replace("@", "${data()}"))
        return "x" in open_columns(Question({}, rule, None, "", ""), entry(IN_BIGQUERY), [])

    assert is_open("SELECT status AS x FROM @")
    assert list(filter(is_open, leaking)) == []


def test_all_rows_are_read_from_the_result_that_the_incident_paid_for(in_dataplex, estate, pages):
    url, oncall = f"{in_dataplex(counted(STATUSES, 263)).get_absolute_url()}/rules/1", pages("oncall")
    brief = oncall.post(url, {"brief": ""})
    page = oncall.post(url, {"brief": "", "all": "", "result": brief.context["shown"].token})
    assert (b'name="all"' in brief.content, "1 to 50 of 263" in text_of(page)) == (True, True)
    assert len(estate.queries) == 1


def test_a_negative_number_stays_a_number_in_the_csv(db, tmp_path, pages):
    add_lake(tmp_path, orders={"qty": [-5], "ratio": [-1e-07], "note": ["-5+cmd|x"]})
    apply(scan_file(in_range("qty", 0)))
    rows = rows_of(pages("oncall").post(f"{run_now().get_absolute_url()}/rules/1", {"csv": ""}))
    assert rows == [{"qty": "-5", "ratio": "-1e-07", "note": "'-5+cmd|x"}]
