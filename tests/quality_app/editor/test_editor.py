import pyarrow as pa
import pytest

from quality_app.scans.models import Scan
from tests.helpers import deliver, entry, form_in, page_of, run_jobs, sync, text_of
from tests.quality_app.editor.buttons import editor_of, fields_in, send
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import TABLE, add_lake, apply, run_now, saved, scan_file
from tests.quality_app.watched import SCAN, add_scan
from tests.quality_app.watched import TABLE as IN_BIGQUERY

RANGE = {"kind": "rangeExpectation", "column": "qty", "minValue": "0"}


@pytest.fixture
def lake(db, tmp_path):
    add_lake(tmp_path, orders={"id": list(range(40)), "qty": [-1] + [2] * 39})


def rules():
    return saved().definition["dataQualitySpec"]["rules"]


def test_suggestions_make_a_first_scan_that_passes(lake, pages):
    steward = pages("steward")
    suggested = fields_in(send(steward, "suggest"), "suggestion")
    assert send(steward, "add", suggestion=suggested, schedule="daily").status_code == 302
    assert (len(rules()), saved().cron, run_now().status) == (len(suggested), "0 5 * * *", "passed")
    assert fields_in(send(steward, "suggest"), "suggestion") == []


def test_a_rule_is_previewed_saved_changed_and_removed(lake, pages):
    steward = pages("steward")
    assert "1 of 40 rows" in text_of(send(steward, "preview", **RANGE))
    assert "threshold" in text_of(send(steward, "save", **RANGE, threshold="99")).partition("A new rule")[0]
    assert not Scan.objects.exists()

    send(steward, "save", **RANGE)
    send(steward, "save", kind="nonNullExpectation", column="id")
    assert "Somebody has changed this" in text_of(send(steward, "remove", query="?rule=1", seen="stale"))
    previewed = send(steward, "preview", query="?rule=1", seen="stale", **RANGE)
    assert fields_in(previewed, "seen") == ["stale"]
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


def press(client, page, button, **typed):
    """Sends the form of a page that was shown earlier, as a browser would."""
    return client.post(
        page.request["PATH_INFO"] + "?" + page.request["QUERY_STRING"],
        form_in(page, "Preview") | button | typed,
    )


@pytest.fixture
def three_rules(lake, pages):
    steward = pages("steward")
    for name in "abc":
        send(steward, "save", kind="nonNullExpectation", column="id", name=name)
    return steward


def test_a_second_save_after_a_conflict_changes_the_rule_that_was_opened(three_rules):
    opened, save = three_rules.get(editor_of(query="?rule=2")), {"action": "save"}
    send(three_rules, "remove", query="?rule=1")
    refused = press(three_rules, opened, save, description="Mine")
    assert "Somebody has changed this" in text_of(refused)
    assert press(three_rules, refused, save).status_code == 302
    assert [(each["name"], each.get("description")) for each in rules()] == [("b", "Mine"), ("c", None)]


@pytest.mark.parametrize(("action", "names"), [("save", ["a", "c", "b"]), ("remove", ["a", "c"])])
def test_a_rule_that_is_gone_takes_no_other_with_it(three_rules, action, names):
    opened = three_rules.get(editor_of(query="?rule=2"))
    send(three_rules, "remove", query="?rule=2")
    refused = press(three_rules, opened, {"action": action})
    assert "is changed or gone" in text_of(refused)
    press(three_rules, refused, {"action": action})
    assert [each["name"] for each in rules()] == names


def test_suggest_adjust_and_save_keep_each_others_input(db, tmp_path, pages):
    add_lake(tmp_path, orders={"id": list(range(400)), "qty": [None] * 8 + [2] * 392})
    steward = pages("steward")
    page = press(steward, steward.get(editor_of()), {"action": "suggest"}, description="Half typed")
    first, *_, last = offered = fields_in(page, "suggestion")
    assert form_in(page, "Preview")["description"] == ["Half typed"]
    assert all(each in text_of(page) for each in ("Tick all", "% of rows must pass", "NULL is left out"))

    page = press(steward, page, {"use": last}, suggestion=first)
    assert (fields_in(page, "suggestion"), form_in(page, "Preview")["suggestion"]) == (offered, [first])
    page = press(steward, page, {"action": "save"})
    assert (len(rules()), fields_in(page, "suggestion")) == (1, offered[:-1])
    assert (press(steward, page, {"action": "add"}).status_code, len(rules())) == (302, 2)


def test_a_schedule_is_changed_and_read_in_words(three_rules):
    def schedule(**chosen):
        page = send(three_rules, "schedule", **chosen)
        return text_of(three_rules.get(page.url) if page.status_code == 302 else page)

    assert "At 05:00 every day (UTC), in the portal" in schedule(schedule="daily")
    assert "At 07:30 on Monday (Europe/Paris)" in schedule(
        schedule="cron", cron="CRON_TZ=Europe/Paris 30 7 * * 1"
    )
    assert "Give a cron schedule" in schedule(schedule="cron", cron="at dawn")
    send(three_rules, "save", **RANGE)
    assert (saved().next_run_at.minute, len(rules())) == (30, 4)
    assert "On demand, in the portal" in schedule(schedule="on demand")
    assert saved().next_run_at is None


def test_a_changed_schedule_reaches_dataplex(estate, pages):
    estate.add_table(IN_BIGQUERY, columns=["id"])
    add_scan(
        estate, not_null("id"), executionSpec={"field": "id", "trigger": {"schedule": {"cron": "0 1 * * *"}}}
    )
    sync()
    send(pages("steward"), "schedule", IN_BIGQUERY, schedule="hourly")
    deliver()
    assert estate.lakes[SCAN]["executionSpec"] == {
        "field": "id",
        "trigger": {"schedule": {"cron": "0 * * * *"}},
    }
