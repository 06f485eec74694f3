"""A folder as a source, from run to run."""

import os
import shutil
from datetime import timedelta
from importlib import import_module

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from django.apps import apps
from django.utils import timezone

from catalog_app.discovery import unit_contents
from catalog_app.discovery.connections import connect
from catalog_app.entries.models import Entry
from catalog_app.lakes import services
from catalog_app.lakes.models import Action, Asset, Entity, Zone
from catalog_app.lakes.tables import open_table
from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.people.restrictions import restrict_scope
from portal.sources.follow import follow
from portal.sources.models import Source
from portal.sources.runs import approve_deletions, start_due_runs
from portal.sources.services import source_for_folder
from portal.work.runs import SyncRun
from tests.catalog_app.glossary import helpers as glossary
from tests.catalog_app.lakes.helpers import ROWS, write
from tests.helpers import (
    command,
    edit_owner,
    entry,
    exported,
    form_in,
    load,
    page_of,
    row_versions,
    team_of,
    text_of,
)

pytestmark = pytest.mark.django_db
CSV = "id,name\n1,a\n"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def run(root):
    def with_files(files=None, *options):
        write(root, files or {})
        if not Source.objects.filter(name="lake").exists():
            command("source", "add-files", "lake", root)
        command("sync", "lake", *options)
        return SyncRun.objects.first()

    return with_files


def tables():
    return sorted(Entry.objects.live().exclude(table_id="").values_list("table_id", flat=True))


def kinds():
    return sorted(Action.objects.values_list("kind", flat=True))


def entity(name):
    return Entity.objects.get(entry__short_name=name, is_gone=False)


def rows_of(name):
    with open_table(connect(), entity(name)) as rows:
        return rows.fetchall()


def history(api, dotted):
    return api("viewer").get(f"/api/v1/entries/{entry(dotted).pk}/history").json()["results"]


def test_top_folders_are_raw_zones_and_their_tables_are_ordinary_entries(run, api, pages):
    files = {
        "Sales EU/orders/day=2026-03-01/1.parquet": ROWS,
        "Sales EU/scans/a.png": "x",
        "hr/staff.csv": CSV,
    }
    assert run(files | {"loose.csv": CSV, ".git/x.csv": CSV}).summary == "4 created"
    assert list(Zone.objects.values_list("resource_id", "type")) == [
        ("hr", "raw"),
        ("main", "raw"),
        ("sales_eu", "raw"),
    ]
    assert tables() == ["lake.hr.staff", "lake.main.loose", "lake.sales_eu.orders", "lake.sales_eu.scans"]

    edit_owner("lake.sales_eu", team="sales"), edit_owner("lake.hr.staff", team="people")
    glossary.add("Purchase"), glossary.link("Purchase", "lake.sales_eu.orders.id")
    viewer = api("viewer")
    assert viewer.get("/api/v1/owner", {"table": "sales_eu.orders"}).json()["team"] == "sales"
    assert "lake.sales_eu.orders" in [
        each["table_id"] for each in viewer.get("/api/v1/search", {"q": "purchase"}).json()["results"]
    ]
    found = viewer.get("/api/v1/search", {"q": "name", "lake": "lake"}).json()
    assert {each["value"] for each in found["facets"]["zone"]} == {"hr", "main", "sales_eu"}
    assert [
        each["table_id"]
        for each in viewer.get("/api/v1/search", {"zone": "hr", "kind": "table"}).json()["results"]
    ] == ["lake.hr.staff"]

    said = page_of(pages("viewer"), "lake.sales_eu.orders")
    assert all(
        words in said for words in ("day DATE Partition key", "Format parquet", "in 1 file", "Last changed")
    )
    assert "CREATE EXTERNAL TABLE `PROJECT.sales_eu.orders`" in page_of(
        pages("viewer"), "lake.sales_eu.orders", "files"
    )
    assert "Dataplex" not in said and "Access" not in said


def test_a_run_reads_only_what_has_changed(run, monkeypatch):
    run({"z/a/1.csv": CSV, "z/b/1.csv": CSV})
    before, read, real = row_versions(), [], unit_contents.contents_of
    monkeypatch.setattr(
        unit_contents, "contents_of", lambda path, *more: read.append(path.parent.name) or real(path, *more)
    )
    assert (run().summary, read, row_versions()) == ("2 unchanged", [], before)
    assert (run({"z/b/2.csv": CSV}).summary, read) == ("1 updated, 1 unchanged", ["b", "b"])
    assert (run(None, "--full").summary, len(read)) == ("2 unchanged", 5)


def test_schema_changes_go_into_the_history(run, api):
    run({"z/t/1.csv": CSV}), run({"z/t/2.csv": "id,name,more\n1.5,a,x\n"})
    [event] = history(api, "lake.z.t")
    assert (event["action"], event["origin"]) == ("schema.changed", "files")
    assert {each["field"]: each["after"] for each in event["changes"]} == {"id": "FLOAT64", "more": "STRING"}


@pytest.mark.parametrize(
    ("stray", "content", "kind"),
    [("2.csv", CSV, "invalid_data_format"), ("2.parquet", {"id": ["x"]}, "incompatible_schema")],
)
def test_a_split_folder_is_one_table_again_once_mended(run, root, stray, content, kind):
    run({"z/t/1.parquet": ROWS, f"z/t/{stray}": content})
    assert (len(tables()), kinds()) == (2, [kind])
    found = Action.objects.get()
    run()
    assert Action.objects.get().detected_at == found.detected_at
    (root / "z/t" / stray).unlink()
    run()
    assert (tables(), kinds()) == (["lake.z.t"], [])


def test_a_table_keeps_its_owner_through_strays_damage_and_another_format(run, root, pages):
    run({"z/t/1.csv": CSV, "z/loose.csv": CSV})
    edit_owner("lake.z.t", team="sales"), edit_owner("lake.z.loose", team="people")
    run({"z/t/2.parquet": ROWS, "z/loose.csv": ""})
    assert {"lake.z.t", "lake.z.loose"} < set(tables())
    assert "Its files need attention. z/loose.csv is empty" in page_of(pages("viewer"), "lake.z.loose")
    (root / "z/t/1.csv").unlink(), (root / "z/loose.csv").unlink()
    run({"z/loose.parquet": ROWS})
    assert (tables(), team_of("lake.z.t"), team_of("lake.z.loose")) == (
        ["lake.z.loose", "lake.z.t"],
        "sales",
        "people",
    )


def test_a_table_stays_with_its_own_files_as_others_come_and_go_and_its_folder_moves(run, root):
    run({"z/x/customers.csv": CSV})
    pk = entity("x").entry_id
    run({"z/x/orders_1.csv": "n,total\n5,6\n", "z/x/orders_2.csv": "n,total\n5,6\n"})
    assert (entity("x").entry_id, rows_of("x"), len(tables())) == (pk, [(1, "a")], 2)
    (root / "z/x/orders_1.csv").unlink(), (root / "z/x/orders_2.csv").unlink()
    run()
    (root / "z/x").rename(root / "z/people")
    run()
    assert (tables(), entity("people").entry_id) == (["lake.z.people"], pk)


def test_an_unrelated_table_inherits_nothing_with_the_name_of_one_that_is_gone(run, root):
    run({"z/crm/export/1.csv": CSV})
    edit_owner("lake.z.export", team="sales")
    shutil.rmtree(root / "z/crm")
    run({"z/hr/export/1.csv": "emp,salary\n1,2\n"})
    assert entity("export").entry.team is None
    run({"z/crm/export/1.csv": CSV})
    assert entity("crm_export").entry.team.name == "sales"


def test_a_column_that_the_files_replace_is_not_read_in_place_of_the_one_that_was_set(run):
    run({"z/t/1.csv": CSV})
    services.manage_entity(entity("t"), {"schema": "id INT64\nname STRING"}, actor=SYSTEM)
    run({"z/t/1.csv": "id,phone\n1,555-1\n"})
    assert rows_of("t") == [(1, None)]


@pytest.mark.parametrize(
    ("name", "kind"), [("notes.txt", "missing_data"), ("2.parquet", "invalid_data_format")]
)
def test_a_curated_table_stays_while_only_a_note_or_a_half_written_file_is_left(run, root, name, kind):
    run({"z/t/1.parquet": ROWS})
    command("zone", "set", "lake.z", "--type", "curated")
    (root / "z/t/1.parquet").unlink()
    run({f"z/t/{name}": "PAR1"})
    assert (entity("t").entry.kind, kind in kinds()) == ("table", True)


def test_a_name_and_a_schema_that_a_person_set_survive(run, api):
    run({"z/t/1.csv": "1,2\n", "z/other.csv": CSV})
    pk, steward = entity("t").entry_id, api("steward")
    address = f"/api/v1/lake-entities/{entity('t').pk}"
    for field, value in [
        ("name", "other"),
        ("name", "a.b"),
        ("schema", "id INTEGRAL"),
        ("schema", "a DATE\nA DATE"),
    ]:
        assert list(steward.patch(address, {field: value}).json()) == [field]
    assert steward.patch(address, {"name": "codes", "schema": "code STRING\nn NUMERIC"}).status_code == 200
    run({"z/t/2.csv": "3,4\n", "z/codes.csv": CSV}, "--full")
    now = steward.get(address).json()
    assert (now["name"], now["user_managed"], entry("lake.z.codes").pk, kinds()) == (
        "codes",
        ["name", "schema"],
        pk,
        [],
    )
    assert "`PROJECT.z.codes` (\n  `code` STRING" in now["bigquery"]["ddl"]
    assert sorted(rows_of("codes")) == [("1", 2), ("3", 4)]
    assert ("entity.managed", "steward") in [
        (each["action"], each["actor"]) for each in history(api, "lake.z.codes")
    ]
    assert steward.patch(address, {"name": None, "schema": None}).json()["columns"][0]["name"] == "column_1"
    assert entry("lake.z.t").pk == pk


def test_a_curated_table_that_drifts_from_its_schema_is_an_action(run):
    run({"z/t/1.parquet": ROWS})
    command("zone", "set", "lake.z", "--type", "curated")
    services.manage_entity(entity("t"), {"schema": "id FLOAT64\nname STRING"}, actor=SYSTEM)
    run()
    assert kinds() == []
    run({"z/t/1.parquet": ROWS | {"more": [1, 2]}})
    assert (kinds(), entry("lake.z.t").column_count) == (["incompatible_schema"], 2)
    assert "new column more" in command("zone", "list")
    run({"z/t/1.parquet": ROWS})
    assert kinds() == []


def test_lost_files_delete_a_raw_table_and_are_an_action_in_a_curated_zone(run, root, api):
    names = ["raw/t/1.parquet", "gold/t/1.parquet", "gold/u/1.parquet", "gold/v/1.parquet"]
    run(dict.fromkeys(names, ROWS) | {"gold/stray.csv": CSV})
    command("zone", "set", "lake.gold", "--type", "curated", "--exclude", "v")
    for name in [*names[:3], "gold/stray.csv"]:
        (root / name).unlink()
    run()
    assert (tables(), kinds()) == (["lake.gold.t", "lake.gold.u"], ["missing_data"] * 2)
    assert api("steward").delete(f"/api/v1/lake-entities/{entity('u').pk}").status_code == 204
    assert kinds() == ["missing_data"]
    run(dict.fromkeys(names[:2], ROWS))
    assert (tables(), kinds()) == (["lake.gold.t", "lake.raw.t"], [])
    assert [each["action"] for each in history(api, "lake.raw.t")] == ["entry.returned", "entry.deleted"]


def test_a_folder_that_is_gone_deletes_nothing_until_its_zone_is_removed(run, root, api):
    run({"z/t.csv": CSV, "y/t.csv": CSV})
    address = f"/api/v1/zones/{Zone.objects.get(path='z').pk}"
    assert api("admin").delete(address).status_code == 409
    shutil.rmtree(root / "z")
    run()
    assert (len(tables()), kinds()) == (2, ["missing_resource"])
    assert api("admin").delete(address).status_code == 204
    assert (tables(), kinds()) == (["lake.y.t"], [])

    moved = root.rename(root.with_name("moved"))
    with pytest.raises(PortalError, match="did not sync"):
        run()
    assert (tables(), kinds()) == (["lake.y.t"], ["missing_resource"])
    command("source", "add-files", "lake", moved)
    assert (run().summary, kinds()) == ("1 unchanged", [])


def test_a_folder_that_cannot_be_read_deletes_nothing(run, monkeypatch):
    run({"z/t/1.csv": CSV, "z/u/day=1/1.csv": CSV, "z/u/day=2/1.csv": CSV, "y/t.csv": CSV})
    real = os.scandir

    # Permissions do not bind root, as whom tests may run.
    def refusing(path):
        if str(path).endswith(("lake/y", "z/t", "day=1", "day=2")):
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        run()
    assert (len(tables()), set(kinds())) == (3, {"unauthorized_resource"})
    run({"z/u/day=3/1.csv": CSV})
    assert kinds() == []

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(PortalError, match=r"z/u/day=\d cannot be read"):
        rows_of("u")


def test_a_mass_deletion_waits_for_an_admin(run, root):
    run({f"z/t{number}.csv": CSV for number in range(12)})
    for path in root.glob("z/*"):
        path.unlink()
    assert (run().held_deletions, len(tables())) == (12, 12)
    follow([approve_deletions(Source.objects.get(), actor=SYSTEM)])
    assert tables() == []


def test_an_asset_overrides_its_zones_settings_and_keeps_its_entries(run, api):
    run({"z/a/t/1.csv": CSV, "z/b/1.csv": CSV, "z/a/tmp/1.csv": CSV, "y/1.csv": CSV})
    pk = entry("lake.z.t").pk
    command("zone", "set", "lake.z", "--no-infer-types", "--exclude", "a/tmp/*")
    command("zone", "set", "lake.z", "--asset", "a/", "--infer-types")
    run()
    assert (rows_of("t"), rows_of("b"), entry("lake.z.t").pk, "lake.z.tmp" in tables()) == (
        [(1, "a")],
        [("1", "a")],
        pk,
        False,
    )
    for folder in ("../y", "/etc", "gone", "a/t/1.csv", "x" * 5000):
        with pytest.raises(PortalError, match="no folder in this zone"):
            command("zone", "set", "lake.z", "--asset", folder)
    assert api("admin").delete(f"/api/v1/lake-assets/{Asset.objects.get(path='z/a').pk}").status_code == 204
    run()
    assert (rows_of("t"), entry("lake.z.t").pk) == ([("1", "a")], pk)


def test_each_zone_follows_its_schedule_and_one_that_is_off_stays_as_it_is(run, root):
    def tick():
        start_due_runs()
        follow(runs := list(SyncRun.objects.active()))
        return len(runs)

    run(dict.fromkeys(["often/a.csv", "yearly/a.csv", "off/a.csv"], CSV))
    command("zone", "set", "lake.yearly", "--schedule", "CRON_TZ=Europe/Paris 0 0 1 1 *")
    command("zone", "set", "lake.often", "--schedule", "0 3 1 * *")
    command("zone", "set", "lake.off", "--no-discovery")
    assert (tick(), tick()) == (1, 0)
    assert f"{Asset.objects.get(path='yearly').next_run_at:%m-%d %H}" == "12-31 23"
    write(root, dict.fromkeys(["often/b.csv", "yearly/b.csv", "off/b.csv"], CSV))
    Asset.objects.filter(path="often").update(next_run_at=timezone.now() - timedelta(seconds=1))
    assert (tick(), [each for each in tables() if each.endswith("b")]) == (1, ["lake.often.b"])
    for schedule in ("daily", "0 0 30 2 *", "CRON_TZ=Mars/Olympus 0 0 * * *"):
        with pytest.raises(PortalError, match="cron schedule"):
            command("zone", "set", "lake.often", "--schedule", schedule)


def test_a_table_opens_with_the_files_that_are_there_now_and_never_without_one(run, root):
    run({"z/t/1.csv": CSV})
    write(root, {"z/t/2.csv": CSV})
    assert len(rows_of("t")) == 2
    write(root, {"z/t/3.csv": b"\x00\x01\x02" * 9})
    with pytest.raises(PortalError, match=r"3\.csv"):
        rows_of("t")


def test_a_source_needs_a_folder_and_a_name_that_no_project_has(root, tmp_path):
    write(root, {"t.csv": CSV}), load(exported("acme.sales.orders"))
    command("source", "add-files", "files", root)
    write(other := tmp_path / "other", {"t.csv": CSV})
    for name, path, cause in [
        ("acme", other, "is a project"),
        ("export", other, "is taken"),
        ("My.Lake", other, "lower-case"),
        ("new", root / "t.csv", "Not a directory"),
        ("new", "", "No such file"),
        ("files", tmp_path, "another folder"),
    ]:
        with pytest.raises(PortalError, match=cause):
            command("source", "add-files", name, path)
    write(tmp_path, {"2026 Acme/t.csv": CSV})
    assert [source_for_folder(str(each)).name for each in (root, tmp_path / "2026 Acme")] == [
        "files",
        "acme-2",
    ]


def test_the_pages_add_a_folder_change_its_settings_and_show_mistakes(root, pages):
    admin = pages("admin")
    write(root, {"z/<b>/1.csv": "<i>,day\n1,01/02/2026\n", "z/bad.parquet": "x"})
    assert "cannot be read as a folder" in text_of(
        admin.post("/lakes/new", {"name": "lake", "path": "/gone"})
    )
    admin.post("/lakes/new", {"name": "lake", "path": root})
    follow(list(SyncRun.objects.all()))
    assert "Needs attention 1 Invalid data format lake.z" in text_of(admin.get("/lakes"))
    assert "day or the month first" in page_of(admin, "lake.z.b")
    files = admin.get(f"/entries/{entry('lake.z.b').pk}?tab=files").content.decode()
    assert "<b>" not in files and "<i>" not in files

    address = f"/lakes/zones/{Zone.objects.get().pk}"
    assert "cron schedule" in text_of(admin.post(f"{address}/settings", {"type": "raw", "schedule": "never"}))
    admin.post(
        f"{address}/settings",
        {"type": "raw", "date_order": "dmy", "exclude": "bad.*\r\n\r\n", "infer_types": "True"},
    )
    follow(list(SyncRun.objects.active()))
    assert (Zone.objects.get().settings, kinds()) == (
        {"date_order": "dmy", "exclude": ["bad.*"], "infer_types": True},
        [],
    )
    assert "Day first" in text_of(admin.get(f"{address}/settings")) and "Exclude bad.*" in text_of(
        admin.get(address)
    )
    assert "Line 1" in text_of(admin.post(f"/entries/{entry('lake.z.b').pk}/files", {"schema": "day"}))


def test_a_restricted_zone_shows_nowhere(run, api, pages):
    run({"classified/classified/1.csv": CSV, "classified/bad.parquet": "x", "open/t.csv": CSV})
    restrict_scope("bigquery:lake.classified", [], actor=SYSTEM)
    for name in ("lakes", "zones", "lake-assets", "lake-entities", "lake-actions", "search"):
        assert "classified" in api("admin").get(f"/api/v1/{name}").content.decode()
        assert "classified" not in api("steward").get(f"/api/v1/{name}").content.decode()
    assert "classified" not in text_of(pages("steward").get("/lakes"))
    assert pages("steward").get(Zone.objects.get(path="classified").get_absolute_url()).status_code == 404


def test_many_tables_that_move_at_once_stay_the_same_entries(run, root):
    run({f"z/old/t{number}/1.csv": CSV for number in range(12)})
    before = set(Entity.objects.values_list("entry", "found_name"))
    (root / "z/old").rename(root / "z/new")
    run()
    assert (set(Entity.objects.values_list("entry", "found_name")), run().held_deletions) == (before, 0)


def test_owners_of_zones_and_tables_go_through_export_and_apply(run, tmp_path):
    run({"z/t.csv": CSV, "z/u.csv": CSV})
    edit_owner("lake.z", team="sales"), edit_owner("lake.z.t", team="people")
    command("export", tmp_path / "metadata")
    edit_owner("lake.z", team="other"), edit_owner("lake.z.t", team="other")
    command("apply", tmp_path / "metadata")
    assert (team_of("lake.z.t"), team_of("lake.z.u")) == ("people", "sales")


@pytest.mark.parametrize(("folder", "joined"), [("z/sales/", "sales"), ("z/", "z")])
def test_one_click_joins_tables_whose_columns_agree_and_another_splits_them(run, pages, folder, joined):
    run({f"{folder}{name}.csv": f"id,name\n1,{name}\n" for name in ("north", "south")})
    edit_owner("lake.z.south", team="Sales")
    steward, south = pages("steward"), entry("lake.z.south")
    tab, address = f"{south.get_absolute_url()}?tab=files", f"{south.get_absolute_url()}/files/regroup"
    assert "Join to south" not in text_of(pages("viewer").get(tab))
    form = form_in(steward.get(tab), "Join to south")
    assert pages("viewer").post(address, form).status_code == 403
    steward.post(address, form)
    run()
    assert (tables(), team_of(f"lake.z.{joined}")) == ([f"lake.z.{joined}"], "Sales")
    assert sorted(rows_of(joined)) == [(1, "north"), (1, "south")]
    assert "can be joined" in text_of(steward.post(address, form, follow=True))

    steward.post(address, {"split": ""})
    run()
    assert (tables(), kinds()) == (["lake.z.north", "lake.z.south"], [])
    assert (rows_of("north"), rows_of("south")) == ([(1, "north")], [(1, "south")])


def test_a_join_leaves_the_other_tables_of_the_folder_alone(run, api):
    run({f"z/t/{name}.csv": CSV for name in ("north", "south", "units")} | {"z/t/rates.csv": "rate\n1\n"})
    steward, address = api("steward"), f"/api/v1/lake-entities/{entity('north').pk}/join"
    assert steward.post(address, {"entities": [entity("rates").pk]}).status_code == 409
    assert steward.post(address, {"entities": [entity("south").pk]}).status_code == 202
    run()
    assert (tables(), len(rows_of("north"))) == (["lake.z.north", "lake.z.rates", "lake.z.units"], 2)


def test_a_table_whose_file_is_gone_does_not_take_that_of_a_look_alike(run, root):
    run({"z/lookup/countries.csv": CSV, "z/lookup/currencies.csv": CSV})
    (root / "z/lookup/countries.csv").unlink()
    with pytest.raises(PortalError, match="gone"):
        rows_of("countries")


@pytest.mark.parametrize(("choice", "after"), [("keep", ["lookup"]), ("split", ["countries", "currencies"])])
def test_tables_from_before_names_counted_stay_until_somebody_decides(run, root, pages, choice, after):
    apart = {"z/mixed/orders_1.csv": "a\n1\n", "z/mixed/items.csv": "b\n1\n", "z/mixed/shops.csv": "c\n1\n"}
    run({"z/lookup/1.csv": CSV, "z/lookup/2.csv": CSV, "z/parts/1.csv": CSV, "z/parts/2.csv": CSV} | apart)
    import_module("catalog_app.migrations.0017_joined_tables").keep(apps, None)
    for number, name in ((1, "countries"), (2, "currencies")):
        (root / f"z/lookup/{number}.csv").rename(root / f"z/lookup/{name}.csv")
    run({"z/mixed/orders_2.csv": "a\n2\n"})
    assert (len(rows_of("lookup")), len(rows_of("orders_1"))) == (2, 1)
    [action] = Action.objects.filter(kind="joined_files")
    assert "countries, currencies" in action.message
    assert "Open lookup" in text_of(pages("steward").get(action.zone.get_absolute_url()))

    pages("steward").post(f"{entry('lake.z.lookup').get_absolute_url()}/files/regroup", {choice: ""})
    run()
    assert "joined_files" not in kinds()
    assert (
        sorted(Entity.objects.filter(unit="z/lookup", is_gone=False).values_list("found_name", flat=True))
        == after
    )


def test_a_commit_to_a_delta_table_is_noticed(run, root):
    write_deltalake(root / "z/orders", pa.table({"id": [1, 2]}))
    run()
    write_deltalake(
        root / "z/orders", pa.table({"id": [3], "qty": [1]}), mode="overwrite", schema_mode="overwrite"
    )
    run()
    assert (tables(), entry("lake.z.orders").column_count, rows_of("orders")) == (
        ["lake.z.orders"],
        2,
        [(3, 1)],
    )
