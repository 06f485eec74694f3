"""A comparison with a portal's URL. The project has d.orders, and the portal knows who else reads it."""

import json

import pytest

from catalog_app.entries.models import Entry
from portal.accounts.viewer import SYSTEM
from quality_app.definitions.services import store_scan
from tests.catalog_app.lakes.helpers import write
from tests.helpers import columns, command, entry, exported, load, ownership
from tests.lineage_app.helpers import event, send, trace_and_save
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import outcome_of

ORDERS = "CREATE TABLE d.orders AS SELECT id, amount * 2 AS net, note FROM raw.o"
PROJECT = {"orders.sql": ORDERS, "wide.sql": "CREATE VIEW d.wide AS SELECT * FROM d.orders"}


@pytest.fixture
def check(live_server, api, tmp_path):
    marks = {"acme.global.pii@Schema.email": {"kind": "CONTACT"}}
    load(
        exported("acme.raw.o", aspects=columns("id", "amount", "note", "email") | marks),
        exported("acme.d.orders", aspects=columns("id", "net", "note")),
        exported("acme.finance.sums", **ownership("Finance")),
        exported("acme.secret.copy"),
    )
    Entry.objects.filter(short_name="sums").update(use_count=1200)
    others = [
        "CREATE TABLE finance.sums AS SELECT SUM(net) AS total FROM d.orders",
        "CREATE VIEW finance.report AS SELECT total FROM finance.sums",
        "CREATE VIEW support.notes AS SELECT note FROM d.wide",
        "CREATE VIEW secret.copy AS SELECT net FROM d.orders",
    ]
    trace_and_save(";".join([*PROJECT.values(), *others]))
    send(event("COMPLETE", ["d.orders"], ["ml.features"]))
    rules = {"dataQualitySpec": {"rules": [not_null("net"), not_null("id")]}}
    orders = entry("acme.d.orders")
    store_scan(
        "projects/acme/locations/eu/dataScans/dq", rules, source=orders.source, entry=orders, actor=SYSTEM
    )
    command("scope", "restrict", "bigquery:acme.secret")
    token = command("token", "--role", "viewer", "--user", "ci").strip()

    def edited(old, new, *more):
        base = write(tmp_path / "base", PROJECT)
        head = write(tmp_path / "head", PROJECT | {"orders.sql": ORDERS.replace(old, new)})
        portal = ["--url", live_server.url, "--token", token]
        return outcome_of("impact", "--base", base, "--head", head, "--project", "acme", *portal, *more)

    return edited


def test_other_teams_tables_rules_and_personal_data_are_added_to_the_report(check):
    status, said = check("AS net", "AS gross", "--fail-on", "breaks")[:2]
    assert (status, "secret" in said) == (1, False)
    assert (
        "acme.finance.sums (outside this project; Finance, 1,200 recent reads): "
        "It reads acme.d.orders.net, which is gone."
    ) in said
    report = json.loads(check("AS net", "AS gross", "--json")[1])
    assert [report[key] for key in ("breaks", "alters", "unknown")] == [
        ["acme.finance.sums"],
        ["acme.finance.report"],
        ["acme.ml.features"],
    ]
    assert [each["rule"] for each in report["rules"]] == ["net is not NULL"]

    report = json.loads(check(", note", ", CONCAT(note, email) AS note", "--json")[1])
    assert [(each["table"], each["from"]) for each in report["personal_data"]] == [
        ("acme.d.orders", "acme.raw.o.email"),
        ("acme.d.wide", "acme.raw.o.email"),
    ]
    assert (report["breaks"], "acme.support.notes" in report["alters"]) == ([], True)
    assert check("SELECT", "select", "--fail-on", "unknown")[:2] == (0, "No table changes.\n")
