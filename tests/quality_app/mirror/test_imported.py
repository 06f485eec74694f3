"""The name of a dbt test does not give away a hidden table that the test reads."""

import importlib
import json

import pytest
from django.apps import apps
from django.utils import timezone

from catalog_app.entries.revealing_names import RevealingName
from portal.accounts.viewer import SYSTEM
from quality_app.alerts.routing import add_channel
from quality_app.scans.models import Scan
from tests.helpers import command, entry
from tests.lineage_app.dbt.test_import import manifest, model
from tests.quality_app.receivers import webhook
from tests.quality_app.watched import work

pytestmark = pytest.mark.django_db
GENERATED, CHOSEN = "relationships_orders_clerk__staff_no__ref_salaries_", "orders_agree_with_salaries"
HARMLESS = "not_null_orders_id"


@pytest.fixture
def run_tests(tmp_path):
    def imported(status, tests=(GENERATED, CHOSEN, HARMLESS)):
        reads = {GENERATED: ["salaries", "orders"], CHOSEN: ["paid", "orders"], HARMLESS: ["orders"]}
        nodes = [model("salaries", schema="payroll"), model("orders")]
        nodes += [model("paid", "salaries", materialized="ephemeral")]
        nodes += [model(name, *reads[name], kind="test") for name in tests]
        about = {"dbt_schema_version": "https://example.com/dbt/run-results/v6.json"}
        about |= {"generated_at": timezone.now().isoformat(), "invocation_id": status}
        results = [{"unique_id": name, "status": status} for name in tests]
        (tmp_path / "manifest.json").write_text(manifest(*nodes))
        (tmp_path / "run_results.json").write_text(json.dumps({"metadata": about, "results": results}))
        command("import_dbt", tmp_path)
        work()

    return imported


def places_that_say(word, client):
    scan = Scan.objects.get()
    run, incident = scan.runs.latest("id"), scan.incidents.get()
    paths = [
        *("/quality", "/quality/alerts", "/quality/incidents", "/inbox"),
        *(f"/api/v1/{each}" for each in ("scans", "scan-runs", "alerts", "incidents", "inbox")),
        *(f"/api/v1/{each}" for each in (f"scan-runs/{run.pk}", f"incidents/{incident.pk}")),
        *(f"/api/v1/quality/scores?scan={scan.pk}", "/api/v1/lineage/assertions?node=acme.d.orders"),
        *(each.get_absolute_url() for each in (scan, run, incident)),
        *(f"{run.get_absolute_url()}/rules/{place}" for place in (1, 2, 3)),
        *(f"{entry('acme.d.orders').get_absolute_url()}?tab={tab}" for tab in ("quality", "lineage")),
    ]
    replies = {path: client.get(path) for path in paths}
    assert [path for path, each in replies.items() if each.status_code != 200] == []
    return [path for path, each in replies.items() if word in each.text]


def test_only_those_who_see_both_tables_get_the_name(run_tests, pages):
    run_tests("pass")
    command("scope", "restrict", "bigquery:acme.payroll", "--group", "hr")
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        run_tests("fail")

    [(_, alert)] = hook.received
    assert (HARMLESS in str(alert), "salaries" in str(alert)) == (True, False)
    outsider = pages("oncall")
    assert places_that_say("salaries", outsider) == places_that_say("staff_no", outsider) == []
    assert len(places_that_say(HARMLESS, outsider)) >= 8
    command("user", "set", "oncall", "--group", "hr")
    assert len(places_that_say(GENERATED, outsider)) >= 6


def test_the_upgrade_finds_the_generated_names_that_are_stored(run_tests, pages):
    run_tests("fail", tests=(GENERATED, HARMLESS))
    RevealingName.objects.all().delete()

    importlib.import_module("lineage_app.migrations.0003_revealing_names").note_test_names(apps, None)

    assert list(RevealingName.objects.values_list("name", "scope_key")) == [
        (GENERATED, "bigquery:acme.payroll")
    ]
