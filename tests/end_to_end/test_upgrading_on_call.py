"""Failures, lineage and access that a release stored are right after the upgrade."""

import pytest

from tests.end_to_end.released import released_portal, run_inside
from tests.end_to_end.running_portal import Portal, eventually
from tests.quality_app.receivers import webhook

WRITE = """
    import datetime
    from portal.accounts.tokens import create_token
    from portal.accounts.people import save_user
    from quality_app.alerts.routing import add_channel
    from tests.helpers import command
    from tests.lineage_app.helpers import trace_and_save
    from tests.quality_app.helpers import in_range
    from tests.quality_app.saved import add_lake, apply, run_now, scan_file
    from quality_app.scans.models import Scan
    from tests.quality_app.watched import counted, report

    (folder := settings.PORTAL_HOME.parent / "lake").mkdir()
    add_lake(folder, orders={"qty": [-1], "at": [datetime.datetime(2026, 1, 1)]})
    apply(scan_file(in_range("qty", "0"), executionSpec={"field": "at"}))
    apply(scan_file(in_range("qty", "0"), name="other"))
    assert [run_now().standing, run_now().standing] == ["failed", "no rows"]
    trace_and_save(
        plain="CREATE TABLE d.paid AS SELECT id, status FROM d.orders WHERE status = 'PAID'",
        by_number="CREATE TABLE d.counted AS SELECT status, SUM(id) AS n FROM d.orders GROUP BY 1",
        below="CREATE TABLE d.ids AS SELECT id FROM d.paid; CREATE TABLE d.sums AS SELECT n FROM d.counted",
    )
    leaver = save_user("leaver", actor=None)
    create_token(leaver, role="viewer")
    save_user("leaver", actor=None, is_active=False)
    add_channel(None, "", "HOOK", actor=None)
    report(Scan.objects.get(name="other"), counted(in_range("qty", "0"), 1))
"""


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    with webhook() as hook:
        run_inside(released_portal(folder / "released", folder / "home"), WRITE.replace("HOOK", hook.url))
        with Portal(folder / "home").start() as portal:
            portal.hook = hook
            yield portal


def test_a_failure_that_an_empty_run_had_cleared_is_open_again(upgraded):
    api = upgraded.api()
    [scan] = api("GET", "scans?name=orders-dq").json()["results"]
    assert (scan["standing"], scan["last_run"]["score"]) == ("failed", None)
    assert [each["recheck_of"] is not None for each in api("POST", f"scans/{scan['id']}/recheck").json()] == [
        True
    ]


def test_an_alert_that_was_waiting_still_leaves(upgraded):
    eventually(lambda: upgraded.hook.received)
    assert "Scan: other" in upgraded.hook.received[0][1]["message"]


def test_stored_lineage_is_traced_again_or_else_unknown(upgraded):
    def uses():
        impact = upgraded.api()("GET", "lineage/impact?node=acme.d.orders&column=status").json()
        return {each["label"]: each["use"] for group in impact["teams"] for each in group["tables"]}

    eventually(lambda: uses().get("acme.d.ids") == "indirect")
    assert uses()["acme.d.sums"] == "unknown"


def test_the_token_of_someone_who_had_left_does_not_come_back(upgraded):
    upgraded.command("user", "set", "leaver", "--active")
    [token] = [each for each in upgraded.api()("GET", "tokens").json()["results"] if each["user"] == "leaver"]
    assert token["state"] == "revoked"
