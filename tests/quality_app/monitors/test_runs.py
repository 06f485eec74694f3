"""Tables whose loads are known from the runs of pipelines: raw feeds staged, and staged feeds mart."""

import pytest
from django.urls import reverse

from portal.work import jobs
from quality_app.incidents.models import Incident
from quality_app.monitors.models import MonitorSetting
from quality_app.monitors.presenters import watched_by_team
from quality_app.monitors.registration import PASS_JOB
from tests.helpers import (
    command,
    entry,
    exported,
    form_in,
    join,
    load,
    ownership,
    page_of,
    run_jobs,
    text_of,
    used,
)
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.monitors.helpers import findings, pass_at, run_of, titles
from tests.quality_app.saved import apply, outcome_of, try_to_apply

DAYS = 15
RAW, MART = "acme.in.raw", "acme.d.mart"


def load_all(clock, day, **raw):
    run_of(clock, "in.raw", day, 5, **raw)
    run_of(clock, "d.staged", day, 5.5, reads=["in.raw"])
    run_of(clock, "d.mart", day, 6, reads=["d.staged"])


def night(clock, day, **raw):
    pass_at(clock, day, 4)
    load_all(clock, day, **raw)
    pass_at(clock, day, 6, was_down=True)


@pytest.fixture(autouse=True)
def tables(db, clock):
    load(
        exported("acme.in"),
        exported(RAW, **ownership("Platform")),
        exported("acme.d.staged"),
        exported(MART, aspects=used(9)),
    )
    for day in range(DAYS):
        load_all(clock, day)
    jobs.enqueue(PASS_JOB, {})
    run_jobs()


def test_past_runs_make_it_useful_on_the_first_day(clock, pages, api):
    said = page_of(pages("viewer"), RAW, "loads")
    assert ("That is normal. Usually loaded by 05:" in said, findings()) == (True, []), said
    loads = api("viewer").get(f"/api/v1/entries/{entry(RAW).pk}/loads").json()["loads"]
    assert (len(loads), loads[-1]["low"] < 10_250 < loads[-1]["high"]) == (DAYS, True)
    assert "All tables 3 3 3" in text_of(pages("viewer").get("/quality"))


def test_late_tables_are_one_incident_at_the_root(clock, pages):
    for hour in (6, 9, 12, 13):
        pass_at(clock, DAYS, hour)
    incident = Incident.objects.get()
    assert (len(findings()), titles()) == (3, [f"{RAW} is late"])
    page = text_of(pages("viewer").get(incident.get_absolute_url()))
    assert f"Late because of it: {MART}" in page
    assert "nothing since" in page_of(pages("viewer"), MART)

    load_all(clock, DAYS + 0.4)
    pass_at(clock, DAYS, 16, was_down=True)
    assert (findings(), Incident.objects.unresolved().count(), len(titles())) == ([], 0, 2)


def test_a_table_that_stays_late_after_its_root_gets_an_incident_of_its_own(clock):
    pass_at(clock, DAYS, 12)
    run_of(clock, "in.raw", DAYS, 12.1)
    pass_at(clock, DAYS, 12.1)
    pass_at(clock, DAYS, 15)
    assert Incident.objects.unresolved().get().scan.entry.short_name == "staged"


def test_a_hidden_root_stays_hidden(clock, pages):
    command("scope", "restrict", "bigquery:acme.in", "--group", "insiders")
    pass_at(clock, DAYS, 12)
    viewer = pages("viewer")
    link = viewer.get(entry(MART).get_absolute_url()).context["freshness"].findings[0].pk
    page = text_of(viewer.get(f"/quality/findings/{link}", follow=True))
    assert ("a table that you may not see" in page, "in.raw" in page) == (True, False)


def test_only_tables_that_matter_page_anyone(clock, pages):
    load(exported(MART, updated="2026-04-01T00:00:00Z", aspects=used(0)))
    pass_at(clock, DAYS, 12)
    assert (len(findings()), titles()) == (3, [])
    assert f"{RAW} is late" in text_of(pages("viewer").get("/quality/incidents"))


def test_a_time_when_the_portal_was_down_is_not_a_late_table(clock):
    pass_at(clock, DAYS, 12, was_down=True)
    assert findings() == []
    pass_at(clock, DAYS + 1, 12)
    assert len(findings()) == 3


def test_a_view_is_as_fresh_as_what_it_reads(clock, pages):
    view = exported("acme.d.shown")
    view["entry"]["entryType"] = view["entry"]["entryType"].replace("bigquery-table", "bigquery-view")
    load(view)
    trace_and_save("CREATE VIEW d.shown AS SELECT 1 AS one FROM d.mart")
    assert "It reads mart, which was last loaded" in page_of(pages("viewer"), "acme.d.shown")
    assert outcome_of("gate", "--fresh", "acme.d.shown")[0] == 0
    trace_and_save("CREATE VIEW d.shown AS SELECT 1 AS one FROM d.mart, d.unseen")
    assert outcome_of("gate", "--fresh", "acme.d.shown")[0] == 2
    load(exported("acme.d.unseen"))
    assert outcome_of("gate", "--fresh", "acme.d.shown")[0] == 2
    pass_at(clock, DAYS, 12)
    assert outcome_of("gate", "--fresh", "acme.d.shown")[0] == 1


@pytest.mark.parametrize(("answer", "then"), [("expected", [("raw", "too small")]), ("new normal", [])])
def test_an_answer_says_whether_the_baseline_changes(clock, pages, answer, then):
    night(clock, DAYS, rows=4000)
    assert titles() == [f"The last load of {RAW} is too small"]
    incident, oncall = Incident.objects.get(), pages("oncall")
    form = form_in(oncall.get(incident.get_absolute_url()), "This was expected") | {"answer": answer}
    for said in ("This is the new normal" if not then else "This was expected", "has been resolved"):
        assert said in text_of(oncall.post(f"/quality/incidents/{incident.pk}/answer", form, follow=True))
    night(clock, DAYS + 1, rows=4000)
    assert findings() == then


def test_a_load_of_the_usual_size_ends_the_incident(clock):
    night(clock, DAYS, rows=0)
    assert (findings(), entry(MART).has_failing_upstream) == ([("raw", "empty")], True)
    night(clock, DAYS + 1)
    assert (findings(), entry(MART).has_failing_upstream) == ([], False)


@pytest.mark.parametrize(
    ("setting", "found", "alerts"),
    [
        ({"table": RAW, "sensitivity": False}, 0, 0),
        ({"dataset": "acme.in", "quiet": ["tuesdays"]}, 0, 0),
        ({"search": "name:raw", "quiet": ["2026-06-15/2026-06-17"]}, 0, 0),
        ({"search": "name:raw", "quiet": ["2026-06-17"]}, 1, 1),
        ({"table": RAW, "paging": "never"}, 1, 0),
        ({"table": RAW, "sensitivity": "low"}, 0, 0),
    ],
)
def test_settings_come_through_apply(clock, tmp_path, setting, found, alerts):
    apply({"kind": "monitors", **setting})
    command("export", tmp_path)
    assert "monitors of" not in command("apply", tmp_path, "--dry-run")
    night(clock, DAYS, rows=6000)
    assert (len(findings()), len(titles())) == (found, alerts)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"table": "nowhere"}, "nowhere"),
        ({"table": RAW, "quiet": ["Christmas"]}, "not a weekday"),
        ({}, "Give one of"),
    ],
)
def test_a_bad_setting_is_refused(setting, said):
    code, text = try_to_apply({"kind": "monitors", **setting})
    assert (code, said in text, MonitorSetting.objects.count()) == (2, True, 0), text


def test_a_team_sets_its_own_tables_alone(api):
    member = api("viewer", name="member")
    join("Platform", "member")
    for target, name, status in (("table", RAW, 201), ("table", MART, 403), ("search", "acme", 201)):
        given = {"target": target, "name": name, "sensitivity": "off"}
        assert member.post("/api/v1/monitor-settings", given, format="json").status_code == status
    assert MonitorSetting.objects.get(target="search").entry_ids == [entry(RAW).pk]


def test_an_older_tab_does_not_undo_a_newer_setting(pages):
    steward, url = pages("steward"), f"/quality/monitors?target=table&name={RAW}"
    apply({"kind": "monitors", "table": RAW})
    form = form_in(steward.get(url), "Quiet periods")
    apply({"kind": "monitors", "table": RAW, "paging": "always"})
    steward.post(url, form | {"sensitivity": "high"})
    assert MonitorSetting.objects.values_list("sensitivity", "paging").get() == ("high", "always")


@pytest.mark.parametrize(
    ("hour", "options", "code", "said"),
    [
        (2, [RAW], 0, "is fresh"),
        (12, [RAW], 1, "is not fresh"),
        (12, [RAW, "--max-age", 48], 0, "may be 48 hours old"),
        (2, [RAW, "--max-age", 3], 1, "is not fresh"),
        (2, ["acme.d.new"], 2, "no load"),
        (2, ["acme.d.nowhere"], 2, "nowhere"),
    ],
)
def test_the_gate_can_require_a_table_to_be_fresh(clock, hour, options, code, said):
    load(exported("acme.d.new"))
    clock.set(DAYS, hour)
    outcome = outcome_of("gate", "--fresh", *options)
    assert (outcome[0], said in outcome[1]) == (code, True), outcome


def test_an_answer_from_an_older_tab_changes_nothing_and_keeps_its_comment(clock, pages):
    pass_at(clock, DAYS, 12)
    oncall, incident = pages("oncall"), Incident.objects.get()
    for answer, text in (("expected", ""), ("new normal", "The vendor has moved.")):
        page = oncall.post(
            reverse("answer-finding", args=[incident.pk]), {"answer": answer, "text": text}, follow=True
        )
    assert all(each in text_of(page) for each in ("has been resolved", "The vendor has moved."))
    assert "This is the new normal." not in text_of(page)


def test_a_delay_that_was_expected_is_still_a_delay(clock, pages):
    pass_at(clock, DAYS, 12)
    pages("oncall").post(reverse("answer-finding", args=[Incident.objects.get().pk]), {"answer": "expected"})
    code, said = outcome_of("gate", "--fresh", RAW)
    assert (code, "It is late, which was expected." in said) == (1, True)
    night(clock, DAYS + 1)
    assert outcome_of("gate", "--fresh", RAW)[0] == 0


def test_the_blank_form_asks_before_it_replaces_a_setting(pages):
    steward, url = pages("steward"), "/quality/monitors"
    apply({"kind": "monitors", "table": RAW, "paging": "always", "quiet": ["Sunday"]})
    typed = {"target": "table", "name": "raw", "sensitivity": "low"}
    asked = steward.post(url, form_in(steward.get(url), "Quiet periods") | typed)
    assert "paging is always, and its quiet periods are Sunday" in text_of(asked)
    assert MonitorSetting.objects.get().quiet == ["Sunday"]
    steward.post(url, form_in(asked, "Quiet periods"))
    assert MonitorSetting.objects.values_list("sensitivity", "quiet").get() == ("low", [])


def test_a_table_that_is_turned_off_does_not_count_as_watched(person):
    before = watched_by_team(viewer := person("viewer"))[0]["watched"]
    apply({"kind": "monitors", "table": RAW, "sensitivity": "off"})
    assert watched_by_team(viewer)[0]["watched"] == before - 1
