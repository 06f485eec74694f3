import json
import subprocess
import sys

import pytest

from lineage_app.graph.models import Process
from portal.errors import PortalError
from portal.runtime.programs import child_environment
from tests.catalog_app.lakes.helpers import write
from tests.helpers import columns, command, exported, load
from tests.lineage_app.helpers import TRIPS, edge, edges, trace_and_save


def test_it_needs_no_database(tmp_path):
    (tmp_path / "a.sql").write_bytes(f"{TRIPS}; SELECT FROM (; INSERT d.t SELECT * FROM d.a".encode("utf-16"))
    (tmp_path / "schemas.json").write_text('{"acme.d.a": ["x"], "acme.d.t": [{"name": "y"}]}')
    arguments = ["trace", "a.sql", "--project", "acme", "--schemas", "schemas.json", "--json"]
    environment = child_environment() | {"PORTAL_HOME": str(tmp_path / "home")}
    ended = subprocess.run(
        [sys.executable, "-m", "portal", *arguments], capture_output=True, cwd=tmp_path, env=environment
    )
    report = json.loads(ended.stdout)
    assert (ended.returncode, len(report["tables"]), len(report["unparsed"])) == (0, 6, 1)
    assert ["acme.d.a.x", "acme.d.t.y"] in report["columns"]
    assert not (tmp_path / "home").exists()


def test_saving_uses_the_catalogs_schemas_and_a_folder_is_all_of_its_files(db):
    load(exported("acme.d.hits_20260301", aspects=columns("id", "Page")))
    trace_and_save(
        one="CREATE TABLE d.t AS SELECT * FROM `d.hits_*`", two="CREATE VIEW d.v AS SELECT page FROM d.t"
    )
    assert edge("hits_", "d.t").columns == {"id": ["id"], "page": ["page"]}
    trace_and_save(renamed="CREATE TABLE d.t AS SELECT * FROM d.hits_20260302")
    assert (edges(), edges(retired_at__isnull=False)) == (["d.hits_* > d.t"], ["d.t > d.v"])


def test_a_statement_that_breaks_keeps_its_links(db):
    trace_and_save("INSERT d.t SELECT x FROM d.a")
    trace_and_save("INSRT SELECT x FROM")
    assert (edges(), len(Process.objects.get().notes)) == (["d.a > d.t"], 1)


def test_bad_input_names_its_cause(db, tmp_path):
    (short := tmp_path / "short.sql").write_text("INSERT d.t SELECT x FROM d.a")
    (binary := tmp_path / "binary.sql").write_bytes(b"abc\x00defghijk")
    for arguments, said in [
        ([short, "--save"], "d.a is not a whole table id"),
        ([binary], "not UTF-8 text"),
        ([tmp_path / "none.sql"], "does not exist"),
        ([short, "--schemas", short], "short.sql is not JSON"),
    ]:
        with pytest.raises(PortalError, match=said):
            command("trace", *arguments)


def test_exported_columns_flow_into_their_files(db):
    trace_and_save("EXPORT DATA OPTIONS (uri = 'gs://b/out/*.csv') AS SELECT email FROM d.a")
    assert (edges(), edge("d.a", "out").columns) == (["d.a > gcs:b.out"], {"email": ["email"]})


def test_dropping_a_scratch_copy_does_not_drop_the_table(db):
    trace_and_save("INSERT d.t SELECT id FROM d.a")
    trace_and_save("DROP TABLE d.t__dbt_tmp; DROP TABLE `d.t$20260301`", name="tidy.sql")
    assert edges() == ["d.a > d.t"]


def test_odd_names_are_saved(db, tmp_path):
    (tmp_path / "a.sql").write_text("CREATE TABLE d.t AS SELECT `a\\x00` FROM d.a")
    command("trace", tmp_path, "--project", "acme", "--save", "--name", "caf\udce9")
    assert (len(edge("d.a", "d.t").columns), Process.objects.get().namespace) == (1, "caf?")


def test_two_folders_of_one_name_are_both_traced(db, tmp_path):
    for name in "ab":
        (tmp_path / name / "sql").mkdir(parents=True)
        (tmp_path / name / "sql/load.sql").write_text(f"INSERT d.t SELECT id FROM d.{name}")
    assert len(json.loads(command("trace", *tmp_path.glob("*/sql"), "--json"))["tables"]) == 2


def test_another_projects_folder_of_the_same_name_retires_nothing(db, tmp_path):
    def save(*folders, more=()):
        return command("trace", *folders, "--project", "acme", "--save", *more)

    for name in "ab":
        write(
            tmp_path / name,
            {f"sql/{name}.sql": f"INSERT d.{name} SELECT id FROM d.raw", "sql/x.sql": "SELECT 1"},
        )
    save(tmp_path / "a/sql")
    with pytest.raises(PortalError, match="another folder called sql"):
        save(tmp_path / "b/sql")
    with pytest.raises(PortalError, match=r"Two files would be saved as sql/x\.sql"):
        save(tmp_path / "a/sql", tmp_path / "b/sql")
    save(tmp_path / "b/sql", more=["--name", "other"])
    assert edges() == ["d.raw > d.a", "d.raw > d.b"]
