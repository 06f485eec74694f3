"""A rule gives away neither a sensitive value nor the name of a hidden table."""

import pytest

from catalog_app.aspects.models import AspectType
from catalog_app.edits.aspects import save_aspect
from catalog_app.entries.names import TypeName
from catalog_app.types.services import save_type
from portal.accounts.viewer import SYSTEM
from quality_app.alerts.routing import add_channel
from quality_app.scans.models import Scan, ScanRun
from tests.catalog_app.lakes.helpers import write
from tests.helpers import command, edit_owner, entry, join, page_of, rows_of, run_jobs, text_of
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.editor.buttons import send
from tests.quality_app.helpers import assertion, in_range, not_null, row_condition
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import TABLE, apply, run_now, saved, scan_file
from tests.quality_app.watched import work

CUSTOMERS, COPY, INCOME = "lake.crm.customers", "lake.shop.mailing", 4321
PROBE = "SELECT id, n FROM crm.customers, UNNEST(GENERATE_ARRAY(0, 5000)) n WHERE n = income"
NEEDS_THE_RIGHT = "you need the right to see them"


@pytest.fixture
def lake(db, tmp_path):
    tables = {
        "shop/orders": {"id": [1, 2], "qty": [1, -1]},
        "shop/mailing": {"id": [None, 2], "earns": [INCOME, INCOME]},
        "crm/customers": {"id": [1, 2], "income": [INCOME, INCOME]},
        "payroll/salaries": {"id": [1], "bonus_pay": [5]},
    }
    write(tmp_path, {f"{name}/part-0.parquet": columns for name, columns in tables.items()})
    command("source", "add-files", "lake", tmp_path)
    command("sync", "lake")
    template = {
        "name": "pii",
        "type": "record",
        "recordFields": [{"name": "why", "type": "string", "index": 1}],
    }
    pii = save_type(AspectType, TypeName("portal", "global", "pii"), actor=SYSTEM, template=template)
    save_aspect(entry(CUSTOMERS), pii, {"why": "pay"}, actor=SYSTEM, column="income")


@pytest.fixture
def owner(lake, pages):
    client = pages("oncall")
    edit_owner(TABLE, team="Shop")
    join("Shop", "oncall")
    return client


@pytest.mark.parametrize(
    "query",
    [
        PROBE,
        "SELECT 1 FROM crm.customers c WHERE TO_JSON_STRING(c) LIKE '%43%'",
        "SELECT 1 FROM crm.customers AS c(a, b) WHERE b > 4000",
        "SELECT * FROM crm.customers ORDER BY 2 LIMIT 1",
        "SELECT id FROM crm.customers WHERE `INCOME` > 4000",
    ],
)
def test_saving_a_rule_needs_the_same_right_as_trying_it(owner, query):
    for action in ("preview", "save"):
        assert NEEDS_THE_RIGHT in text_of(send(owner, action, kind="sqlAssertion", sqlStatement=query))
    assert not Scan.objects.exists()


def test_a_stored_rule_is_run_and_read_only_with_the_right(owner, api):
    apply(scan_file(assertion(PROBE, name="probe"), in_range("qty", "0")))
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        run = run_now()
    plain, trusted = api("oncall"), api("oncall", name="trusted", can_see_sensitive=True)
    calls = [
        (f"/api/v1/scans/{saved().pk}/run", {}),
        ("/api/v1/gate", {"scan": "orders-dq"}),
        (f"/api/v1/scan-runs/{run.pk}/rules/1/rows", {}),
    ]
    assert [plain.post(*each).status_code for each in calls] == [403, 403, 403]
    assert NEEDS_THE_RIGHT in text_of(owner.post(f"/quality/scans/{saved().pk}/run", follow=True))
    assert str(INCOME) not in owner.post(f"{run.get_absolute_url()}/rules/1", {"csv": ""}).content.decode()
    assert ScanRun.objects.count() == 1
    assert [trusted.post(*each).status_code for each in calls] == [202, 202, 200]

    def counts(client):
        return [
            each.get("assertionRowCount")
            for each in client.get(f"/api/v1/scan-runs/{run.pk}").json()["result"]["rules"]
        ]

    assert (counts(plain), counts(trusted)) == ([None, None], ["2", None])
    told = [hook.received[0][1]["message"], text_of(owner.get("/quality")), page_of(owner, TABLE, "quality")]
    assert ["2 rows returned" in each for each in told] == [False] * 3
    assert "1 of 2 rows fail" in told[0]
    assert plain.post(f"/api/v1/scan-runs/{run.pk}/rules/2/rows").json()["rows"] == [["2", "-1"]]
    Scan.objects.update(applied=None)
    assert send(owner, "save", kind="nonNullExpectation", column="id").status_code == 302


def test_a_row_filter_is_a_rule_too(lake, api):
    apply(scan_file(not_null("id"), table=CUSTOMERS, spec={"rowFilter": "income > 4000"}))
    assert api("oncall").post(f"/api/v1/scans/{saved().pk}/run").status_code == 403


def test_a_copy_is_masked_until_a_steward_dismisses_it(lake, pages, api):
    trace_and_save(
        f"CREATE TABLE lake.tmp.step AS SELECT id, income AS pay FROM {CUSTOMERS};"
        f"CREATE TABLE {COPY} AS SELECT id, pay AS earns FROM lake.tmp.step"
    )
    apply(scan_file(not_null("id"), table=COPY))
    oncall, url = pages("oncall"), f"{run_now().get_absolute_url()}/rules/1"
    oncall.post(f"/quality/tables/{entry(COPY).pk}/profile")
    run_jobs()
    profile = ScanRun.objects.get(scan__kind="profile")

    def shows_it(client):
        texts = [
            text_of(client.post(url)),
            str(rows_of(client.post(url, {"csv": ""}))),
            page_of(client, COPY, "profile"),
            client.get(f"/api/v1/scan-runs/{profile.pk}").content.decode(),
        ]
        return [str(INCOME) in each.replace(",", "") for each in texts]

    assert shows_it(oncall) == [False] * 4
    assert NEEDS_THE_RIGHT in text_of(
        send(oncall, "preview", COPY, kind="rangeExpectation", column="earns", minValue="9")
    )
    assert shows_it(pages("oncall", name="trusted", can_see_sensitive=True)) == [True] * 4

    columns = [{"fqn": "bigquery:lake.tmp.step", "column": "pay"}]
    api("steward").post(
        "/api/v1/lineage/personal-data", {"choice": "dismiss", "reason": "Made up", "columns": columns}
    )
    assert shows_it(oncall) == [True] * 4


@pytest.mark.parametrize("name", ["payroll.salaries", "`lake.payroll.salaries`", "lake.`payroll`.salaries"])
def test_a_hidden_tables_name_stays_out_of_pages_the_api_and_alerts(owner, api, name):
    apply(
        scan_file(row_condition(f"id IN (SELECT id FROM {name})"), assertion(f"SELECT bonus_pay FROM {name}"))
    )
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        early = run_now()
        command("scope", "restrict", "bigquery:lake.payroll", "--group", "hr")
        owner.post(f"/quality/rules/{early.tracks[0]}/mute", {"hours": "4", "reason": "Known"})
        owner.post(f"{saved().incidents.get().get_absolute_url()}/act", {"action": "resolve"})
        run = run_now()
        work()
    first, second = saved().incidents.order_by("id")
    editor = f"/quality/tables/{entry(TABLE).pk}/rules"
    paths = [
        *(
            "/quality",
            "/quality/alerts",
            "/api/v1/scans",
            "/api/v1/scan-runs",
            "/api/v1/alerts",
            "/api/v1/incidents",
        ),
        *(each.get_absolute_url() for each in (saved(), run, first, second)),
        *(f"{run.get_absolute_url()}/rules/2", f"/api/v1/scan-runs/{run.pk}", editor, f"{editor}?rule=2"),
        f"{entry(TABLE).get_absolute_url()}?tab=quality",
        f"/api/v1/quality/scores?scan={saved().pk}",
    ]

    def naming(client):
        replies = {path: client.get(path) for path in paths}
        assert {each.status_code for each in replies.values()} == {200}
        return [path for path, each in replies.items() if "salaries" in each.content.decode()]

    assert naming(owner) == []
    assert "salaries" not in text_of(owner.post(f"{run.get_absolute_url()}/rules/2"))
    assert ["salaries" in str(body) for _, body in hook.received] == [True, False, False]
    assert "bonus_pay" not in owner.get(f"/api/v1/scan-runs/{run.pk}").content.decode()
    Scan.objects.update(applied=None)
    assert send(owner, "save", kind="nonNullExpectation", column="id").status_code == 302
    assert name in str(saved().definition)
    command("user", "set", "oncall", "--group", "hr")
    assert len(naming(owner)) >= 12


@pytest.mark.parametrize("action", ["preview", "save"])
def test_the_editor_does_not_tell_a_hidden_table_from_a_missing_one(owner, action):
    command("scope", "restrict", "bigquery:lake.payroll", "--group", "hr")

    def said(name):
        page = send(owner, action, kind="sqlAssertion", sqlStatement=f"SELECT 1 FROM {name}")
        return page.context["problem"].replace(name, "NAME")

    assert said("payroll.salaries") == said("payroll.nothing") == said("nowhere.nothing")
