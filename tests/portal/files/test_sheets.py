import io
from dataclasses import replace

import openpyxl
import pytest

from portal.errors import PortalError
from portal.files.sheet_reader import Layout, read_sheet
from portal.files.sheet_writer import csv_chunks

LAYOUT = Layout({"table": ["name"], "team": ["owner"], "on_call": []}, ["table"])
CLEAN = 'table,team,on_call\nsales.orders,"Café, Nord",007\nsales.refunds,Büro,\n'
ROWS = [
    {"table": "sales.orders", "team": "Café, Nord", "on_call": "007"},
    {"table": "sales.refunds", "team": "Büro", "on_call": ""},
]
SEMICOLONS = "table;team;on_call\r\nsales.orders;Café, Nord;007\r\nsales.refunds;Büro\r\n"


def workbook(*sheets, merged=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(saved)
    return saved.getvalue()


SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "semicolons": SEMICOLONS.encode(),
    "tabs in UTF-16": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "sep line": f"sep=;\n{SEMICOLONS}".encode(),
    "title and empty rows": f"Owners, March;;\n;;\n\n{SEMICOLONS};;\n\n".encode(),
    "old Mac": CLEAN.replace("\n", "\r").replace("é", "e\u0301").encode(),
    "other headers": (
        ' On-Call , NAME ,Notes,Owner \n007, sales.orders\xa0,x, "Café, Nord"\n,sales.refunds,,Büro'
    ).encode(),
    "workbook": workbook(
        [["Read me"]], [["Owners"], [], [None, *ROWS[0]], *([None, *row.values()] for row in ROWS)]
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(how):
    sheet = read_sheet(SAVED[how], LAYOUT)
    assert ([row.cells for row in sheet.rows], sheet.problems) == (ROWS, [])


def test_a_merged_cell_holds_for_each_of_its_rows():
    sheet = read_sheet(workbook([["table", "team"], ["a", 12.0], ["b"]], merged="B2:B3"), LAYOUT)
    assert [row.cells["team"] for row in sheet.rows] == ["12", "12"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"table,team\n\na,North, East\n", "Row 3, column C: The header has no such column."),
        (workbook([["table", "team"], ["a", "#N/A"]]), "Row 2, column B (team): It holds the error #N/A."),
        (
            workbook([["table", "team"], ["a", "=A1"]]),
            "Row 2, column B (team): It holds a formula without its result",
        ),
    ],
    ids=range(3),
)
def test_a_doubtful_row_is_named_and_left_out(content, problem):
    sheet = read_sheet(content, LAYOUT)
    assert (str(sheet.problems[0]).startswith(problem), sheet.rows) == (True, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "a header with the column “table”"),
        (b"table,team,Team\n", "Row 1: columns B and C are both “team”"),
        (b'table,team\na,"b\nc,d\n', "Row 2, column B: a quotation mark is opened and never closed"),
        (b'table,team\na,"b\nc,d\ne,"f"\n', "Row 2, column B: a quotation mark is opened and never closed"),
        ("table\né\n".encode() + b"\xe9x\n", "not UTF-8 text in line 3"),
        (b"\xd0\xcf\x11\xe0", "an old Excel file"),
        (SAVED["workbook"][:900], "no XLSX workbook that can be read"),
        (workbook([["table"]], [["table"]]), "Several sheets have such a table"),
        (b"table\na\nb\nc\nd\n", "over 3 rows"),
        (b"x" * 20_000_001, "over 20 MB"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(PortalError, match=cause):
        read_sheet(content, replace(LAYOUT, most_rows=3))


def test_what_is_written_is_no_formula_and_reads_back():
    values = ["=1+1", "+44 20", "'-quoted", "@home", 'a "b"\nc']
    written = "".join(csv_chunks(["table"], [[value] for value in values]))
    assert "\n'=1+1" in written
    assert [row.cells["table"] for row in read_sheet(written.encode(), LAYOUT).rows] == values


def test_a_row_that_is_longer_than_the_others_has_slipped():
    sheet = read_sheet(b"table,team,on_call\na,Sales, EMEA,\nb,Core,\n", LAYOUT)
    assert ([each.row for each in sheet.problems], len(sheet.rows)) == ([2], 1)
    assert read_sheet(b"table,team\na,Sales,\nb,Core,\n", LAYOUT).problems == []
