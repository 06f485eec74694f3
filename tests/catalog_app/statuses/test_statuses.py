from datetime import timedelta

import pytest
from django.utils import timezone

from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.aspects.own_types import STATUS, own_type
from portal.outbox.models import OutboxItem
from portal.work import jobs
from tests.helpers import (
    command,
    entry,
    exported,
    follow_changes,
    form_in,
    inbox,
    join,
    load,
    ownership,
    page_of,
    run_jobs,
)
from tests.lineage_app.helpers import trace_and_save

OLD, NEW, REPORT = "acme.sales.old", "acme.marts.new", "acme.sales.report"


@pytest.fixture(autouse=True)
def tables(db):
    load(exported(OLD, **ownership("Billing")), exported(NEW), exported(REPORT, **ownership("Finance")))


def put(client, table=OLD, **given):
    return client.put(f"/api/v1/entries/{entry(table).pk}/status", given, format="json")


def test_a_certification_says_who_and_why_and_runs_out(pages, monkeypatch):
    owner, url = pages("viewer", name="kim"), f"/entries/{entry(OLD).pk}/status"
    join("Billing", "kim")
    owner.post(
        url, form_in(owner.get(url), "entry-form") | {"state": "certified", "reason": "It is reconciled."}
    )
    assert all(
        each in page_of(owner, OLD) for each in ("Certified by kim on", ", until", "It is reconciled.")
    )
    later = timezone.now() + timedelta(days=367)
    with monkeypatch.context() as patch:
        jobs.enqueue("catalog.expire_certifications", {})
        patch.setattr(timezone, "now", lambda: later)
        run_jobs()
        assert (entry(OLD).lifecycle, "ran out on" in page_of(pages("steward"), OLD)) == ("", True)


def test_a_deprecation_shows_everywhere_and_is_told_downstream_once(api, pages):
    steward, reader = api("steward"), api("viewer", name="lee")
    join("Finance", "lee")
    trace_and_save("CREATE TABLE sales.report AS SELECT id FROM sales.old")
    for reason in ("It has no refunds.", "It lacks refunds."):
        assert (
            put(
                steward, state="deprecated", reason=reason, date="2030-01-31", replacement="marts.new"
            ).status_code
            == 200
        )
        follow_changes()
    [news] = inbox(reader)["news"]
    assert news.endswith(f"It has no refunds. It is to go on 31 Jan 2030. Use {NEW}.")
    assert reader.get("/api/v1/lineage/impact", {"node": OLD}).json()["node"]["lifecycle"] == "deprecated"
    assert f"Use {NEW}." in str(reader.get(f"/api/v1/entries/{entry(OLD).pk}/trust").json())
    assert REPORT in page_of(pages("viewer"), OLD, "usage")


@pytest.mark.parametrize(
    "given",
    [
        {"state": "gold", "reason": "x"},
        {"state": "certified"},
        {"state": "certified", "reason": "x", "date": "2020-01-01"},
        {"state": "deprecated", "reason": "x", "replacement": OLD},
        {"state": "deprecated", "reason": "x", "replacement": "nowhere"},
        {"state": "deprecated", "reason": "x", "replacement": NEW},
    ],
)
def test_what_is_refused(api, given):
    command("scope", "restrict", "bigquery:acme.marts", "--group", "insiders")
    assert (put(api("admin"), **given).status_code, entry(OLD).lifecycle) == (400, "")


def test_a_person_overrules_a_label_but_a_certification_hides_no_deprecation(api):
    put(api("steward"), state="certified", reason="x")
    load(exported(OLD, updated="2026-04-01T00:00:00Z", labels={"deprecated": "true"}))
    again = put(api("steward"), state="certified", reason="y")
    assert (entry(OLD).lifecycle, again.status_code, "a label" in again.text) == ("deprecated", 409, True)
    assert put(api("steward"), state="neither").json()["state"] == entry(OLD).lifecycle == ""


def test_only_a_description_that_says_so_of_the_table_deprecates_it():
    texts = {
        "DEPRECATED, please use b.": "deprecated",
        "[Deprecated] Orders": "deprecated",
        "Deprecated in favour of b": "deprecated",
        "This table is deprecated and will go": "deprecated",
        "Deprecated\nOrders of the shop": "deprecated",
        "Deprecated products are kept here too.": "",
    }
    load(*(exported(f"acme.d.t{number}", description=text) for number, text in enumerate(texts)))
    assert [entry(f"acme.d.t{number}").lifecycle for number in range(len(texts))] == [*texts.values()]


@pytest.mark.parametrize("state", ["kept", "sent", "conflict"])
def test_a_replacement_that_is_restricted_later_is_no_longer_named(api, pages, state):
    steward, browser = api("steward", name="lee"), pages("steward", name="kim")
    join("Finance", "lee", "kim")
    trace_and_save("CREATE TABLE sales.report AS SELECT id FROM sales.old")
    put(steward, state="deprecated", reason="It has moved.", replacement=NEW)
    follow_changes()
    if state != "kept":
        data = AspectEdit.objects.get().changes
        theirs = data if state == "sent" else data | {"reason": "It is old."}
        RemoteAspect.objects.create(entry=entry(OLD), type=own_type(STATUS), data=theirs)
        OutboxItem.objects.update(state=state, closed_at=timezone.now() if state == "sent" else None)
    assert NEW in inbox(steward)["news"][0]
    command("scope", "restrict", "bigquery:acme.marts", "--new-group", "marts")
    url = f"/entries/{entry(OLD).pk}"
    replies = [steward.get(f"/api/v1{url}{each}") for each in ("", "/status", "/history", "/trust")]
    replies += [steward.get(f"/api/v1/{each}") for each in ("edits", "inbox")]
    replies += [browser.get(url + each) for each in ("?tab=aspects", "?tab=history", "/status")]
    replies += [browser.get(f"/edits?tab={tab}") for tab in ("kept", "sent", "decide")]
    replies += [browser.get("/inbox")]
    assert [(each.status_code, b"acme.marts" in each.content) for each in replies] == [(200, False)] * 13
    assert replies[1].json()["state"] == "deprecated"
    assert steward.get("/api/v1/search?q=marts").json()["count"] == 0


def test_an_older_tab_is_told_of_another_state(api, pages):
    put(api("steward"), state="certified", reason="Checked.")
    steward, url = pages("steward"), f"/entries/{entry(OLD).pk}/status"
    form = form_in(steward.get(url), "entry-form") | {"reason": "Checked each month."}
    put(api("steward"), state="deprecated", reason="Checked.")
    asked = steward.post(url, form)
    assert ("changed this to “deprecated”" in asked.text, entry(OLD).lifecycle) == (True, "deprecated")
    steward.post(url, form_in(asked, "entry-form"))
    assert entry(OLD).lifecycle == "certified"


@pytest.mark.parametrize(
    ("aspect", "data", "cause"),
    [
        ("portal-status", {"state": "certified", "date": "2099-01-01"}, "two years"),
        ("portal-status", {"state": "certified", "date": "soon"}, "Give a day"),
        ("portal-status", {"state": "deprecated", "replacement": NEW}, "It is restricted"),
        ("portal-description", {"text": "x" * 16_385}, "at most 16,384"),
    ],
)
def test_the_rules_of_the_forms_hold_for_an_aspect_too(api, aspect, data, cause):
    command("scope", "restrict", "bigquery:acme.marts", "--new-group", "marts")
    reply = api("admin").patch(
        f"/api/v1/entries/{entry(OLD).pk}/aspects/{aspect}", {"data": data}, format="json"
    )
    assert (reply.status_code, cause in reply.text) == (400, True), reply.text
