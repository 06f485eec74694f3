"""A failure marks the tables downstream that use what fails, and no others."""

import pytest

from quality_app.incidents.models import Incident
from tests.helpers import command, entry, run_jobs, sync, text_of
from tests.lineage_app.helpers import event, send, trace_and_save
from tests.quality_app.helpers import not_null, table_condition, unique
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import counted, report

TABLES = ["orders", "paid", "paid_ids", "copied", "copied_ids", "ids", "untraced"]
SQL = """
    CREATE TABLE d.paid AS SELECT id, status FROM raw.orders WHERE status = 'PAID';
    CREATE TABLE d.paid_ids AS SELECT id FROM d.paid;
    CREATE TABLE d.copied AS SELECT id, status FROM raw.orders;
    CREATE TABLE d.copied_ids AS SELECT id FROM d.copied;
    CREATE TABLE d.ids AS SELECT id FROM raw.orders
"""


def table(name):
    return f"acme.{'raw' if name == 'orders' else 'd'}.{name}"


@pytest.fixture
def scans(estate):
    for name in TABLES:
        estate.add_table(table(name), columns=["id", "status"])
    sync()
    apply(
        *(
            scan_file(not_null("id"), name=name.replace("_", "-"), table=table(name), runner="portal")
            for name in TABLES
        )
    )


def fail(name, rule):
    report(saved(name.replace("_", "-")), counted(rule, 3))
    run_jobs()


def warned():
    return [name for name in TABLES if entry(table(name)).has_failing_upstream]


@pytest.mark.parametrize(
    ("rule", "reached"),
    [
        (not_null("Status"), ["paid", "paid_ids", "copied", "untraced"]),
        (unique("status"), TABLES[1:]),
        (table_condition("COUNT(*) > 5000"), TABLES[1:]),
    ],
)
def test_upstream_failing_follows_the_failing_column(scans, rule, reached):
    trace_and_save(SQL)
    send(event("COMPLETE", ["raw.orders"], ["d.untraced"]))
    fail("orders", rule)
    assert warned() == reached


def test_the_badge_leads_to_the_first_cause_that_its_reader_may_see(scans, pages):
    trace_and_save(SQL)
    fail("paid", not_null("id"))
    fail("orders", not_null("status"))
    viewer, url = pages("viewer"), f"/quality/tables/{entry(table('paid_ids')).pk}/cause"
    for page in (entry(table("paid_ids")).get_absolute_url(), "/search?q=paid_ids", "/quality"):
        assert f'href="{url}"' in viewer.get(page).content.decode()
    assert viewer.get(url).url == saved("orders").incidents.get().get_absolute_url()

    command("scope", "restrict", "bigquery:acme.raw", "--group", "insiders")
    page = text_of(viewer.get(url, follow=True))
    assert ("one that you may not see" in page, "orders" in page) == (True, False)


def test_in_a_ring_the_oldest_incident_is_the_cause(scans):
    for source, target in (("paid", "ids"), ("ids", "copied"), ("copied", "paid"), ("copied", "untraced")):
        send(event("COMPLETE", [f"d.{source}"], [f"d.{target}"], job=f"{source}-{target}"))
    for name in ("ids", "untraced", "paid", "copied"):
        fail(name, not_null("id"))
    first, *others = Incident.objects.reverse()
    assert (first.parent, {each.parent for each in others}) == (None, {first})
