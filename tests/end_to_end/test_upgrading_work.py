"""Edits, jobs and a sync that a release left waiting all finish after the upgrade."""

import pyarrow as pa
import pytest

from tests.end_to_end.released import released_portal, run_inside
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn, templates
from tests.google_stand_in.estate import type_resource
from tests.helpers import OWNERSHIP

LATE_TABLES = 250
SYNC = """
    from tests.helpers import sync
    assert sync().state == "succeeded"
"""
LEAVE_WORK = """
    from portal.sources.models import Source
    from portal.sources.runs import start_run
    from portal.work import jobs
    from quality_app.scans import runs
    from tests.catalog_app.glossary.helpers import change
    from tests.helpers import command, deliver, edit_owner, exported, load
    from tests.quality_app.helpers import in_range, not_null, one_of
    from tests.quality_app.saved import add_lake, apply, saved, scan_file

    edit_owner("acme.d.disputed", team="Ours", retention="1 year")
    deliver()
    load(exported("local.d.kept"))
    edit_owner("local.d.kept", team="First")
    edit_owner("local.d.kept", retention="By mistake")

    (folder := settings.PORTAL_HOME.parent / "lake").mkdir()
    (folder / "shop").mkdir()
    (folder / "shop/towns.csv").write_bytes("id,town\\n1,Köln\\n".encode("cp1252"))
    add_lake(folder, orders={"qty": [1]})
    apply(scan_file(one_of("town", "Köln"), name="towns", table="lake.shop.towns"))
    apply(scan_file(in_range("qty", "0")))

    command("source", "set", "acme", "--no-write-back")
    apply(scan_file(not_null("id"), name="in-dataplex", table="acme.d.edited"))
    (file := folder.parent / "type.yaml").write_text(
        "{kind: aspect-type, key: acme.global.terms, template: {recordFields: [{name: days, type: int}]}}"
    )
    command("apply", file)
    command("source", "set", "acme", "--write-back")
    edit_owner("acme.d.edited", team="Edited")
    change("Refund", definition="Edited")

    run, _ = start_run(Source.objects.get(name="acme"), started_by="test", full=True)
    while not run.counts.get("created"):
        assert jobs.work_on_one(jobs.due_jobs().filter(run=run), seconds=0)
        run.refresh_from_db()
    assert run.counts["created"] < LATE_TABLES
    runs.start_run(saved())
    runs.start_run(saved("towns"))
""".replace("LATE_TABLES", str(LATE_TABLES))


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    with StandIn() as google:
        estate = google.estate
        estate.add_project("acme", "1234")
        estate.add_aspect_type(OWNERSHIP, templates.OWNERSHIP)
        names = {
            name: estate.add_table(f"acme.d.{name}", columns=["id"], aspects={OWNERSHIP: {"team": "Old"}})
            for name in ("edited", "disputed")
        }
        estate.add_sharded_table("acme.ga.events_", {"20260101": pa.table({"id": [1]})})
        names["term"] = estate.add_term(estate.add_glossary("business"), "Refund", "Old")
        released = released_portal(folder / "released", folder / "home", PORTAL_GOOGLE_ENDPOINT=google.url)
        run_inside(released, SYNC)
        estate.set_aspect(names["disputed"], OWNERSHIP, {"team": "Theirs"})
        for number in range(LATE_TABLES):
            estate.add_table(f"acme.late.t{number}")
        run_inside(released, LEAVE_WORK)
        assert estate.aspect_data(names["edited"], OWNERSHIP) == {"team": "Old"}
        with Portal(folder / "home", PORTAL_GOOGLE_ENDPOINT=google.url).start() as portal:
            yield portal.api(), estate, names


def test_waiting_writes_of_every_kind_arrive(upgraded):
    api, estate, names = upgraded
    eventually(lambda: api("GET", "writes").json()["count"] == 0)
    eventually(lambda: estate.aspect_data(names["edited"], OWNERSHIP) == {"team": "Edited"})
    assert estate.glossaries[names["term"]]["description"] == "Edited"
    assert type_resource("acme.global.terms") in estate.resources
    assert "projects/acme/locations/eu/dataScans/in-dataplex" in estate.lakes


def test_the_sync_and_the_scan_finish(upgraded):
    api = upgraded[0]
    eventually(lambda: api("GET", "search?q=late type=table").json()["count"] == LATE_TABLES)
    eventually(lambda: api("GET", "scans?name=orders-dq").json()["results"][0]["standing"] == "passed")


def test_a_conflict_is_settled(upgraded):
    api, estate, names = upgraded
    [edit] = api("GET", "edits?state=conflict").json()["results"]
    api("POST", f"edits/{edit['id']}/settle", choice="theirs").raise_for_status()
    wanted = {"team": "Theirs", "retention": "1 year"}
    eventually(lambda: estate.aspect_data(names["disputed"], OWNERSHIP) == wanted)


def test_discarding_a_kept_edit_leaves_the_one_before_it(upgraded):
    api = upgraded[0]
    [edit] = api("GET", "edits?state=kept").json()["results"]
    api("POST", f"edits/{edit['id']}/settle", choice="discard").raise_for_status()
    [entry] = api("GET", "search?q=local.d.kept").json()["results"]
    owner = api("GET", f"entries/{entry['id']}/owner").json()
    assert (owner["team"], owner["retention"]) == ("First", None)


def test_a_sharded_table_is_found_by_any_shards_name(upgraded):
    api = upgraded[0]
    assert api("GET", "owner?table=acme.ga.events_20260101").status_code == 200
    assert [each["table_id"] for each in api("GET", "search?q=events").json()["results"]] == [
        "acme.ga.events_*"
    ]


def test_a_table_keeps_the_encoding_that_it_was_read_with(upgraded):
    api = upgraded[0]
    eventually(lambda: api("GET", "scans?name=towns").json()["results"][0]["standing"] == "passed", 30)
