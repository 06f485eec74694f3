"""A restricted folder is not published by adding it again, or by renaming it."""

import shutil

import pytest

from catalog_app.lakes.models import Zone
from portal.errors import PortalError
from portal.sources.models import Source
from portal.sources.services import source_for_folder
from tests.catalog_app.lakes.helpers import write
from tests.helpers import command, edit_owner, entry, text_of
from tests.quality_app.saved import outcome_of

CSV = "id,name\n1,a\n"


@pytest.fixture
def root(db, tmp_path, person):
    root = write(tmp_path / "lake", {"payroll/salaries/part.csv": CSV, "shop/orders/part.csv": CSV})
    command("source", "add-files", "lake", root)
    command("sync", "lake")
    command("scope", "restrict", "bigquery:lake.payroll", "--group", "hr")
    person("viewer", name="insider")
    command("user", "set", "insider", "--group", "hr")
    return root


@pytest.fixture
def seen_by(api):
    def tables(name, word="salaries"):
        found = api("viewer", name=name).get("/api/v1/search", {"q": word}).json()["results"]
        return sorted(each["table_id"] for each in found)

    return tables


@pytest.mark.parametrize("path", ["lake", "lake/payroll", ".", "link"])
def test_a_folder_that_overlaps_another_is_refused(root, path):
    (root.parent / "link").symlink_to(root / "payroll")
    with pytest.raises(PortalError, match="which is the source lake"):
        command("source", "add-files", "again", root.parent / path)
    if path != "lake":
        with pytest.raises(PortalError, match="which is the source lake"):
            source_for_folder(str(root.parent / path))
    assert Source.objects.count() == 1


def test_doctor_finds_folders_that_overlapped_before(root, tmp_path):
    command("source", "add-files", "other", write(tmp_path / "other", {"a.csv": CSV}))
    Source.objects.filter(name="other").update(path=root)
    assert "Its folder overlaps that of lake" in outcome_of("doctor")[1]


def test_another_case_of_the_name_is_the_same_zone(root, seen_by):
    table = entry("lake.payroll.salaries")
    edit_owner(table.table_id, team="People")
    (root / "payroll").rename(root / "Payroll")
    command("sync", "lake")
    assert (seen_by("outsider"), seen_by("insider")) == ([], [table.table_id])
    table.refresh_from_db()
    assert (table.resource, table.team.name, Zone.objects.count()) == ("Payroll/salaries", "People", 2)


@pytest.mark.parametrize("name", ["wages", "shop"])
def test_a_restriction_follows_its_files_to_another_name(root, seen_by, name):
    shutil.rmtree(root / name, ignore_errors=True)
    (root / "payroll").rename(root / name)
    command("sync", "lake")
    assert (seen_by("outsider"), f"lake.{name}.salaries" in seen_by("insider")) == ([], True)


def test_a_new_zone_is_held_until_an_admin_opens_it(root, seen_by, pages):
    admin = pages("admin")
    shutil.copytree(root / "payroll", root / "backup")
    assert "A new zone is held" in outcome_of("sync", "lake")[1]
    assert (seen_by("outsider"), seen_by("insider")) == ([], ["lake.payroll.salaries"])
    assert "backup" not in text_of(pages("steward").get("/sources/lake"))
    assert "Only admins see bigquery:lake.backup" in text_of(admin.get("/inbox"))

    admin.post("/setup/access", {"open": Zone.objects.get(path="backup").scope_id})
    command("sync", "lake")
    assert seen_by("outsider") == ["lake.backup.salaries"]


def test_a_source_without_restrictions_holds_nothing(root, seen_by):
    command("scope", "open", "bigquery:lake.payroll")
    write(root, {"new/things/part.csv": CSV})
    command("sync", "lake")
    assert seen_by("outsider", "things") == ["lake.new.things"]


def test_a_renamed_source_folder_that_is_added_afresh_is_held(root, seen_by):
    moved = source_for_folder(str(root.rename(root.with_name("Lake"))))
    command("sync", moved.name)
    assert (entry(f"{moved.name}.payroll.salaries").pk > 0, seen_by("outsider")) == (True, [])
