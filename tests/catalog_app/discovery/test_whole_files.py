"""A scan reads every row and every digit of a file, says what it left out, or says why it cannot."""

import csv
import gzip
import io
import json
import random
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from portal.errors import PortalError
from quality_app.engine.files import files_warehouse
from tests.catalog_app.lakes.helpers import write
from tests.helpers import ROOT, text_of
from tests.quality_app.helpers import in_range, write_parquet, write_spec
from tests.quality_app.saved import add_lake, apply, outcome_of, run_now, scan_file

# With this many lines on either side, a line is in neither end of the sample.
MANY = 12_000
PAD = "x" * 90


def read(folder, content, name="t.csv", **settings):
    """Returns the types, the rows and the notes that a scan gets."""
    files = table_at(write(folder, {name: content}) / name, Settings(**settings))[0]
    with files_warehouse({"t": files}) as warehouse:
        return [each.sql_type for each in warehouse.schema], warehouse.rows("FROM t"), warehouse.notes


def late_in_csv(folder, usual, odd):
    many = f"{usual},{PAD}\n" * MANY
    types, rows, notes = read(folder, f"value,pad\n{many}{odd},{PAD}\n{many}")
    assert len(rows) == 2 * MANY + 1
    return types[0], rows[MANY][0], notes


def late_in_json(folder, usual, odd):
    many = f'{{"value": {usual}, "pad": "{PAD}"}}\n' * MANY
    types, rows, notes = read(folder, f'{many}{{"value": {odd}}}\n{many}', "t.jsonl")
    assert len(rows) == 2 * MANY + 1
    return types[0], rows[MANY][0], notes


@pytest.mark.parametrize(
    "content",
    [
        "id,qty\n1,-1\nid,qty,shop\n2,1,a\n3,1,b\n4,1,c\n",
        "id,qty\n1,-1\n\nid,qty,shop\n2,1,a\n3,1,b\n4,1,c\n",
        "id,qty\n2,1,a\n3,1,b\n4,1,c\n",
        "town,land\nUlm,DE\nBonn,NW,DE\nKiel,SH,DE\nJena,TH,DE\n",
        "name\nAda\nBo\nCy,Lee\nDi,Ng\nEd,Wu\nFay,Li\n",
    ],
)
def test_rows_above_wider_ones_are_no_title(tmp_path, content):
    with pytest.raises(PortalError, match=r"t\.csv has more cells in row \d"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Stock, north\n\nid,kg,at\n1,2.5,a\n2,3.5,b\n", "1 row of a title is"),
        ("Report,Stock\nMade,2026-03-01\n\nid,kg,at\n1,2.5,a\n2,3.5,b\n3,0,c\n", "2 rows of a title are"),
        ("id,kg,at\n1,2.5,a\nid,kg,at\n2,3.5,b\n", "1 row with the header again is"),
        ("id,kg,at\n-,(kg),\n1,2.5,a\n2,3.5,b\n", "1 row of units is"),
        ("id,kg,at\n1,2.5,a\n2,3.5,b\nTotal,6.0,\n", "1 row with a total is"),
        ("id;kg;at\n1;2,5;a\n2;3,5;b\nSumme:;6,0;\n\n", "1 row with a total is"),
    ],
)
def test_each_row_that_is_no_data_is_counted(tmp_path, content, note):
    _, rows, notes = read(tmp_path, content)
    assert (rows[:2], notes) == ([(1, 2.5, "a"), (2, 3.5, "b")], [f"{note} left out, in t.csv."])


def test_a_last_row_that_is_only_called_total_is_data(tmp_path):
    assert read(tmp_path, "firm,staff\nShell,9\nEni,3\nTotal,10\n")[1:] == (
        [("Shell", 9), ("Eni", 3), ("Total", 10)],
        [],
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_header_and_a_total_beyond_the_sample_are_left_out(tmp_path, packed):
    half = "pad,qty\n" + f"{PAD},2\n" * MANY
    content = f"{half}{half}Total,{4 * MANY}\n".encode()
    types, rows, notes = read(tmp_path, *((gzip.compress(content), "t.csv.gz") if packed else (content,)))
    assert (types, len(rows), len(notes)) == (["STRING", "INT64"], 2 * MANY, 2)


def test_a_wider_row_beyond_the_sample_is_named(tmp_path):
    with pytest.raises(PortalError, match=rf"t\.csv has more cells in row {MANY + 2} "):
        late_in_csv(tmp_path, "1", "1,2")


@pytest.mark.parametrize(
    ("usual", "odd", "kind", "value"),
    [
        ("20000", "01067", "STRING", "01067"),
        ("1", "1.5", "FLOAT64", 1.5),
        ("1", "12E3", "STRING", "12E3"),
        ("1", "9" * 20, "STRING", "9" * 20),
        ("10.5", "11.0.1", "STRING", "11.0.1"),
        ("10.5", "82544000000000707.52", "NUMERIC", Decimal("82544000000000707.52")),
        ("0.1234567890123", "82544000000000707.52", "STRING", "82544000000000707.52"),
        ("true", "maybe", "STRING", "maybe"),
        ("2026-03-01", "2026-02-30", "STRING", "2026-02-30"),
        ("2026-03-01", "01/02/2026", "STRING", "01/02/2026"),
    ],
)
def test_a_late_cell_widens_its_column_and_is_named(tmp_path, usual, odd, kind, value):
    *found, [note] = late_in_csv(tmp_path, usual, odd)
    assert found == [kind, value]
    assert odd not in note and (f"data row {MANY + 1:,} of t.csv" in note or "no type holds" in note)


@pytest.mark.parametrize(
    ("usual", "odd", "value"),
    [
        ("1", "N/A", None),
        ("0.5", "1.000000000000000056e-01", 0.1),
        ("2026-03-01", "13/02/2026", date(2026, 2, 13)),
    ],
)
def test_a_late_cell_in_another_spelling_keeps_the_type(tmp_path, usual, odd, value):
    assert late_in_csv(tmp_path, usual, odd)[1:] == (value, [])


@pytest.mark.parametrize(
    ("usual", "odd", "kind", "value"),
    [
        ("1", "1.5", "FLOAT64", 1.5),
        ("1", "NaN", "INT64", None),
        ("1.5", "NaN", "FLOAT64", None),
        ('"a"', "NaN", "STRING", None),
        ("1", '"01067"', "STRING", "01067"),
        ("1", "1" * 25, "STRING", "1" * 25),
        ("1.5", "82544000000000707.52", "NUMERIC", Decimal("82544000000000707.52")),
        ("1.5", "0." + "3" * 25, "STRING", "0." + "3" * 25),
        ('"2026-03-01"', '"soon"', "STRING", "soon"),
        ('{"a": 1}', '{"b": 2}', "STRUCT<a INT64, b INT64>", {"a": None, "b": 2}),
        ("null", "[1]", "ARRAY<INT64>", [1]),
    ],
)
def test_a_late_json_value_is_read_whole(tmp_path, usual, odd, kind, value):
    assert late_in_json(tmp_path, usual, odd)[:2] == (kind, value)


def test_a_late_json_key_is_a_column_and_a_late_broken_line_is_named(tmp_path):
    notes = late_in_json(tmp_path, "1", '1, "coupon": "x"')[2]
    assert notes == ["coupon is read as STRING, because of a later line of t.jsonl."]
    with pytest.raises(PortalError, match=rf"t\.jsonl has no JSON object in line {MANY + 1:,}"):
        late_in_json(tmp_path, "1", "{")


@pytest.mark.parametrize(
    "values", [["1.1", "1.10"], ["12E3", "12000"], ["82544000000000707.52", "82544000000000707.53"]]
)
def test_values_that_a_float_would_merge_stay_apart(tmp_path, values):
    assert len(set(read(tmp_path, "part\n" + "\n".join(values))[1])) == 2


@pytest.mark.parametrize(
    "written", ["2026-03-13", "13.03.2026", "03/13/2026", "13 Mar 2026", "March 13, 2026"]
)
def test_json_and_csv_read_dates_alike(tmp_path, written):
    wanted = (["DATE"], [(date(2026, 3, 13),), (None,)])
    assert read(tmp_path, f'day\n"{written}"\nN/A\n')[:2] == wanted
    assert read(tmp_path, f'{{"day": "{written}"}}\n{{"day": "N/A"}}\n', "t.jsonl")[:2] == wanted


def random_file(dice):
    """Returns a table as someone might have saved it, and its rows."""
    makers = {
        "qty": lambda: dice.randrange(-999, 10**6),
        "zip": lambda: f"0{dice.randrange(10**4):04}",
        "price": lambda: dice.randrange(10**5) / 4 + 0.1,
        "balance": lambda: Decimal(dice.randrange(10**18, 10**19) * 10 + 1) / 100,
        "day": lambda: date(2026, dice.randint(1, 12), dice.randint(13, 28)),
        "note": lambda: "x" + "".join(dice.choices('aé ,;|"\n', k=4)) + "x",
    }
    names = dice.sample(list(makers), dice.randint(2, len(makers)))
    rows = [tuple(makers[name]() for name in names) for _ in range(dice.randint(2, 9))]
    delimiter, days = dice.choice(",;\t|"), dice.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])

    def cell(value):
        if isinstance(value, float | Decimal):
            return str(value).replace(".", "," if delimiter == ";" else ".")
        return f"{value:{days}}" if isinstance(value, date) else value

    lines = [names, *([*map(cell, row)] for row in rows)]
    if dice.random() < 0.3:
        lines.insert(dice.randint(2, len(lines)), names)
    text, quoting = io.StringIO(), dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator=dice.choice(["\n", "\r\n"]), quoting=quoting
    )
    writer.writerows(dice.choice([[], [], [["Stock"]], [["Stock", "north"], []]]) + lines)
    return text.getvalue().encode(dice.choice(["utf-8", "utf-8-sig", "utf-16"])), rows


def test_a_random_table_in_a_random_dialect_comes_back_whole_or_is_refused(tmp_path):
    refused = 0
    for seed in range(80):
        content, rows = random_file(random.Random(seed))
        try:
            assert read(tmp_path, content)[1] == rows, content
        except PortalError:
            refused += 1
    assert refused < 4


def test_what_was_left_out_shows_in_the_result_and_on_the_runs_page(db, tmp_path, pages):
    add_lake(tmp_path, other={"qty": [1]})
    write(tmp_path, {"shop/orders/1.csv": "id,qty\n1,2\n2,3\nTotal,5\n"})
    note = "1 row with a total is left out"
    spec = write_spec(tmp_path, in_range("qty", "0"))
    assert (
        note
        in json.loads(outcome_of("scan", spec, "--data", tmp_path / "shop/orders", "--json")[1])[
            "readingNotes"
        ][0]
    )
    outcome_of("sync", "lake")
    apply(scan_file(in_range("qty", "0")))
    assert note in text_of(pages("viewer").get(run_now().get_absolute_url()))


@pytest.mark.parametrize("options", [[], ["--suggest"]])
def test_a_time_beyond_the_year_9999_has_a_profile(tmp_path, options):
    file = write_parquet(tmp_path / "t.parquet", {"at": pa.array([0, 10**18], pa.timestamp("us", "UTC"))})
    assert outcome_of("profile", "--data", file, *options)[0] == 0


def test_an_avro_duration_is_read_and_an_orc_union_is_named():
    if not (folder := ROOT.parent / "shared/inputs/valid-file-called-damaged").exists():
        pytest.skip("../shared/inputs is not here")
    assert outcome_of("profile", "--data", folder / "duration.avro")[0] == 0
    code, said = outcome_of("profile", "--data", folder / "union.orc")
    assert (code, "has the column" in said) == (2, True)


def test_lint_refuses_a_profile_spec(tmp_path):
    (file := tmp_path / "p.json").write_text(json.dumps({"dataProfileSpec": {"samplingPercent": 10}}))
    code, said = outcome_of("scan", file, "--lint")
    assert (code, "This is a profile scan" in said) == (2, True)


def test_a_column_that_is_called_a_version_stays_text_beyond_the_sample(tmp_path):
    many = f"1.1,0.5,{PAD}\n" * MANY
    types, rows, _ = read(tmp_path, f"app_version,conversion,pad\n{many}1.10,0.5,{PAD}\n{many}")
    assert (types[:2], rows[MANY][0]) == (["STRING", "FLOAT64"], "1.10")


def test_the_end_of_a_markdown_block_is_no_row(tmp_path):
    assert read(tmp_path, "```csv\nid,kg\n1,2\n```\n")[:2] == (["INT64", "INT64"], [(1, 2)])


def test_a_time_that_no_engine_can_hold_is_named_by_its_column(tmp_path):
    times = pa.table({"id": [1], "seen_at": pa.array([2**63 - 5], pa.timestamp("ms"))})
    parquet.write_table(times, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    with pytest.raises(PortalError, match="seen_at has a time that is out of range"):
        read(tmp_path, (tmp_path / "t.parquet").read_bytes(), "t.parquet")


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("weight", ["3 kg", "4.5 kg", "7 kg"], "weight stays text, because row 2 has a number with a unit"),
        ("price", ["3", "€4.50", "7"], "price stays text, because row 3 has a number with a unit"),
        (
            "price",
            ["3", "4", "７．５"],
            "price stays text, because row 4 has a number with a unit, or in other",
        ),
        ("price", ["3", "#DIV/0!", "7"], "price stays text, because row 3 has something other than a number"),
        ("order_date", ["46095", "46096", "46100"], "order_date is read as numbers, though they look like"),
        ("order_date", ["20260314", "20260315", "20260316"], None),
        ("street", ["3 Mill Lane", "High Street", "7"], None),
    ],
)
def test_a_column_that_misses_its_type_by_little_gets_a_note_without_the_cell(tmp_path, name, cells, note):
    content = f"id,{name}\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    notes = table_at(write(tmp_path, {"t.csv": content}) / "t.csv", Settings())[1]
    assert [each[: len(note or "")] for each in notes] == ([note] if note else [])


@pytest.mark.parametrize("rows_before", [1, 2 * MANY])
@pytest.mark.parametrize("later", ["", '5,"a b"\n'])
def test_a_stray_quotation_mark_swallows_no_rows(tmp_path, rows_before, later):
    content = (
        "id,note\n" + f"1,{PAD}\n" * rows_before + '2,"Big sale\n' + f"3,{PAD}\n" * 500 + later + "6,z\n"
    )
    with pytest.raises(PortalError, match=f"t.csv has a quotation mark in row {rows_before + 2}, column 2"):
        read(tmp_path, content)


def test_a_cell_that_only_starts_with_a_quotation_keeps_its_marks(tmp_path):
    content = 'id\tnote\tmore\n1\t"Active" means paid\tx\n2\t"a ""b""" \t"two\nlines"\n'
    assert read(tmp_path, content, "t.tsv")[1] == [
        (1, '"Active" means paid', "x"),
        (2, 'a "b"', "two\nlines"),
    ]


@pytest.mark.parametrize(
    ("content", "rows", "notes"),
    [
        ('email\na\n""\nb\n\n', [("a",), (None,), ("b",)], []),
        ("id,at\n1,x\n,\n2,y\n\n", [(1, "x"), (2, "y")], ["1 row without any value is left out, in t.csv."]),
        ("email\n\na@x.com\nb@x.com\n", [("a@x.com",), ("b@x.com",)], []),
        ("a@x.com\nb@x.com\n", [("a@x.com",), ("b@x.com",)], []),
        ("name,city,\nAda,Ulm,x\nBo,Kiel,y\n", [("Ada", "Ulm", "x"), ("Bo", "Kiel", "y")], []),
        (
            "Sales, March 2026\nname,city\nAda,Ulm\n",
            [("Ada", "Ulm")],
            ["1 row of a title is left out, in t.csv."],
        ),
        ("1,2.5,\n2,3.5,7\n3,4.5,8\n", [(1, 2.5, None), (2, 3.5, 7), (3, 4.5, 8)], []),
        ("ip,n\n192.168.100.200,1\n10.100.100.100,2\n", [("192.168.100.200", 1), ("10.100.100.100", 2)], []),
        (
            "\ufeffid,kg\n1,2.5\n\ufeffid,kg\n3,4\n",
            [(1, 2.5), (3, 4)],
            ["1 row with the header again is left out, in t.csv."],
        ),
    ],
)
def test_no_row_or_value_goes_unnoticed(tmp_path, content, rows, notes):
    assert read(tmp_path, content)[1:] == (rows, notes)


def test_one_word_above_wider_rows_of_text_may_be_their_header(tmp_path):
    with pytest.raises(PortalError, match="more cells in row 2"):
        read(tmp_path, "address\n12 High St, London\n4 Rue X, Paris\n7 Via Y, Rome\n")


def test_a_sheets_numbers_are_read_as_they_are_shown(tmp_path):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["rate", "typed", "zip"], [1.125, "1,50", 1067], [2.375, "2,25", 80331]):
        workbook.active.append(row)
    for cell in workbook.active["C"]:
        cell.number_format = "00000"
    workbook.save(content)
    assert read(tmp_path, content.getvalue(), "t.xlsx")[1] == [(1.125, 1.5, "01067"), (2.375, 2.25, "80331")]


def test_a_wide_decimal_keeps_its_digits_or_says_that_it_cannot(tmp_path):
    ids, fine = [Decimal(10**18 + each) for each in (1, 2)], [each + Decimal(1) / 10**18 for each in (1, 2)]
    columns = {"id": pa.array(ids, pa.decimal128(38, 0)), "fine": pa.array(fine, pa.decimal128(38, 18))}
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    _, rows, notes = read(tmp_path, content.getvalue(), "t.parquet")
    assert ([row[0] for row in rows], notes) == (ids, ["fine has more digits than the 15 that are compared."])


def test_wide_decimals_that_a_float_would_merge_are_text(tmp_path):
    fine = [1 + Decimal(each) / 10**18 for each in (1, 2)]
    parquet.write_table(pa.table({"fine": pa.array(fine, pa.decimal128(38, 18))}), content := io.BytesIO())
    assert read(tmp_path, content.getvalue(), "t.parquet")[1] == [(str(each),) for each in fine]


@pytest.mark.parametrize(("largest", "kind"), [(2**63 - 1, "INT64"), (2**64 - 1, "NUMERIC")])
def test_an_unsigned_number_keeps_its_digits(tmp_path, largest, kind):
    parquet.write_table(pa.table({"hash": pa.array([1, largest], pa.uint64())}), content := io.BytesIO())
    assert read(tmp_path, content.getvalue(), "t.parquet")[:2] == ([kind], [(1,), (largest,)])


def test_a_gzipped_file_that_is_cut_short_is_named(tmp_path):
    packed = gzip.compress(b"id,pad\n" + "".join(f"{each},{PAD}\n" for each in range(4 * MANY)).encode())
    with pytest.raises(PortalError, match=r"t\.csv\.gz is damaged or cut short"):
        read(tmp_path, packed[:-2000], "t.csv.gz")


@pytest.mark.parametrize("name", ["data", "export.zip"])
def test_a_scan_skips_no_partition_that_it_cannot_read(tmp_path, name):
    write(tmp_path, {"dt=2026-01-01/a.csv": "id,at\n1,x\n", f"dt=2026-01-02/{name}": "id,at\n,y\n,z\n" * 9})
    with pytest.raises(PortalError, match=f"dt=2026-01-02/{name} is named like a part"):
        table_at(tmp_path, Settings())


def test_a_column_that_a_partition_key_covers_is_named(tmp_path):
    write(tmp_path, {f"day=2026-01-0{each}/a.csv": "id,day\n1,1999-01-01\n" for each in (1, 2)})
    assert "The files' own column day is not read" in table_at(tmp_path, Settings())[1][0]


def test_a_json_file_with_many_dates_is_checked_in_little_memory(tmp_path):
    line = json.dumps({f"at_{each}": "2026-01-01 10:00:00" for each in range(150)}) + "\n"
    files = table_at(write(tmp_path, {"t.jsonl": line * 2500}) / "t.jsonl", Settings())[0]
    with files_warehouse({"t": files}, megabytes=500) as warehouse:
        assert warehouse.rows("SELECT count(at_149) FROM t") == [(2500,)]


def read_sheet(folder, *rows):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(content)
    return read(folder, content.getvalue(), "t.xlsx")


def test_a_sheets_empty_margin_is_no_column(tmp_path):
    rows = [[], [None, None, "id", "kg"], [None, None, 1, 2.5], [None, None, 2, 3.5]]
    assert read_sheet(tmp_path, *rows) == (["INT64", "FLOAT64"], [(1, 2.5), (2, 3.5)], [])
    assert read_sheet(tmp_path, *rows, [None, "late", 3, 4.5])[1][-1] == ("late", 3, 4.5)


def test_decimal_commas_typed_into_a_sheet_are_numbers_or_get_a_note(tmp_path):
    assert read_sheet(tmp_path, ["kg"], ["1.250,5"], ["12.000"])[1:] == ([(1250.5,), (12000.0,)], [])
    assert read_sheet(tmp_path, ["kg"], ["1.250,5"], [12.345])[1] == [("1.250,5",), ("12.345",)]
    [note] = table_at(tmp_path / "t.xlsx", Settings())[1]
    assert "kg stays text, because some of its numbers have a decimal comma" in note
