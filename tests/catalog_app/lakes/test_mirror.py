"""Google's lakes, through its own clients and the stand-in."""

import pytest

from catalog_app.aspects.models import AspectEdit
from catalog_app.edits.owners import set_owner
from catalog_app.entries.models import Entry
from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Zone
from portal.accounts.viewer import SYSTEM
from tests.google_stand_in.estate import READ_ENTITIES, READ_LAKES
from tests.helpers import entry, recorded, row_versions, sync, text_of

SCHEMA = {
    "fields": [
        {"name": "id", "type": "INT32", "mode": "REQUIRED", "description": "Its number"},
        {
            "name": "lines",
            "type": "RECORD",
            "mode": "REPEATED",
            "fields": [{"name": "price", "type": "DOUBLE"}],
        },
    ],
    "partitionFields": [{"name": "day", "type": "DATE"}],
}


@pytest.fixture
def zone(estate):
    estate.add_table("acme.sales.orders")
    zone = estate.add_zone(
        estate.add_lake("retail", displayName="Retail"), "landing", discoverySpec={"enabled": True}
    )
    estate.add_asset(zone, "drops")
    fine, not_fine = {"bigquery": {"compatible": True}}, {"bigquery": {"reason": "It is bzip2."}}
    estate.add_entity(
        zone, "receipts", asset="drops", format={"format": "PARQUET"}, schema=SCHEMA, compatibility=fine
    )
    estate.add_entity(zone, "packed", format={"format": "CSV"}, compatibility=not_fine)
    estate.add_entity(zone, "photos", type="FILESET", format={"format": "IMAGE", "mimeType": "image/png"})
    estate.add_entity(
        zone, "orders", system="BIGQUERY", dataPath="projects/acme/datasets/sales/tables/orders"
    )
    assert sync().state == "succeeded"
    return zone


def in_lake():
    return sorted(
        Entry.objects.live().filter(lake="retail", zone="landing").values_list("short_name", "kind")
    )


def test_entities_become_entries_but_for_those_that_bigquery_has(zone, api, pages):
    assert in_lake() == [
        ("orders", "table"),
        ("packed", "table"),
        ("photos", "fileset"),
        ("receipts", "table"),
    ]
    listed = {each["name"]: each for each in api("viewer").get("/api/v1/lake-entities").json()["results"]}
    assert listed["orders"]["entry"] == entry("acme.sales.orders").pk
    assert [each["type"] for each in listed["receipts"]["columns"]] == [
        "INT64",
        "ARRAY<STRUCT<price FLOAT64>>",
    ]
    assert (listed["receipts"]["partitions"], listed["receipts"]["bigquery"]["compatible"]) == (["day"], True)
    assert listed["packed"]["bigquery"] == {"compatible": False, "reasons": ["It is bzip2."], "ddl": None}
    found = api("viewer").get("/api/v1/search", {"q": "id"}).json()
    assert [(each["value"], each["count"]) for each in found["facets"]["lake"]] == [("retail", 2)]
    assert "Its number" in text_of(pages("viewer").get(f"/entries/{listed['receipts']['entry']}"))
    assert "Retail europe-west1" in text_of(pages("viewer").get("/lakes"))
    assert api("admin").patch(f"/api/v1/zones/{Zone.objects.get().pk}", {"enabled": False}).status_code == 409


def test_only_changed_entities_are_read_and_deletions_follow(zone, estate, google):
    google.calls.clear()
    before = row_versions()
    sync()
    assert (google.calls["GetEntity"], row_versions()) == (0, before)
    estate.add_entity(zone, "receipts", schema={"fields": SCHEMA["fields"][:1]})
    estate.delete_from_lakes(f"{zone}/entities/packed"), estate.delete_from_lakes(f"{zone}/entities/orders")
    assert (sync().counts["deleted"], google.calls["GetEntity"]) == (1, 3)
    assert in_lake() == [("photos", "fileset"), ("receipts", "table")]
    assert (Entry.objects.get(short_name="receipts").column_count, entry("acme.sales.orders").deleted_at) == (
        1,
        None,
    )
    estate.delete_from_lakes(zone.partition("/zones")[0])
    sync()
    assert (in_lake(), Lake.objects.count(), Entity.objects.count()) == ([], 0, 0)


def test_a_listing_that_omits_what_is_there_deletes_nothing(zone, google):
    for route in ("ListLakes", "ListZones", "ListEntities"):
        google.faults.clear()
        google.inject(route, reply={"nextPageToken": ""}, times=99)
        sync()
        assert len(in_lake()) == 4


def test_an_edit_of_an_entity_is_kept_in_the_portal(zone, google):
    set_owner(Entry.objects.get(short_name="receipts"), {"team": "sales"}, actor=SYSTEM)
    sync()
    assert (AspectEdit.objects.get().item.state, Entry.objects.get(short_name="receipts").team.name) == (
        "kept",
        "sales",
    )


def test_actions_of_every_level_are_one_list_and_clear(zone, estate, pages):
    asset = f"{zone}/assets/drops"
    estate.add_action(zone.partition("/zones")[0], "1", category="RESOURCE_MANAGEMENT", issue="Something new")
    drift = estate.add_action(
        zone, "2", issue="Drift", incompatibleDataSchema={"table": "receipts"}, dataLocations=["gs://b/r"]
    )
    estate.add_action(
        asset, "3", category="SECURITY_POLICY", issue="No policy", failedSecurityPolicyApply={"asset": asset}
    )
    estate.lakes[asset] |= {
        "state": "ACTION_REQUIRED",
        "securityStatus": {"state": "ERROR", "message": "Denied."},
    }
    sync()
    assert sorted(Action.objects.values_list("kind", "zone__resource_id", "asset__resource_id")) == [
        ("failed_security_policy_apply", "landing", "drops"),
        ("incompatible_schema", "landing", None),
        ("resource_management", None, None),
    ]
    said = text_of(pages("viewer").get("/lakes"))
    assert all(
        words in said
        for words in ("Needs attention 3", "gs://b/r", "Table: receipts", "Rewrite the odd files")
    )
    assert "Its security policy is in error. Denied." in text_of(
        pages("viewer").get(Zone.objects.get().get_absolute_url())
    )
    estate.delete_from_lakes(drift)
    sync()
    assert Action.objects.count() == 2


def test_recorded_zones_and_assets_are_read(estate):
    name = estate.add_zone(estate.add_lake("lake"), "zone")
    estate.lakes[name] = recorded("zone.json") | {"name": name}
    estate.lakes[f"{name}/assets/a"] = recorded("asset.json") | {"name": f"{name}/assets/a"}
    sync()
    zone, asset = Zone.objects.get(), Asset.objects.get()
    assert (zone.type, zone.settings, asset.kind, asset.path) == (
        "raw",
        {"enabled": False},
        "bucket",
        "dpasset-max-x1",
    )
    assert (asset.discovery_state, asset.last_run_at.year) == ("in_progress", 2024)
    assert asset.settings == {
        "enabled": True,
        "schedule": "0 1 * * *",
        "include": ["data/*"],
        "exclude": ["tmp/*"],
        "delimiter": ",",
        "header_rows": 1,
        "encoding": "UTF-8",
    }


def test_discovery_scans_are_mirrored_and_other_scans_are_not(estate, pages):
    result = {
        "bigqueryPublishing": {"dataset": "projects/acme/datasets/drops"},
        "scanStatistics": {"tablesCreated": 7},
    }
    bucket = {"resource": "//storage.googleapis.com/projects/acme/buckets/drops"}
    scan = estate.add_scan("find", type="DATA_DISCOVERY", data=bucket, dataDiscoveryResult=result)
    estate.add_scan("describe", type="DATA_DOCUMENTATION")
    sync()
    assert DiscoveryScan.objects.get().statistics == {"tables_created": 7}
    assert "Reads gs://drops and publishes to" in text_of(pages("viewer").get("/lakes"))
    estate.delete_from_lakes(scan)
    sync()
    assert not DiscoveryScan.objects.exists()


@pytest.mark.parametrize(
    ("permission", "role"), [(READ_LAKES, "dataplex.viewer"), (READ_ENTITIES, "metadataReader")]
)
def test_a_missing_role_is_a_warning_until_something_has_been_mirrored(estate, permission, role):
    estate.add_entity(estate.add_zone(estate.add_lake("retail"), "landing"), "receipts")
    permissions = estate.projects["acme"].permissions
    permissions.remove(permission)
    run = sync()
    assert run.state == "succeeded" and any(role in each.remedy for each in run.problems.all())
    permissions.add(permission), sync(), permissions.remove(permission)
    assert (sync().state, len(in_lake())) == ("failed", 1)
