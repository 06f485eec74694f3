"""The quick pass looks at every line of every file, and lets through only what DuckDB reads as it is."""

import gzip
import json
import random

import pytest

from catalog_app.discovery import usual_lines
from catalog_app.discovery.connections import connect
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.spellings import usual_json_object
from catalog_app.discovery.units import table_at
from catalog_app.discovery.usual_lines import UsualLines, has_only

NUMBERS = UsualLines(r"\d+", unless="0+", has_header=True)


def are_usual(folder, *contents, usual=NUMBERS, compression=""):
    paths = [folder / str(number) for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return has_only(usual, paths, compression, threads=2)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("is_ended", [True, False])
@pytest.mark.parametrize("block", [1, 4, 5, 1000])
def test_an_odd_line_is_found_wherever_it_stands(tmp_path, monkeypatch, ending, is_ended, block):
    monkeypatch.setattr(usual_lines, "_BLOCK_BYTES", block)

    def content(lines):
        return ending.join([b"header", *lines]) + ending * is_ended

    clean = [b"123"] * 7
    assert are_usual(tmp_path, content(clean), content(clean))
    for place in range(7):
        for odd in (b"12x", b"000", b"1\r2"):
            assert not are_usual(
                tmp_path, content(clean), content([*clean[:place], odd, *clean[place + 1 :]])
            )


def test_the_first_line_counts_where_there_is_no_header(tmp_path):
    usual = NUMBERS._replace(has_header=False)
    assert are_usual(tmp_path, b"1", b"1\n2\n", usual=usual)
    assert not are_usual(tmp_path, b"x\n2\n", usual=usual)


def test_each_file_may_have_its_own_line_ending_but_only_one(tmp_path):
    assert are_usual(tmp_path, b"h\n1\n", b"h\r\n1\r\n")
    assert not are_usual(tmp_path, b"h\n1\n2\r\n")
    assert not are_usual(tmp_path, b"h\r\n1\r\n2\n")


def test_a_line_too_long_for_duckdb_is_not_usual(tmp_path):
    assert not are_usual(tmp_path, b"h\n" + b"1" * 2_000_000 + b"\n")


def test_a_file_that_is_cut_short_or_not_in_utf_8_is_not_usual(tmp_path):
    packed = gzip.compress(b"h\n" + b"1\n" * 1000)
    assert are_usual(tmp_path, packed, compression="gzip")
    assert not are_usual(tmp_path, packed[:-9], compression="gzip")
    assert are_usual(tmp_path, "é\n".encode(), usual=UsualLines(".*"))
    assert not are_usual(tmp_path, b"\xed\xa0\x80\n", usual=UsualLines(".*"))


def test_a_damaged_line_of_json_passes_only_if_it_is_still_valid(tmp_path):
    record = {"id": 1, "größe": 2.5, "ok": True, "at": {"tags": ["a", None], "note": 'é😀\n"'}}
    (path := tmp_path / "t.jsonl").write_text(line := json.dumps(record))
    usual = UsualLines(usual_json_object(table_at(path, Settings())[0].table.schema))
    assert are_usual(tmp_path, line.encode(), json.dumps(record, ensure_ascii=False).encode(), usual=usual)
    dice, duckdb, passed = random.Random(1), connect(), 0
    for _ in range(1500):
        start = dice.randrange(len(line))
        damaged = line[:start] + dice.choice(["", *',"{}[]\\\tT0']) + line[start + dice.randrange(9) :]
        if are_usual(tmp_path, damaged.encode(), usual=usual):
            passed += 1
            assert isinstance(json.loads(damaged), dict)
            assert duckdb.execute("SELECT json_valid(?)", [damaged]).fetchone()[0], damaged
    assert passed > 10
