import pytest

from portal.errors import PortalError
from portal.sources.follow import follow
from portal.sources.models import Source
from portal.sources.services import portal_source
from portal.work import jobs
from portal.work.models import Job
from portal.work.runs import SyncRun
from tests.helpers import command, exported, load, sync, text_of

pytestmark = pytest.mark.django_db


def test_the_page_adds_many_projects_as_people_paste_them_and_starts_their_syncs(pages):
    pages("admin").post(
        "/setup/sources", {"projects": 'one-1, "two-2"\r\nprojects/one-1;  example.com:three\n'}
    )
    assert sorted(SyncRun.objects.values_list("source__name", flat=True)) == [
        "example.com:three",
        "one-1",
        "two-2",
    ]
    assert "Queued" in text_of(pages("viewer").get("/sources/example.com:three"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["acme", "My_Project"], "'My_Project' is not a project id"),
        (["123456"], "is a project number"),
        (["acme", "--location", "e/u"], "'e/u' is not a location"),
        (["acme", "export"], "is taken by a Dataplex export"),
    ],
)
def test_one_bad_name_adds_nothing(arguments, cause):
    load(exported("acme.sales"))
    with pytest.raises(PortalError, match=cause):
        command("source", "add-google", *arguments)
    assert Source.objects.count() == 1


def test_adding_a_project_again_keeps_its_settings():
    command("source", "add-google", "acme", "--write-back", "--location", "eu")
    command("source", "add-google", "acme")
    assert list(Source.objects.values_list("write_back", "locations")) == [(True, ["eu"])]


def test_the_page_shows_progress_while_a_run_is_under_way(estate, pages):
    for number in range(149):
        estate.add_table(f"acme.sales.t{number}")
    command("source", "add-google", "acme")
    steward = pages("steward")
    for _ in range(2):
        steward.post("/sources/acme/sync")
    run = SyncRun.objects.get()
    while not SyncRun.objects.get().counts.get("created"):
        jobs.work_on_one(jobs.due_jobs())

    assert "Read 100 of the 150 entries found so far · 100 created" in text_of(steward.get("/sources"))
    follow([run])
    assert "Succeeded 150 created" in text_of(steward.get("/sources/acme"))


def test_a_stopped_run_does_no_more_work(estate, api):
    admin = api("admin")
    admin.post("/api/v1/sources", {"projects": ["acme"]})
    run = admin.post("/api/v1/sources/acme/sync").json()

    assert admin.post(f"/api/v1/sync-runs/{run['id']}/cancel").json()["state"] == "cancelled"

    assert not Job.objects.exists()
    assert sync().state == "succeeded"


def test_only_a_source_without_entries_can_be_removed(estate, api):
    estate.add_table("acme.sales.orders")
    sync()
    sync("mistyped")
    assert [api("admin").delete(f"/api/v1/sources/{name}").status_code for name in ("acme", "mistyped")] == [
        409,
        204,
    ]
    assert Source.objects.get().name == "acme"


def test_bad_settings_are_shown_beside_their_field(pages):
    command("source", "add-google", "acme")
    response = pages("admin").post("/sources/acme/settings", {"sync_minutes": -1, "full_sync_hours": 1})
    assert "Minutes between syncs Give a number from 0 to 10,080" in text_of(response)


def test_googles_own_words_are_kept_from_people_who_cannot_see_every_entry(google, estate, pages, api):
    name = estate.add_table("acme.secret.salaries")
    sync()
    command("scope", "restrict", "bigquery:acme.secret")
    estate.find(name)["updateTime"] = estate.now()
    google.inject("GetEntry", status=403)
    sync()

    for role, shown in (("steward", False), ("admin", True)):
        assert ("salaries" in text_of(pages(role).get("/sources/acme"))) is shown
        assert (b"salaries" in api(role).get("/api/v1/sync-runs").content) is shown


def test_a_sync_of_what_exists_only_in_the_portal_is_explained(pages):
    page = pages("steward").post(f"/sources/{portal_source().name}/sync", follow=True)
    assert "there is nothing to sync" in text_of(page)
