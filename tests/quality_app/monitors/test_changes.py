import pytest

from portal.work import jobs
from quality_app.incidents.models import Incident
from quality_app.monitors.models import Finding
from quality_app.monitors.registration import PASS_JOB
from tests.catalog_app.lakes.helpers import write
from tests.google_stand_in.estate import column
from tests.helpers import SCHEMA, command, entry, run_jobs, sync, used
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.monitors.helpers import findings, titles
from tests.quality_app.saved import add_lake, apply, run_now

TYPES = {"id": "INT64", "status": "STRING", "note": "STRING"}


def one_pass():
    jobs.enqueue(PASS_JOB, {})
    run_jobs()


@pytest.fixture
def orders(estate):
    name = estate.add_table("acme.raw.orders", columns=[column(*each) for each in TYPES.items()])
    estate.add_table("acme.d.paid", columns=["id"], aspects=used(5))
    estate.add_table("acme.d.ids", columns=["id"])
    sync()
    trace_and_save(
        "CREATE TABLE d.paid AS SELECT id FROM raw.orders WHERE status = 'PAID';"
        "CREATE TABLE d.ids AS SELECT id FROM raw.orders"
    )
    one_pass()
    return name


def alter(estate, name, **types):
    estate.set_aspect(
        name, SCHEMA, {"fields": [column(*each) for each in (TYPES | types).items() if each[1]]}
    )
    sync(full=True)
    one_pass()


@pytest.mark.parametrize(
    ("types", "said"),
    [
        ({"status": None}, ["status was dropped, and 1 table downstream uses it."]),
        ({"id": "STRING"}, ["id went from INT64 to STRING, and 2 tables downstream use it."]),
        ({"id": "NUMERIC", "note": None, "added": "DATE"}, []),
    ],
)
def test_a_change_of_a_column_counts_if_it_is_in_use(estate, orders, types, said):
    alter(estate, orders, **types)
    assert ([each.message for each in Finding.objects.all()], len(titles())) == (said, len(said))


def test_only_the_users_of_the_column_are_marked_until_it_is_back(estate, orders):
    alter(estate, orders, status=None)
    assert [entry(f"acme.d.{each}").has_failing_upstream for each in ("paid", "ids")] == [True, False]
    alter(estate, orders)
    assert (findings(), Incident.objects.unresolved().count()) == ([], 0)


def test_a_table_that_vanishes_is_found_if_something_reads_it(estate, orders, pages):
    for name in (orders, estate.bigquery_name(["acme", "d", "ids"], "eu")):
        estate.delete_entry(name)
    sync(full=True)
    one_pass()
    assert titles() == ["acme.raw.orders has vanished"]
    assert pages("viewer").get(Incident.objects.get().get_absolute_url()).status_code == 200
    assert Incident.objects.unresolved().count() == 1


def test_a_jump_in_nulls_is_found_where_profiles_run(db, tmp_path):
    add_lake(tmp_path, orders={"email": ["a"] * 200})
    apply({"name": "profile", "table": "lake.shop.orders", "dataProfileSpec": {}})
    for nulls, found in ((2, []), (4, []), (90, [("orders", "nulls")]), (3, [])):
        write(tmp_path, {"shop/orders/part-0.parquet": {"email": [None] * nulls + ["a"] * (200 - nulls)}})
        command("sync", "lake")
        run_now("profile")
        one_pass()
        assert findings() == found
    assert Finding.objects.get().message == "email is usually 1% null, and now 45%."
