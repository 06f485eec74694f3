import json

import pytest

from catalog_app.bulk import jobs
from portal.audit.models import AuditRecord
from portal.errors import PortalError
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    OWNERSHIP,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    join,
    run_jobs,
    sync,
    team_of,
    text_of,
    upload,
)

TERMS = "acme.global.terms"


@pytest.fixture
def tables(estate):
    estate.add_aspect_type(
        TERMS, record(field("days", "int", required=True), field("tags", "array", items=field("tag")))
    )
    names = [
        estate.add_table(f"acme.sales.{name}", columns=["Email"])
        for name in ("orders", "refunds", "invoices")
    ]
    names.append(
        estate.add_table("acme.uk.invoices", aspects={OWNERSHIP: {"team": "billing", "on_call": "pager"}})
    )
    sync()
    return lambda: [estate.aspect_data(name, OWNERSHIP) for name in names]


@pytest.mark.parametrize("rows_per_batch", [400, 1])
def test_a_search_is_previewed_applied_written_and_undone(tables, pages, monkeypatch, rows_per_batch):
    monkeypatch.setattr(jobs, "ROWS_PER_BATCH", rows_per_batch)
    steward, before = pages("steward"), tables()
    page = steward.post("/search/assign?q=type=table", {"team": "biling"}).url
    run_jobs()
    assert "biling is a new team. Did you mean billing?" in text_of(steward.get(page))
    assert "billing → biling on_call pager → cleared" in text_of(steward.get(page))
    assert team_of("acme.sales.orders") is None

    steward.post(page, {"choice": "apply"})
    run_jobs()
    deliver()
    assert tables() == [{"team": "biling"}] * 4
    assert AuditRecord.objects.filter(action="aspect.edited").values("batch").distinct().count() == 1

    edit_owner("acme.sales.refunds", team="payments")
    steward.post(page, {"choice": "undo"})
    run_jobs()
    deliver(2)
    assert tables() == [before[0], {"team": "payments"}, *before[2:]]
    assert "Since then, team was changed to 'payments'" in text_of(steward.get(f"{page}?tab=not_undone"))


def test_what_changed_since_the_preview_is_skipped(tables, api):
    steward = api("steward")
    change = steward.post(
        "/api/v1/bulk-changes", {"search": {"q": "is:unowned", "kind": "table"}, "team": "core"}
    ).json()
    edit_owner("acme.sales.orders", team="first")
    path = f"/api/v1/bulk-changes/{change['id']}/apply"
    assert api("admin").post(path).status_code == 404
    assert steward.post(path).json()["counts"] == {"applied": 2, "skipped": 1}
    assert (steward.post(path).status_code, team_of("acme.sales.orders")) == (409, "first")


def test_each_problem_of_a_file_has_its_row_column_and_cause(tables, api):
    _, rows = upload(
        api("steward"),
        "Table,Owner,terms.days,column\ninvoices,core,,\nnowhere,core,,\nrefunds,a,,\nsales.refunds,b,,\n"
        "orders,,soon,\n,core,,\norders,,7,phone\nuk.invoices,Billing,,\n",
    )
    assert [row["message"] for row in rows] == [
        "Row 2, column A (Table): Several entries are called invoices: acme.sales.invoices, "
        "acme.uk.invoices. Give the full name.",
        "Row 3, column A (Table): The catalog has nothing called nowhere.",
        "Row 4, column A (Table): Row 5 gives other values for acme.sales.refunds. Keep one.",
        "Row 5, column A (Table): Row 4 gives other values for acme.sales.refunds. Keep one.",
        "Row 6, column C (terms.days): 'soon' is not a whole number.",
        "Row 7, column A (Table): It names no table.",
        "Row 8, column D (column): acme.sales.orders has no column phone.",
        "",
    ]
    assert rows[-1]["state"] == "unchanged"


def test_an_export_read_back_changes_nothing(tables, api):
    edit_owner("acme.sales", team="=core", on_call="+44 20")
    change, _ = upload(api("steward"), api("steward").get("/api/v1/search/export").getvalue().decode())
    assert change["counts"] == {"unchanged": 6}


def test_a_member_changes_only_the_teams_own(tables, api):
    member = api("viewer")
    join("billing", "viewer")
    _, rows = upload(member, "table,retention\nuk.invoices,1 year\norders,1 year\n")
    assert [row["state"] for row in rows] == ["ready", "problem"]


def test_the_command_applies_a_file_whole_or_not_at_all_and_undoes_it(tables, tmp_path):
    file = tmp_path / "owners.csv"
    good = "dataset,table,team,column,Terms.Days,terms.tags\n"
    good += 'sales,orders,core,,30,"a, b"\nsales,orders,,email,7,\n'
    file.write_text(good + "sales,nothing,core,,,\n")
    with pytest.raises(PortalError, match="Nothing was changed"):
        command("assign_owners", file)
    file.write_text(good)
    assert "team: not set -> core" in command("assign_owners", file, "--dry-run")
    assert team_of("acme.sales.orders") is None

    applied = json.loads(command("assign_owners", file, "--json").partition("\n")[2])
    said = aspect_data("acme.sales.orders")
    assert (said[TERMS], said[f"{TERMS}@Schema.Email"]) == ({"days": 30, "tags": ["a", "b"]}, {"days": 7})
    command("assign_owners", "--undo", applied["id"])
    assert (team_of("acme.sales.orders"), TERMS in aspect_data("acme.sales.orders")) == (None, False)


def test_an_owner_that_a_label_decides_is_not_promised(estate, api):
    estate.add_table("acme.sales.orders", labels={"owner": "billing"})
    sync()
    api("admin").patch("/api/v1/ownership-policy", {"order": ["labels", "aspect"]})
    assert "comes from its labels" in upload(api("admin"), "table,team\norders,core")[1][0]["message"]
    assert not entry("acme.sales.orders").edits.exists()


@pytest.mark.parametrize("rows_per_batch", [400, 1])
def test_a_table_that_a_file_keeps_does_not_follow_its_dataset(tables, tmp_path, monkeypatch, rows_per_batch):
    monkeypatch.setattr(jobs, "ROWS_PER_BATCH", rows_per_batch)
    edit_owner("acme.sales", team="billing", on_call="pager")
    (tmp_path / "o.csv").write_text("table,team\nacme.sales,finance\norders,billing\nsales.invoices,core\n")
    command("assign_owners", tmp_path / "o.csv")
    assert [team_of(f"acme.sales.{name}") for name in ("orders", "refunds", "invoices")] == [
        "billing",
        "finance",
        "core",
    ]
    assert entry("acme.sales.orders").on_call == "pager"


def test_an_old_preview_takes_nothing_that_has_gone_to_another_team(tables, api):
    edit_owner("acme.sales", team="billing")
    member = api("viewer")
    join("billing", "viewer")
    change, _ = upload(member, "table,team\norders,friends\n")
    edit_owner("acme.sales", team="finance")
    assert member.post(f"/api/v1/bulk-changes/{change['id']}/apply").json()["counts"] == {"skipped": 1}


def test_a_former_member_cannot_undo(tables, api):
    member = api("viewer")
    join("billing", "viewer")
    text = "table,team\nuk.invoices,finance"
    path = f"/api/v1/bulk-changes/{upload(member, text)[0]['id']}"
    member.post(f"{path}/apply")
    join("billing")
    join("other", "viewer")
    assert member.post(f"{path}/undo").json()["counts"] == {"not_undone": 1}


def test_a_files_project_and_dataset_are_heeded(tables, api):
    text = "project,dataset,table,team\nacme,,uk.invoices,a\n"
    text += "dev,,sales.refunds,a\ndev,,orders,a\n,sales,invoices,a\n"
    assert [row["state"] for row in upload(api("steward"), text)[1]] == [
        "ready",
        "problem",
        "problem",
        "ready",
    ]
    nul = {"entries": [entry("acme.sales").pk], "aspects": {"overview": {"content": "a\x00"}}}
    assert api("steward").post("/api/v1/bulk-changes", nul).status_code == 400


def test_rows_about_one_entry_count_as_one_entry(tables, api, pages):
    change, rows = upload(api("steward"), "table,column,terms.days\norders,,7\norders,Email,30\n")
    assert [row["state"] for row in rows] == ["ready", "ready"]
    assert "Apply to 1 entry" in text_of(pages("steward").get(f"/bulk/{change['id']}"))
