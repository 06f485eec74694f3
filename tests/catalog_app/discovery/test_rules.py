"""Which files form a table, a fileset or an action. No database."""

import bz2
import gzip
import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest

from portal.errors import PortalError
from tests.catalog_app.lakes.helpers import ROWS, discovered, kinds_in, rows_in, tables_in, write
from tests.helpers import ROOT

COLUMNS = "id INT64, name STRING"
CSV, LINES = "id,name\n1,a\n2,b\n", '{"id": 1, "name": "a"}\n{"id": 2, "name": "b"}\n'
FORMATS = {"t.parquet": ROWS, "t.avro": ROWS, "t.orc": ROWS, "t.csv": CSV, "t.json": LINES, "t.ndjson": LINES}
FORMATS |= {
    f"t.{kind}.{ending}": compress(text.encode())
    for kind, text in (("csv", CSV), ("jsonl", LINES))
    for ending, compress in (("gz", gzip.compress), ("bz2", bz2.compress))
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_table_and_rows(tmp_path, name):
    found = discovered(write(tmp_path, {f"people/{name}": FORMATS[name]}))
    assert (tables_in(found), found["actions"]) == ({"people": COLUMNS}, [])
    assert rows_in(tmp_path) == [(1, "a"), (2, "b")]


def test_loose_files_in_the_root_are_a_table_each(tmp_path):
    files = {"Orders 2026.csv": CSV, "staff.csv": CSV, "stock.parquet": {"sku": ["a"]}, "stock.json": LINES}
    found = discovered(write(tmp_path, files))
    assert (len(found["tables"]), found["actions"]) == (4, [])
    assert {"orders_2026", "staff", "stock"} < tables_in(found).keys()


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"data_2023.csv": CSV, "data_2024.csv": "x\n1\n"}, 2),
        ({"2024-01.csv": CSV, "2024-02.csv": "x\n1\n"}, 2),
        ({"2024-01.csv": CSV, "2024-02.csv": CSV}, 1),
        ({f"{'a1' * 16}-0.parquet": ROWS, f"{'b2' * 16}-0.parquet": ROWS}, 1),
    ],
)
def test_files_in_the_root_that_are_named_by_a_writer_or_a_month_are_one_table_if_alike(
    tmp_path, files, count
):
    found = discovered(write(tmp_path, files))
    assert (len(found["tables"]), found["actions"]) == (count, [])


def test_the_ddl_leaves_the_files_of_other_tables_out(tmp_path):
    write(
        tmp_path,
        dict.fromkeys(["t/y=1/a.parquet", "t/old/a.parquet", "u/a.parquet", "u/_tmp/a.parquet"], ROWS),
    )
    ddl = {each["name"]: each["bigquery"]["ddl"] for each in discovered(tmp_path)["tables"]}
    assert "['gs://BUCKET/t/y=*.parquet']" in ddl["t"] and "['gs://BUCKET/u/a.parquet']" in ddl["u"]


def test_a_table_is_rooted_above_its_partition_folders(tmp_path):
    folders = ["year=2025/month=12/day=2025-12-01", "year=2026/month=01/day=__HIVE_DEFAULT_PARTITION__"]
    [table] = discovered(write(tmp_path, {f"shop/orders/{each}/part-0.parquet": ROWS for each in folders}))[
        "tables"
    ]
    assert [table[key] for key in ("name", "path", "partitions", "files")] == [
        "orders",
        "shop/orders",
        ["year", "month", "day"],
        2,
    ]
    assert set(rows_in(tmp_path)) > {(1, "a", 2025, 12, date(2025, 12, 1)), (2, "b", 2026, 1, None)}


def test_other_files_form_a_fileset_for_each_folder_and_media_type(tmp_path):
    names = ["scans/a.png", "scans/b.png", "scans/c.pdf", "scans/old/d.png"]
    found = discovered(write(tmp_path, dict.fromkeys(names, "x")))
    assert [(each["path"], each["format"], each["files"]) for each in found["filesets"]] == [
        ("scans", "application/pdf", 1),
        ("scans", "image/png", 2),
        ("scans/old", "image/png", 1),
    ]
    assert (found["tables"], found["actions"]) == ([], [])


LEFTOVERS = """.hidden/a.csv base_1/a.csv delta_0001/a.csv delete_delta_2/a.csv bucket_3/a.csv README.csv
    readme.txt _committed _committed_123 _started_123 _SUCCESS _success _metadata _COMMON_METADATA
    .part-0.parquet.crc"""


def test_writers_leftovers_are_not_data(tmp_path):
    found = discovered(
        write(tmp_path, {"t/part-0.parquet": ROWS} | {f"t/{name}": "x\n1\n" for name in LEFTOVERS.split()})
    )
    assert ([each["files"] for each in found["tables"]], found["filesets"], found["actions"]) == ([1], [], [])


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        ("--include **/foo/*", ["a/foo", "foo"]),
        ("--exclude **/foo/*", ["bar"]),
        ("--include **/foo/* --exclude a/**", ["foo"]),
        ("--include *.csv --exclude *.csv", []),
        ("--include {bar,foo}/?.csv", ["bar", "foo"]),
    ],
)
def test_globs_choose_files_and_exclusion_wins(tmp_path, options, paths):
    write(tmp_path, dict.fromkeys(["foo/1.csv", "a/foo/1.csv", "bar/1.csv"], CSV))
    assert [each["path"] for each in discovered(tmp_path, *options.split())["tables"]] == paths


def required(**columns):
    return pa.table(columns, pa.schema([pa.field(name, pa.int64(), name == "id") for name in columns]))


@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [
        ({"id": [1], "a": [1]}, {"id": [1], "b": ["x"]}, "id INT64, a INT64, b STRING"),
        ({"id": [1]}, {"id": [1.5]}, "id FLOAT64"),
        ({"s": [{"a": 1}]}, {"s": [{"a": 0.5, "b": True}]}, "s STRUCT<a FLOAT64, b BOOL>"),
        (required(id=[1], key=[1]), required(key=[1]), "id INT64, key INT64"),
        ({"id": [1]}, {"id": ["1"]}, None),
        ({"id": [1]}, {"id": [[1]]}, None),
        ({"a": [1]}, {"b": [1]}, None),
        (required(id=[1], key=[1]), {"id": [1]}, None),
    ],
)
def test_schemas_merge_only_if_they_overlap_keep_what_is_required_and_widen(tmp_path, one, other, merged):
    found = discovered(write(tmp_path, {"t/1.parquet": one, "t/2.parquet": other}))
    if merged:
        assert (tables_in(found), found["actions"], len(rows_in(tmp_path))) == ({"t": merged}, [], 2)
    else:
        assert (len(found["tables"]), kinds_in(found)) == (2, ["incompatible_schema"])


def test_text_files_widen_like_the_others(tmp_path):
    write(
        tmp_path,
        {
            "t/1.csv": "id,n\n1,2\n",
            "t/2.csv": "n,id,more\n2.5,2,x\n",
            "u/1.csv": "id\n1\n",
            "u/2.csv": "id\nx\n",
        },
    )
    found = discovered(tmp_path)
    assert (tables_in(found)["t"], kinds_in(found)) == (
        "id INT64, n FLOAT64, more STRING",
        ["incompatible_schema"],
    )
    assert sorted(rows_in(tmp_path, include=["t"])) == [(1, 2.0, None), (2, 2.5, "x")]


@pytest.mark.parametrize(
    ("zone", "files", "kind"),
    [
        ("raw", {"t/1.parquet": ROWS, "t/2.csv": CSV}, "invalid_data_format"),
        (
            "raw",
            {"t/year=1/month=1/1.parquet": ROWS, "t/year=1/region=eu/1.parquet": ROWS},
            "invalid_partition",
        ),
        ("curated", {"t/1.csv": CSV}, "invalid_data_format"),
        ("curated", {"t/1.png": "x"}, "invalid_data_format"),
        ("curated", {"t/2020/10/01/1.parquet": ROWS}, "invalid_partition"),
        ("raw", {"t/2020/10/01/1.parquet": ROWS, "u/1.csv": CSV, "v/1.png": "x"}, None),
        ("curated", {"t/year=2020/1.parquet": ROWS, "u/1.avro": ROWS, "v/1.orc": ROWS}, None),
    ],
)
def test_actions(tmp_path, zone, files, kind):
    assert kinds_in(discovered(write(tmp_path, files), "--zone-type", zone)) == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.parquet", "PAR1 and no more", "cut short"),
        ("bad.orc", "ORC", "cut short"),
        ("bad.avro", b"Obj\x01\xff", "damaged"),
        ("bad.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-12], "cut short"),
        ("bad.csv", "", "is empty"),
        ("bad.csv", 'id,name\n1,"open\n', "never closed"),
        ("bad.csv", b"\x00\x01\x02\x03\x04\x05" * 9, "not UTF-8 text"),
        ("bad.json", '[{"id": 1}, 2]', "element 2 of its array"),
        ("bad.jsonl", '{"id": 1}\n{"id":\n', "line 2"),
    ],
)
def test_one_bad_file_is_named_and_stops_nothing(tmp_path, name, content, cause):
    found = discovered(write(tmp_path, {f"t/{name}": content, "t/good.parquet": ROWS, "u/1.csv": CSV}))
    [action] = found["actions"]
    assert (tables_in(found).keys(), action["kind"], action["path"]) == (
        {"t", "u"},
        "invalid_data_format",
        f"t/{name}",
    )
    assert cause in action["message"]


def test_links_out_of_the_folder_and_loops_are_not_followed(tmp_path):
    write(tmp_path, {"outside/secret.csv": "secret\n1\n", "root/t/1.csv": CSV})
    links = {
        "out": "outside",
        "t/2.csv": "outside/secret.csv",
        "t/loop": "root",
        "t/latest.csv": "root/t/1.csv",
        "t/3.csv": "gone",
    }
    for name, target in links.items():
        (tmp_path / "root" / name).symlink_to(tmp_path / target)
    assert (tables_in(discovered(tmp_path / "root")), len(rows_in(tmp_path / "root"))) == ({"t": COLUMNS}, 2)


def test_odd_names_stay_names_in_duckdb(tmp_path):
    write(tmp_path, {"it's [a]*/k=o'b/1.csv": '"a""; DROP",b\n1,2\n', "it's ab/1.txt": "x"})
    assert rows_in(tmp_path) == [(1, 2, "o'b")]


def test_a_table_offers_its_ddl_or_says_why_bigquery_cannot_read_it(tmp_path):
    files = {
        "good/day=2026-01-01/1.csv": "id;order date\n1;x\n",
        "commas/1.csv": "a;b\n1,5;2\n",
        "bare/2026/1.parquet": ROWS,
    }
    write(tmp_path / "landing", files | {"packed/1.csv.bz2": FORMATS["t.csv.bz2"]})
    told = {each["name"]: each["bigquery"] for each in discovered(tmp_path / "landing")["tables"]}
    assert " ".join(told.pop("good")["ddl"].split()) == (
        "CREATE EXTERNAL TABLE `PROJECT.landing.good` ( `id` INT64, `order_date` STRING ) "
        "WITH PARTITION COLUMNS ( `day` DATE ) OPTIONS ( format = 'CSV', uris = ['gs://BUCKET/good/*.csv'], "
        "hive_partition_uri_prefix = 'gs://BUCKET/good', field_delimiter = ';', skip_leading_rows = 1, "
        "allow_quoted_newlines = true );"
    )
    for name, cause in {"commas": "decimal commas", "bare": "key=value", "packed": "bzip2"}.items():
        assert (told[name]["compatible"], told[name]["ddl"]) == (False, None) and cause in told[name][
            "reasons"
        ][0]


@pytest.mark.parametrize(
    "options",
    ["--encoding klingon", "--delimiter ab", "--header-rows -1", "--date-order ymd", "--include " + "*a" * 9],
)
def test_a_bad_setting_is_refused(tmp_path, options):
    with pytest.raises(PortalError, match=options.split()[0][2:].replace("-", "_")):
        discovered(tmp_path, *options.split())


def test_the_command_starts_without_django_and_exits_2_on_a_missing_path(tmp_path):
    def run(path):
        arguments = [sys.executable, "-X", "importtime", ROOT / "manage.py", "discover", path, "--dry-run"]
        return subprocess.run(arguments, capture_output=True, text=True)

    good, bad = run(write(tmp_path, {"t.csv": CSV})), run(tmp_path / "gone")
    assert (good.returncode, "id INT64" in good.stdout, "django" in good.stderr) == (0, True, False)
    assert (bad.returncode, "gone cannot be read" in bad.stderr) == (2, True)
