"""A long change of owners derives only the owners in its turns, and has the entries indexed beside it."""

import pytest

from catalog_app.bulk import jobs
from catalog_app.bulk.drafts import draft_from_file
from catalog_app.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.index import backlog
from catalog_app.index.models import SearchDocument
from portal.accounts.viewer import SYSTEM
from portal.work.models import Job
from tests.helpers import OWNERSHIP, command, edit_owner, run_jobs, sync, team_of

TABLES = [f"acme.sales.{name}" for name in ("orders", "refunds", "hits_20260101", "hits_20260102", "visits")]
CHANGED = ["acme.uk", *TABLES[:2], *TABLES[3:]]
ROWS = "table,team\n" + "".join(f"{name},Zebra\n" for name in CHANGED)


@pytest.fixture(autouse=True)
def catalog(estate, monkeypatch):
    for name in [*TABLES, "acme.uk.invoices"]:
        estate.add_table(name, columns=["email"])
    sync()
    edit_owner("acme.sales.orders", team="Walrus", on_call="pager")
    monkeypatch.setattr(jobs, "ROWS_PER_BATCH", 1)
    monkeypatch.setattr("catalog_app.as_code.entries._BATCH", 1)
    monkeypatch.setattr("portal.as_code.kinds.MOST_IN_ONE_TRANSACTION", 1)


def stored():
    documents = SearchDocument.objects.order_by("pk").values()
    return list(Entry.objects.order_by("pk").values()), list(documents)


def found(api, text):
    return {each["name"] for each in api("viewer").get("/api/v1/search", {"q": text}).json()["results"]}


def from_a_sheet(folder):
    (folder / "owners.csv").write_text(ROWS)
    command("assign_owners", folder / "owners.csv")


def from_documents(folder):
    documents = (
        f"kind: entries\nentries:\n  {name}: {{aspects: {{{OWNERSHIP}: {{team: Zebra}}}}}}\n"
        for name in CHANGED
    )
    (folder / "owners.yaml").write_text("---\n".join(documents))
    command("apply", folder / "owners.yaml")


@pytest.mark.parametrize("write", [from_a_sheet, from_documents])
def test_a_command_leaves_what_a_whole_refresh_would(write, tmp_path, api):
    assert found(api, "walrus")
    write(tmp_path)
    assert not Job.objects.filter(kind__in=[backlog.JOB, jobs.JOB]).exists()
    assert {team_of(name) for name in [*TABLES, "acme.uk.invoices"]} == {"Zebra"}
    assert found(api, "zebra") and not found(api, "walrus")
    left = stored()
    refresh_entries(Entry.objects.values_list("pk", flat=True))
    assert stored() == left


def test_a_worker_finishes_what_a_stopped_command_began(api):
    change = jobs.finish(draft_from_file(ROWS.encode(), "owners.csv", actor=SYSTEM))
    jobs.apply_change(change, actor=SYSTEM)
    Job.objects.update(due_at=change.created_at)
    run_jobs()
    change.refresh_from_db()
    assert (change.state, team_of("acme.sales.visits")) == ("applied", "Zebra")
    assert not found(api, "walrus")


def test_a_run_that_was_cut_off_can_be_undone_without_a_worker():
    change = jobs.finish(draft_from_file(ROWS.encode(), "owners.csv", actor=SYSTEM))
    jobs.apply_change(change, actor=SYSTEM)
    assert f"{change.pk} had not ended" in command("assign_owners", "--undo", change.pk)
    assert [team_of(name) for name in TABLES[:2]] == ["Walrus", None]
    assert not Job.objects.filter(kind=jobs.JOB).exists()
