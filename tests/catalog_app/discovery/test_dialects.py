"""Quotation marks and decimal marks are read as they were meant, or a setting says how."""

import pytest

from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from portal.errors import PortalError
from tests.catalog_app.discovery.test_whole_files import MANY, PAD, late_in_csv, read
from tests.catalog_app.lakes.helpers import write


@pytest.mark.parametrize("around", [1, 2 * MANY])
@pytest.mark.parametrize("between", [0, 2, 9])
@pytest.mark.parametrize("delimiter", ",\t")
def test_two_stray_quotation_marks_swallow_no_rows(tmp_path, around, between, delimiter):
    usual, stray = f"1,{PAD}\n" * around, '2,"Rock and roll\n' + "3,y\n" * between + '4,Vinyl 12"\n'
    content = f"id,title\n{usual}{stray}{usual}".replace(",", delimiter)
    with pytest.raises(PortalError, match=f"row {around + 2}, column 2.*quoting"):
        read(tmp_path, content)
    rows = read(tmp_path, content, quoting="none")[1]
    assert (len(rows), rows[around]) == (2 * around + between + 2, (2, '"Rock and roll'))
    assert len(read(tmp_path, content, quoting="double")[1]) == 2 * around + 1


@pytest.mark.parametrize("around", [1, 2 * MANY])
def test_an_address_of_two_lines_is_one_cell(tmp_path, around):
    usual = f"1,{PAD}\n" * around
    rows = read(tmp_path, f'id,address\n{usual}2,"12 High St\nLondon, UK"\n{usual}')[1]
    assert rows[around] == (2, "12 High St\nLondon, UK")


@pytest.mark.parametrize("around", [1, 2 * MANY])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"said \"hi\" twice"', 'said "hi" twice'),
        (r'"{\"a\":\"b\",\"c\":1}"', '{"a":"b","c":1}'),
        (r'"12\""', '12"'),
        (r'"a\",b"', 'a",b'),
        ('"in C:\\\\dir\n\\"x\\""', 'in C:\\dir\n"x"'),
        (r"C:\dir", r"C:\dir"),
        ('"C:\\dir\\"', "C:\\dir\\"),
    ],
)
def test_a_mark_after_a_backslash_is_read_as_spark_means_it(tmp_path, around, written, meant):
    usual = f"1,{PAD},5\n" * around
    rows = read(tmp_path, f"id,note,n\n{usual}2,{written},6\n{usual}")[1]
    assert (len(rows), rows[around]) == (2 * around + 1, (2, meant, 6))


def test_three_places_after_a_point_beside_decimal_commas_wait_for_the_decimal_mark(tmp_path):
    content = "lat;price\n48.137;2,50\n52.520;3,75\n"
    assert read(tmp_path, content)[1][0] == ("48.137", 2.5)
    assert "Set the decimal mark" in table_at(write(tmp_path, {}) / "t.csv", Settings())[1][0]
    assert read(tmp_path, content, decimal_mark="point")[1][0] == (48.137, 2.5)
    assert read(tmp_path, content, decimal_mark="comma")[1][0] == (48137, 2.5)


def test_thousands_beside_decimal_commas_show_themselves_by_a_smaller_number(tmp_path):
    assert read(tmp_path, "people;price\n48.137;2,50\n950;3,75\n")[1] == [(48137, 2.5), (950, 3.75)]


@pytest.mark.parametrize(("usual", "odd"), [("1.1", "1.10"), ("1.10", "1.1"), ("250.0", "250.00")])
def test_two_spellings_of_a_number_stay_apart_wherever_they_are(tmp_path, usual, odd):
    assert read(tmp_path, f"code\n{usual}\n{odd}\n")[1] == [(usual,), (odd,)]
    assert late_in_csv(tmp_path, usual, odd)[:2] == ("STRING", odd)


def test_a_late_padded_number_that_merges_with_no_other_is_a_number(tmp_path):
    assert late_in_csv(tmp_path, "1.1", "2.50") == ("FLOAT64", 2.5, [])
