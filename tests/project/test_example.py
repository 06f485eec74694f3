import io
import runpy

from catalog_app.entries.models import Entry
from catalog_app.terms.models import Proposal
from portal.accounts.models import User
from portal.management.commands import demo
from tests.catalog_app.glossary.helpers import names, targets
from tests.catalog_app.lakes.helpers import discovered, kinds_in
from tests.helpers import ROOT, command
from tests.quality_app.saved import outcome_of, saved

EXAMPLE = ROOT / "examples/retail"


def test_the_export_is_what_the_generator_writes():
    written = runpy.run_path(str(EXAMPLE / "generate.py"))["export_text"]()
    assert written == (EXAMPLE / "export/entries.jsonl").read_text()


def test_the_retailer_has_layers_teams_and_a_few_unowned_tables(db):
    command("import_entries", EXAMPLE / "export")
    tables = Entry.objects.tables()
    assert tables.count() >= 60
    assert {"raw", "staging", "mart"} <= set(tables.values_list("labels__layer", flat=True))
    assert tables.exclude(team=None).values("team").distinct().count() >= 5
    assert 2 <= tables.filter(team=None).count() <= 8
    assert set(tables.values_list("owner_rule", flat=True)) == {"aspect", "contacts", "labels", ""}


def test_the_lake_has_every_format_partitions_a_fileset_and_one_action(tmp_path):
    runpy.run_path(str(EXAMPLE / "lake.py"))["main"](tmp_path)
    raw, curated = (
        discovered(tmp_path / "landing"),
        discovered(tmp_path / "curated", "--zone-type", "curated"),
    )
    tables = raw["tables"] + curated["tables"]
    assert {each["format"] for each in tables} == {"csv", "json", "parquet", "avro", "orc"}
    assert [each["name"] for each in tables if each["partitions"]] == ["clicks", "till_sales"]
    assert (len(raw["filesets"]), kinds_in(raw), kinds_in(curated)) == (1, ["incompatible_schema"], [])


def test_the_demo_has_a_glossary_and_a_morning_that_shuts_the_gate(db):
    demo.Command(stdout=io.StringIO()).prepare()

    assert (len(names()), Proposal.objects.open().count()) == (25, 1)
    assert sum(bool(targets(name)) for name in names()) >= 20
    assert command("apply", EXAMPLE / "metadata") == command("apply", EXAMPLE / "scans") == "No changes.\n"
    assert [run.status for run in saved().runs.all()] == ["failed"] + ["passed"] * 29
    code, said = outcome_of("gate", "orders-dq")
    assert (code, "312 of 2,400,000 rows fail" in said) == (1, True)


def test_a_demo_that_starts_again_repeats_no_step(db, tmp_path, monkeypatch):
    def prepare():
        demo.Command(stdout=io.StringIO()).prepare()

    (tmp_path / "commands.txt").write_text("# A comment\nuser set kim --role steward\n")
    monkeypatch.setattr(demo, "EXAMPLE", tmp_path)
    prepare()
    command("user", "set", "kim", "--role", "admin")
    prepare()
    assert User.objects.get(username="kim").role == "admin"
