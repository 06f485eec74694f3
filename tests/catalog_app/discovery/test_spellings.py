"""A line that is passed over as usual is read as it would be after a closer look."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog_app.discovery import readings, whole_files
from catalog_app.discovery.connections import connect
from catalog_app.discovery.schema import Field, widened
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.spellings import usual_spelling
from catalog_app.discovery.units import table_at
from tests.catalog_app.discovery.test_whole_files import MANY, PAD, read
from tests.catalog_app.lakes.helpers import write

CELLS = {
    "BIGINT": "1",
    "DOUBLE": "1.5",
    "BOOLEAN": "true",
    "TIME": "05:20",
    "DATE": "2026-03-01",
    "TIMESTAMPTZ": "2026-03-01 05:20:00",
}
DUCKDB = connect()
BY_LINE = whole_files._MOST_COLUMNS_BY_LINE


@pytest.mark.parametrize("kind", CELLS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_a_usual_spelling_keeps_its_type_and_has_a_value(kind, data):
    field = Field.read_as("value", readings.ways_of([CELLS[kind]]))
    pattern = f"(?a:{usual_spelling(field, is_sure=True)})"
    cell = data.draw(st.from_regex(pattern, fullmatch=True))
    assert widened((field,), (Field.read_as("value", readings.ways_of([cell])),))[0].type == field.type
    assert DUCKDB.execute(f"SELECT TRY_CAST(? AS {kind}) IS NOT NULL", [cell]).fetchone()[0]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_check_by_line_gives_what_a_check_by_cell_does(tmp_path, monkeypatch, name):
    columns = [[1, -7], [0.5, 12.25, 3], [True, False], ["2026-03-01", "2024-02-29"], ["a b", 'say "x", y']]

    def spelt(value):
        return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else json.dumps(value)

    for dice in map(random.Random, range(12)):
        own = dict(zip("abc", dice.sample(columns, 3), strict=True))
        rows = [{key: dice.choice([*values, None]) for key, values in own.items()} for _ in range(9)]
        lines = ["a,b,c", *(",".join(map(spelt, row.values())) for row in rows)]
        content = "\n".join(lines if name == "t.csv" else map(json.dumps, rows))
        found = []
        for most in (BY_LINE, {}):
            monkeypatch.setattr(whole_files, "_MOST_COLUMNS_BY_LINE", most)
            found.append(read(tmp_path, content, name))
        assert found[0] == found[1]


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [
        ("t.csv", "id,kg,day,pad\n", f'1,2.50,2024-02-29,"{PAD}"\n'),
        ("t.jsonl", "", json.dumps({"id": 1, "at": {"kg": 2.5}, "tags": ["a", "b"], "pad": PAD}) + "\n"),
    ],
)
def test_a_clean_file_needs_no_check_by_cell(tmp_path, name, start, line):
    files = table_at(write(tmp_path, {name: start + line * MANY}) / name, Settings())[0]
    with whole_files.checked_reading(files, connect()) as reading:
        assert "trim(" not in reading.query


@pytest.mark.parametrize("odd", ['{"id": 1"pad": "x"}', '{"id": 1, "pad": "\\q"}'])
def test_a_late_line_that_only_looks_usual_is_named(tmp_path, odd):
    many = f'{{"id": 1, "pad": "{PAD}"}}\n' * MANY
    with pytest.raises(Exception, match=rf"t\.jsonl has no JSON object in line {MANY + 1:,}"):
        read(tmp_path, f"{many}{odd}\n{many}", "t.jsonl")
