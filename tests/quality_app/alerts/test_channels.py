"""What each kind of channel receives, at a loopback server, and how alerts are gathered."""

import pytest
from apprise.plugins import google_chat, pagerduty, slack

from portal.accounts.viewer import SYSTEM
from portal.work.models import Job
from quality_app.alerts.jobs import start_waiting_alerts
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import add_channel
from quality_app.incidents import services
from quality_app.runs.entry_health import publish
from quality_app.scans.models import Scan
from tests.helpers import run_jobs, sync
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.helpers import not_null
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import counted, report, work

RULE, OTHER = not_null("id", name="has-id"), not_null("qty", name="has-qty")
GOOD, BAD = counted(RULE), counted(RULE, 3)
TABLES = [f"t{number}" for number in range(14)]
PAGER = "pagerduty://integration@key"


@pytest.fixture
def hook(estate, monkeypatch):
    """The services' fixed addresses lead to it, and so would any other, through the proxy."""
    for name in TABLES:
        estate.add_table(f"acme.d.{name}", columns=["id", "qty"])
    sync()
    apply(*(scan_file(RULE, name=name, table=f"acme.d.{name}", runner="portal") for name in TABLES))
    with webhook() as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("https_proxy", server.address)
        monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"{server.address}/slack")
        monkeypatch.setattr(
            google_chat.NotifyGoogleChat, "notify_url", f"{server.address}/chat/{{workspace}}"
        )
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"{server.address}/enqueue")
        yield server


def tell(name, *results):
    report(saved(name), *results)
    work(2)


def events(hook):
    keys = list(dict.fromkeys(body["dedup_key"] for _, body in hook.received))
    return [(body["event_action"], keys.index(body["dedup_key"])) for _, body in hook.received]


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (
            "https://hooks.slack.com/services/T0000000/B0000000/abcdefghijklmnop",
            "/slack/T0000000/B0000000/abcdefghijklmnop",
        ),
        ("https://chat.googleapis.com/v1/spaces/AAAA/messages?key=k1&token=t1", "/chat/AAAA?token=t1&key=k1"),
        ("{address}/hooks/data?token=a%2Bb&format=x&verify=", "/hooks/data?token=a%2Bb&format=x&verify="),
    ],
)
def test_a_webhook_gets_the_alert_and_the_recovery(hook, url, path):
    add_channel(None, "", url.format(address=hook.address), actor=SYSTEM)
    tell("t0", BAD)
    tell("t0", GOOD)

    (first_path, alert), (_, recovery) = hook.received
    assert first_path == path
    assert all(each in str(alert) for each in ("Bad data in acme.d.t0", "has-id", "/quality/incidents/"))
    assert "Recovered: acme.d.t0" in str(recovery)


def test_a_recovery_resolves_each_page_of_its_incident(hook):
    add_channel(None, "", f"{PAGER}?action=trigger&dedup=own", actor=SYSTEM)
    tell("t0", BAD, counted(OTHER))
    tell("t1", BAD)
    tell("t0", BAD, counted(OTHER, 1))
    tell("t0", GOOD, counted(OTHER))
    assert events(hook)[:3] == [("trigger", 0), ("trigger", 1), ("trigger", 2)]
    assert sorted(events(hook)[3:]) == [("resolve", 0), ("resolve", 2)]


def test_a_page_of_several_tables_is_resolved_with_the_last(hook, person):
    add_channel(None, "", PAGER, actor=SYSTEM)
    report(saved("t0"), BAD)
    tell("t1", BAD)
    tell("t0", GOOD)
    assert events(hook) == [("trigger", 0)]
    services.resolve(saved("t1").incidents.get(), "", actor=person("oncall"))
    work(2)
    assert events(hook) == [("trigger", 0), ("resolve", 0)]


def test_a_long_page_is_cut_to_what_pagerduty_takes_and_keeps_its_link(hook):
    add_channel(None, "", PAGER, actor=SYSTEM)
    tell("t0", *(counted(not_null("id", name=letter * 300), 1) for letter in "abcde"))
    [(_, body)] = hook.received
    assert len(body["payload"]["summary"]) <= 1024
    assert body["links"][0]["href"].endswith(saved("t0").incidents.get().get_absolute_url())


def test_tables_that_fail_together_come_as_one_message_under_their_cause(hook):
    add_channel(None, "", hook.url, actor=SYSTEM)
    trace_and_save(
        ";".join(f"CREATE TABLE d.t{each} AS SELECT id FROM d.t{each + 1}" for each in (10, 11, 12))
    )
    for scan in Scan.objects.all():
        report(scan, BAD)
    assert Job.objects.filter(kind__startswith="quality.").count() == 2
    publish()
    run_jobs()

    [(_, body)] = hook.received
    lines = body["message"].splitlines()
    assert (body["title"], lines[-2]) == ("14 checks found bad data", "- and 1 more")
    assert lines[0].startswith("- Bad data in acme.d.t13, and 3 more downstream of it: http")
    assert set(Alert.objects.values_list("state", flat=True)) == {"sent"}


def test_a_new_failure_does_not_overtake_the_recovery_before_it(hook):
    add_channel(None, "", hook.url, actor=SYSTEM)
    for result in (BAD, GOOD, BAD):
        report(saved("t0"), result)
    run_jobs()
    assert [body["type"] for _, body in hook.received] == ["failure", "success", "failure"]


def test_an_alert_whose_job_was_lost_is_found_again(hook):
    add_channel(None, "", hook.url, actor=SYSTEM)
    report(saved("t0"), BAD)
    Job.objects.all().delete()
    start_waiting_alerts()
    run_jobs()
    assert len(hook.received) == 1
