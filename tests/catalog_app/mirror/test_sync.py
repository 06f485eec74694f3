from datetime import timedelta

import pytest
from django.utils import timezone

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.models import AspectType, RemoteAspect
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from portal.sources.models import Source
from portal.sources.runs import start_due_runs
from portal.work.runs import SyncRun
from tests.google_stand_in import templates
from tests.google_stand_in.estate import LIST_LOCATIONS, READ, READ_DATA, column
from tests.helpers import (
    OWNERSHIP,
    SCHEMA,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    page_of,
    row_versions,
    sync,
    team_of,
)


def test_mirrors_groups_types_labels_nested_columns_and_aspects(estate, api):
    address = column("address", "RECORD", column("geo", "RECORD", column("lat", "FLOAT64")))
    aspects = {OWNERSHIP: {"team": "billing"}, f"{OWNERSHIP}@Schema.address.geo.lat": {"team": "maps"}}
    estate.add_table("acme.sales.orders", columns=["id", address], labels={"tier": "gold"}, aspects=aspects)
    estate.add_entry_type("acme.global.report", required=[OWNERSHIP], displayName="Report")
    group = "projects/acme/locations/us-central1/entryGroups/reports"
    estate.add_resource(group, displayName="Reports")
    estate.add_entry(
        f"{group}/entries/2026/weekly", "acme.global.report", aspects={OWNERSHIP: {"team": "bi"}}
    )

    run = sync()

    assert (run.state, run.summary, run.progress) == ("succeeded", "3 created", (3, 3))
    table = api("viewer").get(f"/api/v1/entries/{entry('acme.sales.orders').pk}").json()
    assert [each["path"] for each in table["columns"]] == ["id", "address", "address.geo", "address.geo.lat"]
    assert aspects.items() <= {each["key"]: each["data"] for each in table["aspects"]}.items()
    assert (table["labels"], table["team"], table["table_id"]) == (
        {"tier": "gold"},
        "billing",
        "acme.sales.orders",
    )
    assert table["name"].startswith("projects/acme/locations/eu/")
    report = Entry.objects.get(short_name="weekly")
    assert (report.entry_type.title, report.group.display_name, report.team.name) == (
        "Report",
        "Reports",
        "bi",
    )
    assert EntryType.objects.get(key="acme.global.report").required_aspects == [OWNERSHIP]
    assert AspectType.objects.get(key=OWNERSHIP).template == templates.OWNERSHIP


def test_gets_only_what_changed(google, estate):
    names = [estate.add_table(f"acme.sales.t{number}") for number in range(120)]
    sync()
    versions = row_versions()
    google.calls.clear()
    assert sync().summary == "121 unchanged"
    assert (google.calls["GetEntry"], row_versions()) == (0, versions)

    estate.set_aspect(names[7], OWNERSHIP, {"team": "billing"})

    assert sync().summary == "1 updated, 120 unchanged"
    assert (google.calls["GetEntry"], team_of("acme.sales.t7")) == (1, "billing")


def test_a_full_sync_finds_a_change_that_moved_no_time_and_rewrites_nothing_else(estate):
    name = estate.add_table("acme.sales.orders")
    sync()
    versions = row_versions()
    assert (sync(full=True).summary, row_versions()) == ("2 unchanged", versions)
    estate.find(name)["entrySource"]["description"] = "Changed quietly."
    assert sync().summary == "2 unchanged"

    assert sync(full=True).summary == "1 updated, 1 unchanged"
    assert entry("acme.sales.orders").description == "Changed quietly."


def test_an_identical_write_costs_one_get_and_no_history(google, estate, pages):
    name = estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}})
    sync()
    estate.set_aspect(name, OWNERSHIP, {"team": "billing"})
    google.calls.clear()

    assert [sync().summary, sync().summary] == ["2 unchanged"] * 2
    assert google.calls["GetEntry"] == 1
    assert "History 1" in page_of(pages("viewer"), "acme.sales.orders")


def test_schema_changes_are_history(estate, pages):
    name = estate.add_table("acme.sales.orders", columns=["id", "note"])
    sync()
    estate.set_aspect(name, SCHEMA, {"fields": [column("id", "INT64"), column("total", "NUMERIC")]})
    sync()

    page = page_of(pages("viewer"), "acme.sales.orders", "history")
    for told in (
        "Columns changed in Dataplex",
        "id STRING → INT64",
        "note STRING removed",
        "total NUMERIC added",
    ):
        assert told in page


def test_named_locations_limit_the_search_but_global_types_are_still_read(estate):
    estate.add_table("acme.here.orders", location="eu")
    estate.add_table("acme.there.orders", location="us")

    sync(locations=["EU"])

    assert set(Entry.objects.values_list("location", flat=True)) == {"eu"}
    assert AspectType.objects.get(key=OWNERSHIP).origin == "dataplex"


def test_known_regions_are_searched_when_locations_cannot_be_listed(estate):
    estate.add_table("acme.sales.orders", location="asia-south1")
    estate.projects["acme"].permissions.remove(LIST_LOCATIONS)

    run = sync()

    assert (run.state, entry("acme.sales.orders").location) == ("succeeded", "asia-south1")
    assert [each.is_warning and "dataplex.locations.list" in each.remedy for each in run.problems.all()] == [
        True
    ]


@pytest.mark.parametrize("order", [("acme", "central"), ("central", "acme")])
def test_a_type_shared_from_another_project_is_one_type_in_either_order(estate, order):
    shared = "central.global.ownership"
    estate.add_aspect_type(shared, templates.OWNERSHIP, displayName="Shared")
    name = estate.add_table("acme.sales.orders", aspects={shared: {"team": "billing"}})

    for project in order:
        sync(project)

    assert list(AspectType.objects.filter(display_name="Shared").values_list("key", flat=True)) == [shared]
    assert aspect_data("acme.sales.orders")[shared] == {"team": "billing"}
    edit_owner("acme.sales.orders", team="core")
    deliver()
    assert estate.aspect_data(name, shared) == {"team": "core"}


@pytest.mark.parametrize("readable", [True, False])
def test_a_shared_type_works_when_its_project_is_no_source(estate, readable):
    estate.add_project("central", "777")
    estate.add_aspect_type("central.global.ownership", templates.OWNERSHIP)
    name = estate.add_table("acme.sales.orders", aspects={"central.global.ownership": {"team": "billing"}})
    if not readable:
        estate.projects["central"].permissions.remove(READ)

    run = sync()
    edit_owner("acme.sales.orders", on_call="#billing")
    deliver()

    assert (run.state, run.problems.count()) == ("succeeded", 0 if readable else 1)
    assert AspectType.objects.get(project="777").origin == ("dataplex" if readable else "inferred")
    assert estate.aspect_data(name, "central.global.ownership") == {"team": "billing", "on_call": "#billing"}


def test_hidden_aspect_data_never_overwrites_what_is_stored(estate):
    scorecard = "dataplex-types.global.data-quality-scorecard"
    name = estate.add_table("acme.sales.orders", aspects={scorecard: {"score": 80}})
    sync()
    estate.projects["acme"].permissions.remove(READ_DATA)
    estate.set_aspect(name, scorecard, {"score": 90})

    run = sync()

    assert aspect_data("acme.sales.orders")[scorecard] == {"score": 80}
    assert "dataplex.entries.getData" in run.problems.get().remedy
    estate.projects["acme"].permissions.add(READ_DATA)
    sync(full=True)
    assert aspect_data("acme.sales.orders")[scorecard] == {"score": 90}
    assert not any(each.remote.hidden for each in aspects_of(entry("acme.sales.orders")))


def test_the_row_values_of_a_profile_are_not_stored(estate):
    profile = {"fields": {"email": {"topN": {"values": ["cell-value"]}}}}
    estate.add_table("acme.sales.orders", aspects={"dataplex-types.global.data-profile": profile})
    sync()
    assert RemoteAspect.objects.get(type__type_id="data-profile").data == {}


@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 503}, {"drop": "before"}, {"delay": 0.6}])
def test_passing_faults_are_retried(google, estate, settings, fault):
    settings.PORTAL_GOOGLE_TIMEOUT = 0.5 if "delay" in fault else 30
    for number in range(12):
        estate.add_table(f"acme.sales.t{number}")
    injected = [
        google.inject(route, times=2, **fault) for route in ("ListEntryGroups", "ListEntries", "GetEntry")
    ]

    run = sync()

    assert (run.state, run.summary) == ("succeeded", "13 created")
    assert [each.hits for each in injected] == [2, 2, 2]


def test_an_outage_that_outlasts_one_calls_retries_resumes_at_the_checkpoint(google, estate):
    for number in range(250):
        estate.add_table(f"acme.sales.t{number}")
    google.inject("ListEntries", status=503, skip=2, times=9)

    assert sync().summary == "251 created"
    assert (google.calls["ListEntries"], google.calls["GetEntry"]) == (3 + 9, 251)


def test_a_lasting_outage_fails_the_run_and_keeps_the_mirror(google, estate):
    estate.add_table("acme.sales.orders")
    sync()
    google.inject(status=503)

    run = sync()

    assert (run.state, run.problems.get().message) == ("failed", "Google is unavailable (503).")
    assert Entry.objects.live().count() == 2


def test_an_expired_page_token_starts_the_listing_again(google, estate):
    for number in range(120):
        estate.add_table(f"acme.sales.t{number}")
    google.inject("ListEntries", status=400, skip=1, times=1)
    assert (sync().state, Entry.objects.count()) == ("succeeded", 121)


def test_one_forbidden_entry_is_reported_and_the_others_are_stored(google, estate):
    estate.add_table("acme.sales.orders")
    estate.add_table("acme.sales.secret")
    google.inject("GetEntry", status=403, name_has="/secret")

    run = sync()

    assert (run.state, run.summary) == ("failed", "2 created, 1 error")
    assert "tables/secret" in run.problems.get().detail


def test_a_disabled_api_names_the_command_that_enables_it(estate):
    estate.projects["acme"].api_enabled = False
    problem = sync().problems.get()
    assert "disabled" in problem.message
    assert "gcloud services enable dataplex.googleapis.com --project=1234" in problem.remedy


def test_a_table_that_moves_to_another_location_is_the_same_entry(estate):
    old = estate.add_table("acme.sales.orders", location="us")
    sync()
    before = entry("acme.sales.orders")
    estate.delete_entry(old)
    estate.delete_entry(old.partition("/tables/")[0])
    estate.add_table("acme.sales.orders", location="eu")

    sync()

    after = entry("acme.sales.orders")
    assert (after.pk, after.location, after.deleted_at) == (before.pk, "eu", None)
    assert after.parent_key == entry("acme.sales").name_key


def test_a_custom_entry_cannot_take_a_tables_name(estate, api):
    estate.add_entry_type("acme.global.copy")
    copy = "projects/acme/locations/global/entryGroups/copies/entries/orders"
    estate.add_entry(copy, "acme.global.copy", fullyQualifiedName="bigquery:acme.sales.orders")
    sync()
    estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}})

    assert sync().state == "succeeded"

    assert Entry.objects.filter(fqn="bigquery:acme.sales.orders").count() == 2
    assert api("viewer").get("/api/v1/owner?table=acme.sales.orders").json()["team"] == "billing"


def test_the_schedule_starts_due_runs_and_a_daily_full_one(db):
    command("source", "add-google", "due", "recent", "daily", "manual")
    command("source", "set", "manual", "--sync-minutes", "0")
    now = timezone.now()
    Source.objects.update(last_started_at=now - timedelta(minutes=16))
    Source.objects.filter(name="recent").update(last_started_at=now - timedelta(minutes=14))
    Source.objects.filter(name="daily").update(last_full_sync_at=now - timedelta(hours=25))

    start_due_runs()
    Source.objects.update(last_started_at=now - timedelta(minutes=14))
    Source.objects.filter(name="due").update(last_started_at=None)
    start_due_runs()

    assert sorted(SyncRun.objects.values_list("source__name", "full")) == [("daily", True), ("due", False)]


def test_a_group_and_a_type_that_vanish_are_marked(estate):
    group = "projects/acme/locations/eu/entryGroups/reports"
    report_type = estate.add_entry_type("acme.global.report")
    estate.add_entry(f"{group}/entries/weekly", "acme.global.report")
    sync()
    del estate.resources[group], estate.entries[group], estate.resources[report_type["name"]]

    assert sync().summary == "1 deleted"
    assert EntryGroup.objects.get(group_id="reports").deleted_at
    assert EntryType.objects.get(type_id="report").deleted_at
