"""Statuses, incidents, and the alerts that leave for loopback servers."""

from datetime import timedelta

import pytest
from django.core import mail
from django.utils import timezone

from portal.accounts.viewer import SYSTEM
from portal.audit.models import AuditRecord
from quality_app.alerts import transports
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import add_channel
from quality_app.health.models import RuleTrack
from quality_app.incidents.models import Incident
from quality_app.runs.assessment import look_at_the_clock
from quality_app.scans.models import Scan
from tests.google_stand_in.estate import column
from tests.helpers import SCHEMA, command, edit_owner, entry, inbox, join, run_jobs, sync, team, text_of
from tests.helpers import ownership as owned_by
from tests.lineage_app.helpers import event, send, trace_and_save
from tests.quality_app.helpers import in_range, not_null, table_condition
from tests.quality_app.receivers import mailbox, webhook
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import TABLE, ago, alert_kinds, counted, report, work

RULE, LOOSE = not_null("id", name="has-id"), in_range("qty", "0", "9", threshold=0.95)
GOOD, BAD = counted(RULE), counted(RULE, 3)


@pytest.fixture
def scan(estate):
    estate.add_table(TABLE, columns=["id", "qty"], **owned_by("Sales"))
    estate.add_table("acme.marts.revenue", **owned_by("Finance", on_call="#finance"))
    estate.add_table("acme.marts.stock", columns=["qty"], **owned_by("Stores"))
    estate.add_table("acme.marts.loose")
    sync()
    tables = {"orders-dq": TABLE, "revenue-dq": "acme.marts.revenue", "loose-dq": "acme.marts.loose"}
    apply(*(scan_file(RULE, name=name, table=table, runner="portal") for name, table in tables.items()))
    return saved()


@pytest.fixture
def hook(scan):
    with webhook() as server:
        add_channel(team("Sales"), "", f"{server.url}/sales", actor=SYSTEM)
        yield server


def test_an_alert_goes_to_the_owners_channels_and_an_unowned_tables_to_the_fallback(scan, hook, api):
    admin = api("admin")
    silent = admin.get("/api/v1/alerts/silent-scans").json()["results"]
    assert [each["name"] for each in silent] == ["loose-dq", "revenue-dq"]
    with mailbox() as box:
        made = admin.post("/api/v1/alert-channels", {"team": "Sales", "url": box.url})
        admin.post("/api/v1/alert-channels", {"url": f"{hook.url}/fallback"})
        report(scan, BAD)
        report(saved("loose-dq"), state="FAILED", message="No such file")
        run_jobs()

    [sent], link = box, scan.incidents.get().get_absolute_url()
    assert (sent["Subject"], sent["To"]) == (f"Bad data in {TABLE}", "oncall@example.com")
    assert all(each in sent.get_body(["plain", "html"]).get_content() for each in ("has-id", "1,000", link))
    assert [(path, body["title"]) for path, body in hook.received] == [
        ("/sales", f"Bad data in {TABLE}"),
        ("/fallback", "The check on acme.marts.loose could not run"),
    ]
    assert admin.get("/api/v1/alerts/silent-scans").json()["results"] == []
    assert "127.0.0.1" not in f"{made.json()} {list(AuditRecord.objects.values_list('after'))}"


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/T0000000/B0000000/abcdefghijklmnopqrstuvwx", "Slack"),
        ("https://chat.googleapis.com/v1/spaces/AAAA/messages?key=key&token=token", "Google Chat"),
        ("pagerduty://integration@key", "Pager Duty"),
        ("not a url", None),
    ],
)
def test_a_channels_url_is_checked_without_a_call(api, url, service):
    reply = api("admin").post("/api/v1/alert-channels", {"url": url})
    assert (reply.status_code, reply.json().get("service")) == (201 if service else 400, service)


def test_delivery_is_retried_and_logged_and_a_recovery_waits_its_turn(scan, hook):
    hook.statuses += [500, 503]
    report(scan, BAD)
    report(scan, GOOD)
    work(6)
    assert [body["type"] for _, body in hook.received] == ["failure", "success"]
    assert list(Alert.objects.reverse().values_list("state", "tries")) == [("sent", 3), ("sent", 1)]


def test_an_alert_is_given_up_after_a_day_and_says_why(scan, hook, pages):
    hook.statuses += [404]
    report(scan, BAD)
    Alert.objects.update(created_at=ago(hours=25))
    work()
    assert (Alert.objects.get().state, hook.received) == ("failed", [])
    assert "404" in text_of(pages("oncall").get("/quality/alerts"))


def test_an_alert_outlives_a_worker_that_dies_while_it_sends(scan, hook, monkeypatch):
    report(scan, BAD)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(transports, "notify", lambda *_: exit(9))
        run_jobs()
    work()
    assert (Alert.objects.get().state, len(hook.received)) == ("sent", 1)


def test_a_name_cannot_page_a_whole_channel_or_add_a_header(scan, hook):
    report(scan, counted(not_null("<!channel>\nBcc: x"), 1))
    run_jobs()
    assert "< !channel> Bcc: x" in hook.received[0][1]["message"]


def test_bad_data_stays_the_news_through_a_broken_check_and_an_empty_one(scan, hook):
    report(scan, BAD)
    report(scan, state="FAILED")
    report(scan, counted(RULE, rows=0))
    report(scan, BAD, at=ago(days=1))
    incident = Incident.objects.unresolved().get()
    assert (scan.status, incident.kind, alert_kinds()) == ("failed", "failed", ["failed", "could not run"])


def test_a_scan_that_misses_its_schedule_is_overdue_once(scan, hook):
    hourly = {"trigger": {"schedule": {"cron": "0 * * * *"}}}
    apply(scan_file(RULE, table=TABLE, runner="portal", executionSpec=hourly))
    Scan.objects.update(created_at=ago(days=1))
    report(saved(), GOOD, at=ago(hours=2))
    for _ in range(2):
        look_at_the_clock()
    run_jobs()
    assert (entry(TABLE).health, alert_kinds()) == ("overdue", ["overdue"])

    report(saved(), GOOD)
    look_at_the_clock()
    assert (saved().status, alert_kinds()) == ("passed", ["overdue", "recovered"])


@pytest.mark.parametrize(
    ("failing", "slides"),
    [
        ([1, 1, 1, 2, 4, 7, 10, 13, 16, 20], True),
        ([1, 1, 1, 2, 1, 1, 1, 1, 30, 1], False),
        ([20, 14, 22, 18, 15, 21, 17, 19, 22, 20], False),
    ],
)
def test_a_slow_slide_is_told_once_before_any_run_fails(scan, failing, slides):
    for day, count in enumerate(failing):
        report(scan, counted(LOOSE, count), at=ago(days=len(failing) - day))
    assert (scan.status, scan.is_sliding, alert_kinds()) == ("passed", slides, ["sliding"] * slides)
    assert not Incident.objects.exists()


def test_a_muted_rule_pages_no_one_until_its_mute_ends(scan, hook, api):
    url = f"/api/v1/rules/{report(scan, GOOD).tracks[0]}/mute"
    client, until = api("oncall"), timezone.now() + timedelta(hours=1)
    assert client.put(url, {"until": until, "reason": " "}).status_code == 400
    assert client.put(url, {"until": until + timedelta(days=100), "reason": "Known"}).status_code == 400
    assert client.put(url, {"until": until, "reason": "Known"}).status_code == 204
    report(scan, BAD)
    assert (scan.status, alert_kinds()) == ("failed", [])

    RuleTrack.objects.update(muted_until=ago(seconds=1))
    look_at_the_clock()
    assert alert_kinds() == ["failed"]


def test_an_incident_shows_its_writer_its_changes_and_who_uses_the_column(scan, estate, pages, api):
    trace_and_save(
        "CREATE TABLE marts.revenue AS SELECT id FROM sales.orders;"
        "CREATE TABLE marts.stock AS SELECT qty FROM sales.orders"
    )
    send(event("COMPLETE", ["raw.orders"], ["sales.orders"], job="load-orders"))
    estate.set_aspect(entry(TABLE).name, SCHEMA, {"fields": list(map(column, ["id", "qty", "coupon"]))})
    sync()
    report(saved("revenue-dq"), BAD)
    report(scan, BAD)
    run_jobs()

    cause = scan.incidents.get()
    page = text_of(pages("viewer").get(cause.get_absolute_url()))
    assert all(each in page for each in ("The data is bad", "load-orders", "coupon", "Finance", "#finance"))
    assert ("Stores" in page, saved("revenue-dq").incidents.get().parent) == (False, cause)
    found = api("viewer").get("/api/v1/search", {"q": "is:failing"}).json()["results"]
    assert (len(found), entry("acme.marts.stock").health) == (2, "")

    assert entry("acme.marts.revenue").has_failing_upstream

    report(scan, GOOD)
    run_jobs()
    assert (saved("revenue-dq").incidents.get().parent, entry("acme.marts.revenue").has_failing_upstream) == (
        None,
        False,
    )


def test_people_acknowledge_assign_comment_and_resolve(scan, pages, api):
    oncall, other = pages("oncall"), pages("steward")
    join("Sales", "oncall")
    report(scan, BAD)
    url = scan.incidents.get().get_absolute_url()
    assert "Bad data in" in text_of(oncall.get("/inbox"))

    def act(action, **more):
        return text_of(oncall.post(f"{url}/act", {"action": action, **more}, follow=True))

    assert "Acknowledged." in act("acknowledge")
    assert "Nobody called ghost" in act("assign", assignee="ghost")
    assert "with steward" in act("assign", assignee="steward")
    assert "oncall assigned you an incident" in text_of(other.get("/inbox"))
    assert "“<b>A late load</b>”" in act("comment", text="<b>A late load</b>")
    assert "Could a rule catch this sooner next time?" in act("resolve")
    assert api("oncall").post(f"/api/v1/incidents/{url.rpartition('/')[2]}/resolve").status_code == 409

    report(scan, BAD)
    assert [each.state for each in Incident.objects.all()] == ["open", "resolved"]


def test_a_recovery_is_no_slide_and_a_slide_ends_after_a_broken_check(scan):
    def runs(own, *failing):
        for day, count in enumerate(failing):
            report(own, counted(LOOSE, count), at=ago(days=len(failing) - day))

    runs(saved("loose-dq"), 1, 1, 1, 1, 1, 1, 1, 900, 900, 2)
    assert alert_kinds() == ["failed", "recovered"]
    runs(scan, 1, 1, 1, 1, 10, 15, 20)
    report(scan, state="FAILED")
    assert scan.is_sliding
    report(scan, counted(LOOSE, 0))
    assert (scan.is_sliding, scan.tracks.get().slide) == (False, None)


def test_an_alert_that_reached_no_one_goes_out_once_there_is_a_channel(scan):
    report(scan, BAD)
    report(scan, BAD)
    add_channel(None, "", "json://127.0.0.1:9/unused", actor=SYSTEM)
    report(scan, BAD)
    report(scan, BAD)
    assert list(Alert.objects.reverse().values_list("state", flat=True)) == ["unrouted", "waiting"]


def test_a_mute_is_not_told_as_a_recovery(scan):
    volume = counted(table_condition("COUNT(*) > 0"), rows=0) | {"passed": False}
    run = report(scan, BAD, volume)
    RuleTrack.objects.filter(pk=run.tracks[1]).update(muted_until=ago(hours=-1))
    report(scan, counted(RULE, rows=0), volume)
    assert alert_kinds() == ["failed"]
    RuleTrack.objects.update(muted_until=ago(hours=-1))
    report(scan, BAD, volume)
    assert Alert.objects.first().title == f"Muted: {TABLE}"


def test_people_who_own_a_table_without_a_channel_get_its_alerts_by_email(scan, hook, person, api, settings):
    settings.PORTAL_SENDS_EMAIL = True
    for name in ("ada", "bob", "gone"):
        person("viewer", name=name, email=f"{name}@acme.example")
    for table in (TABLE, "acme.marts.loose"):
        edit_owner(table, people="ada, bob, gone, stranger@acme.example")
    command("user", "set", "gone", "--no-active")
    silent = api("admin").get("/api/v1/alerts/silent-scans").json()["results"]
    assert [each["name"] for each in silent] == ["revenue-dq"]

    report(scan, BAD)
    report(loose := saved("loose-dq"), BAD)
    run_jobs()
    command("scope", "restrict", "bigquery:acme.marts", "--group", "insiders")
    command("user", "set", "ada", "--group", "insiders")
    report(loose, GOOD)
    work(2)

    assert sorted((each.subject, *each.to) for each in mail.outbox) == [
        ("Bad data in acme.marts.loose", "ada@acme.example"),
        ("Bad data in acme.marts.loose", "bob@acme.example"),
        ("Recovered: acme.marts.loose", "ada@acme.example"),
    ]
    assert "Owner: Sales, ada@acme.example, bob@acme.example" in hook.received[0][1]["message"]
    assert "incidents" in inbox(api("viewer", name="bob"))


def test_an_incident_of_a_deactivated_person_goes_back_to_the_owners(scan, api, person):
    person("oncall", name="gone")
    report(scan, BAD)
    path, member = f"/api/v1/incidents/{scan.incidents.get().pk}", api("viewer")
    join("Sales", "viewer")
    api("oncall").post(f"{path}/assign", {"assignee": "gone"})
    assert "incidents" not in inbox(member)
    command("user", "set", "gone", "--no-active")
    assert member.get(path).json()["assignee"] is None
    assert "incidents" in inbox(member)
