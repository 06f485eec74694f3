"""Which files are one table, and the tables that are no plain file: arrays, sheets, Delta and Iceberg."""

import gzip
import json
import shutil
import subprocess
import sys
from datetime import date

import openpyxl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

from catalog_app.discovery import json_arrays
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from portal.errors import PortalError
from quality_app.engine.files import files_warehouse
from tests.catalog_app.lakes.helpers import ROWS, discovered, kinds_in, tables_in, write
from tests.quality_app.helpers import table_condition, write_spec

CSV = "id,name\n1,a\n"
UUID = "9a77946d-1688-4bba-9cd0-048122c3b145"
ORDERS = pa.table({"id": [1, 2, 3], "qty": [5, -1, 7], "shop": ["a b", "a b", "c"]})


def scanned(path, sheet=""):
    with files_warehouse({"t": table_at(path, Settings(), sheet)[0]}) as warehouse:
        return warehouse.rows("FROM t ORDER BY ALL")


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "names",
    [
        "sales_2025 sales_2026",
        "sales-jan sales-February",
        "SalesJan2026 SalesFeb2026",
        "jan feb",
        "Q1_2026 Q2_2026",
        "sales sales_part2",
        "sales_2026-03-01T10:00:00Z sales_2026-03-02",
        "part-00000 part-00001 t_2026",
        f"part-00000-{UUID}-c000 {UUID}-0",
        f"events-1-2026-03-01-{UUID} events_2",
        "продажи_1 продажи_2",
        "day=1/north day=1/south",
        "2026/north 2027/south",
    ],
)
def test_files_whose_names_say_so_are_one_table(tmp_path, names):
    found = discovered(write(tmp_path, {f"t/{name}.csv": CSV for name in names.split()}))
    assert ([each["files"] for each in found["tables"]], found["actions"]) == ([len(names.split())], [])


@pytest.mark.parametrize(
    ("names", "tables"),
    [
        ("countries currencies", "countries currencies"),
        ("orders_v1 orders_v2", "orders_v1 orders_v2"),
        ("orders orders(1)", "orders orders_1"),
        ("countries sales_1 sales_2 sales_3 units", "countries sales units"),
        ("2026/countries 2026/units 2027/countries 2027/units", "countries units"),
        ("страны валюты", "страны валюты"),
    ],
)
def test_other_files_are_a_table_each_whatever_their_columns(tmp_path, names, tables):
    found = discovered(write(tmp_path, {f"lookup/{name}.csv": CSV for name in names.split()}))
    assert (set(tables_in(found)), found["actions"]) == (set(tables.split()), [])


@pytest.mark.parametrize("name", ["sales_2.csv.zip", "sales_2.xls", "sales_feb.txt", "sales.parquet.gpg"])
def test_a_scan_does_not_pass_over_a_part_in_a_form_that_is_not_read(tmp_path, name):
    write(tmp_path, {"t/sales_1.csv": CSV, "t/notes.txt": "Ask finance.", "t/chart_1.png": "picture"})
    write_workbook(tmp_path / "t/dictionary.xlsx", Columns=[["column", "meaning"], ["id", "Its number"]])
    assert (scanned(tmp_path / "t"), kinds_in(discovered(tmp_path))) == ([(1, "a")], [])
    write(tmp_path, {f"t/{name}": "something else"})
    with pytest.raises(PortalError, match=f"{name} is named like a part"):
        scanned(tmp_path / "t")
    assert kinds_in(discovered(tmp_path)) == ["invalid_data_format"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_a_json_array_is_a_table(tmp_path, monkeypatch, indent, saved):
    monkeypatch.setattr(json_arrays, "_CHUNK", 37)
    rows = [{"id": 2**63 + number, "text": f'a\n], {{"ü{number}', "on": "2026-03-01"} for number in range(20)]
    write(tmp_path, {"t.json": saved(json.dumps(rows, indent=indent))})
    assert tables_in(discovered(tmp_path)) == {"t": "id STRING, text STRING, on DATE"}
    assert scanned(tmp_path / "t.json") == [
        (str(each["id"]), each["text"], date(2026, 3, 1)) for each in rows
    ]


def test_a_long_array_on_one_line_is_read_to_its_end(tmp_path):
    rows = [{"id": number, "pad": "x" * 500} for number in range(20_000)] + [{"id": 20_000, "late": True}]
    found = scanned(write(tmp_path, {"t.json": json.dumps(rows)}) / "t.json")
    assert (len(found), found[-1]) == (20_001, (20_000, None, True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a": 1}, {"a": 2}', "element 2"),
        ('[{"a": 1}, {"a": }]', "element 2"),
        ('[{"a": 1}, null]', "element 2"),
        ('[{"a": 1}]\n[{"a": 2}]\n', "goes on after the end"),
    ],
)
def test_a_broken_array_is_refused(tmp_path, text, cause):
    with pytest.raises(PortalError, match=rf"t\.json .*{cause}"):
        scanned(write(tmp_path, {"t.json": text}) / "t.json")


def test_each_sheet_of_a_workbook_is_a_table(tmp_path):
    stock = [
        ["Stock, north"],
        [],
        ["code", "kg", "on"],
        ["01067", 2.5, date(2026, 3, 1)],
        ["02", 3, None],
    ]
    same = [["id", "name"], [1, 'a, "b"\nc']]
    book = write_workbook(
        tmp_path / "plan.xlsx", Stock=[*stock, ["Total", 5.5]], Jan=same, Feb=same, Empty=[]
    )
    write_workbook(tmp_path / "rates.xlsx", Sheet1=same, Sheet2=[])
    plain = "id INT64, name STRING"
    assert tables_in(discovered(tmp_path)) == {
        "plan_stock": "code STRING, kg FLOAT64, on DATE",
        "plan_jan": plain,
        "plan_feb": plain,
        "rates": plain,
    }
    assert scanned(book, "Stock") == [("01067", 2.5, date(2026, 3, 1)), ("02", 3.0, None)]
    assert scanned(tmp_path / "rates.xlsx") == [(1, 'a, "b"\nc')]
    with pytest.raises(PortalError, match="--sheet: Feb, Jan, Stock"):
        scanned(book)
    with pytest.raises(PortalError, match=r"no sheet 'Stok'.*Stock"):
        scanned(book, "Stok")


def test_monthly_workbooks_merge_sheet_by_sheet_and_keep_every_column(tmp_path):
    wide = [[f"c{number}" for number in range(300)], list(range(300))]
    for month in ("jan", "feb"):
        write_workbook(tmp_path / f"t/sales_{month}.xlsx", Wide=wide, Narrow=[["id"], [1]])
    assert set(tables_in(discovered(tmp_path))) == {"sales_wide", "sales_narrow"}
    assert scanned(tmp_path / "t", "Wide") == [tuple(range(300))] * 2


def test_a_formula_without_its_result_is_named_and_spares_the_other_sheets(tmp_path):
    book = write_workbook(tmp_path / "plan.xlsx", Sums=[["a", "b"], [1, "=A2*2"]], Plain=[["a"], [1]])
    found = discovered(tmp_path)
    assert (list(tables_in(found)), scanned(book, "Plain")) == (["plan_plain"], [(1,)])
    assert "plan.xlsx (sheet Sums) holds a formula without its result" in found["actions"][0]["message"]
    assert "B2" in found["actions"][0]["message"]


def write_delta(folder):
    write_deltalake(folder, ORDERS, partition_by=["shop"])
    DeltaTable(folder).update({"qty": "6"}, predicate="id = 2")


def write_iceberg(folder):
    """It is written elsewhere and moved, so its absolute paths are wrong."""
    with InMemoryCatalog("tests", warehouse=(folder.parent.parent / "elsewhere").as_uri()) as catalog:
        catalog.create_namespace("shop")
        table = catalog.create_table("shop.orders", ORDERS.schema)
        table.update_spec().add_identity("shop").commit()
        table.append(ORDERS)
        table.delete("id = 2")
        table.append(pa.table({"id": [2], "qty": [6], "shop": ["a b"]}))
    shutil.move(table.location().removeprefix("file://"), folder)


@pytest.fixture(params=[write_delta, write_iceberg])
def logged(request, tmp_path):
    write(tmp_path, {"lake/other.parquet": ROWS})
    request.param(tmp_path / "lake/orders")
    return tmp_path / "lake/orders"


def test_a_table_with_a_log_is_one_table_at_its_current_version(logged):
    found = discovered(logged.parent, "--zone-type", "curated")
    assert (tables_in(found)["orders"], found["filesets"], found["actions"]) == (
        "id INT64, qty INT64",
        [],
        [],
    )
    assert [each["partitions"] for each in found["tables"]] == [[], ["shop"]]
    assert scanned(logged) == [(1, 5, "a b"), (2, 6, "a b"), (3, 7, "c")]


def test_a_part_of_such_a_table_and_one_that_lacks_a_file_are_refused(logged):
    partition = next(logged.rglob("shop=c"))
    for path, cause in ((partition, "part of the table orders"), (logged.parent, "several tables")):
        with pytest.raises(PortalError, match=cause):
            scanned(path)
    shutil.rmtree(partition)
    found = discovered(logged.parent)
    assert (list(tables_in(found)), kinds_in(found)) == (["other"], ["invalid_data_format"])
    with pytest.raises(PortalError, match="lacks a file"):
        scanned(logged)


def test_a_log_does_not_lead_out_of_its_folder(logged, tmp_path):
    file = next(next(logged.rglob("shop=c")).iterdir())
    file.symlink_to(file.rename(tmp_path / "secret.parquet"))
    with pytest.raises(PortalError, match="outside its folder"):
        scanned(logged)


def test_an_unknown_feature_and_hudi_are_actions_and_never_a_count_of_files(tmp_path):
    write_delta(tmp_path / "new")
    features = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["x"],
        "writerFeatures": ["x"],
    }
    log = {f"new/_delta_log/{2:020}.json": json.dumps({"protocol": features})}
    found = discovered(write(tmp_path, log | {"old/.hoodie/hoodie.properties": "", "old/1.parquet": ROWS}))
    assert (found["tables"], kinds_in(found)) == ([], ["invalid_data_format"] * 2)


def test_the_command_reads_each_kind_in_a_process_without_numpy(tmp_path):
    write(tmp_path, {f"t.{ending}": ROWS for ending in ("parquet", "orc", "avro")})
    write_workbook(tmp_path / "t.xlsx", Plain=[["id"], [1], [2]])
    write_delta(tmp_path / "lake/delta")
    write_iceberg(tmp_path / "lake/iceberg")
    paths = sorted([*tmp_path.glob("t.*"), *tmp_path.glob("lake/*")])
    others = [f"--with=t{number}={path}" for number, path in enumerate(paths)]
    total = " + ".join(f"(SELECT SUM(id) FROM t{number})" for number in range(6))
    spec = write_spec(tmp_path, table_condition(f"{total} = 24"))
    arguments = [sys.executable, "-m", "portal", "scan", spec, "--data", paths[0], *others]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
