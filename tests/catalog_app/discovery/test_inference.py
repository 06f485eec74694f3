"""The columns and rows of text files as people save them, and of files from other writers."""

import codecs
import csv
import io
import re
from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from catalog_app.discovery.schema import parse_schema, schema_text
from tests.catalog_app.lakes.helpers import columns_of, discovered, rows_in, write
from tests.helpers import ROOT

CLEAN = "zip,town,price,day\n01067,Köln,1234.5,2026-03-13\n80331,Ulm €,2.25,2026-03-01\n"
GERMAN = "zip;town;price;day\r\n01067;Köln;1.234,5;13.03.2026\r\n80331;Ulm €;2,25;01.03.2026\r\n"
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "a byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "a title": f"Stores, March\n\n{CLEAN}",
    "a title in a spreadsheet": f"Stores;;;\r\n;;;\r\n{GERMAN};;;\r\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "Excel's sep line": f"sep=;\r\n{GERMAN}",
    "a delimiter at each end": CLEAN.replace("\n", ",\n"),
    "everything quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
}


def table_of(folder, content, *options, name="t.csv"):
    found = discovered(write(folder, {name: content}), *options)
    assert found["actions"] == []
    [table] = found["tables"]
    return table


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_is_the_same_table(tmp_path, how):
    assert columns_of(table_of(tmp_path, SAVED[how])) == "zip STRING, town STRING, price FLOAT64, day DATE"
    assert rows_in(tmp_path) == [
        ("01067", "Köln", 1234.5, date(2026, 3, 13)),
        ("80331", "Ulm €", 2.25, date(2026, 3, 1)),
    ]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ("1 007", "STRING"),
        ("0 -3 NULL", "INT64"),
        ("1 0.5 1e3", "FLOAT64"),
        ("99999999999999999999", "STRING"),
        ("+4930123 +4940456", "STRING"),
        ("true FALSE", "BOOL"),
        ("13/02/2026 01/02/2026", "DATE"),
        ("02/13/2026 01/02/2026", "DATE"),
        ("13/02/2026 02/13/2026", "STRING"),
        ("2026-02-30", "STRING"),
        ("2026-03-01T05:00:00+01:00 2026-03-02", "TIMESTAMP"),
        ("05:20:00", "TIME"),
    ],
)
def test_types(tmp_path, values, kind):
    table = table_of(tmp_path, "id,value\n" + "".join(f"1,{each}\n" for each in values.split()))
    assert (table["columns"][1]["type"], len(rows_in(tmp_path))) == (kind, len(values.split()))


def test_ambiguous_dates_stay_text_and_say_so_until_their_order_is_set(tmp_path):
    table = table_of(tmp_path, "id,day\n1,01/02/2026\n")
    assert columns_of(table) == "id INT64, day STRING" and "day or the month first" in table["notes"][0]
    assert rows_in(tmp_path, date_order="dmy") == [(1, date(2026, 2, 1))]
    assert rows_in(tmp_path, date_order="mdy") == [(1, date(2026, 1, 2))]


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("1,2\n3,4\n", "", "column_1 INT64, column_2 INT64"),
        ("a,A,\n1,2,3\n", "", "a INT64, A_2 INT64, column_3 INT64"),
        ("land,code,2025,2024\nx,y,1,2\n", "", "land STRING, code STRING, 2025 INT64, 2024 INT64"),
        ("Ada,1990\nBo,1985\n", "", "column_1 STRING, column_2 INT64"),
        ("Customers, March 2024\nname,qty\nx,1\n", "", "name STRING, qty INT64"),
        ("Customers\n\nname\nAda\nBo\n", "", "name STRING"),
        ("a,b\nc,d\n", "--header-rows 0", "column_1 STRING, column_2 STRING"),
        ("x,y\na,b\n1,2\n", "--header-rows 2", "a INT64, b INT64"),
        ("a:b,c\n1:2,3\n", "--delimiter :", "a INT64, b,c FLOAT64"),
        ("город,n\nx,1\n".encode("koi8-r"), "--encoding koi8-r", "город STRING, n INT64"),
        ("a,b\n1,true\n", "--no-infer-types", "a STRING, b STRING"),
    ],
)
def test_headers_and_settings(tmp_path, content, options, columns):
    assert columns_of(table_of(tmp_path, content, *options.split())) == columns


def test_the_end_of_a_large_file_is_sampled_and_a_value_that_does_not_fit_is_an_error(tmp_path):
    many = "1,1\n" * 300_000
    assert columns_of(table_of(tmp_path, f"a,b\n{many}1,1.5\n{many}x,1\n")) == "a STRING, b INT64"
    with pytest.raises(Exception, match="b is INT64, and has a fraction"):
        rows_in(tmp_path)


def test_a_fraction_outside_the_sample_of_a_json_file_is_never_rounded(tmp_path):
    many = '{"n": 1}\n' * 150_000
    assert columns_of(table_of(tmp_path, many + '{"n": 1.5}\n' + many, name="t.jsonl")) == "n INT64"
    with pytest.raises(Exception, match="has a fraction"):
        rows_in(tmp_path)


def test_json_has_structs_arrays_and_times(tmp_path):
    lines = '{"at": "2026-03-01T05:00:00Z", "n": 1, "tags": [], "who": {"zip": "01067"}}\n\n'
    lines += '{"n": 0.5, "tags": ["a"], "who": null}'
    table = table_of(tmp_path, lines, name="t.jsonl")
    assert columns_of(table) == "at TIMESTAMP, n FLOAT64, tags ARRAY<STRING>, who STRUCT<zip STRING>"
    assert rows_in(tmp_path) == [
        (datetime(2026, 3, 1, 5, tzinfo=UTC), 1.0, [], {"zip": "01067"}),
        (None, 0.5, ["a"], None),
    ]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.integers(-999, 999), st.text('aé ,;|"\n', max_size=6).map("x{}x".format)),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([("id", "said"), *rows])
    assert rows_in(write(tmp_path, {"t.csv": text.getvalue().encode(encoding)})) == rows


def test_a_schema_reads_back_from_its_text():
    text = "`order date` DATE\nlines ARRAY<STRUCT<sku STRING, `a>b` ARRAY<INT64>>>"
    assert schema_text(parse_schema(text)) == text


PAIR = "STRUCT<int1 INT64, string1 STRING>"
ORC = (
    "boolean1 BOOL, byte1 INT64, short1 INT64, int1 INT64, long1 INT64, float1 FLOAT64, double1 FLOAT64, "
    f"bytes1 BYTES, string1 STRING, middle STRUCT<list ARRAY<{PAIR}>>, list ARRAY<{PAIR}>, "
    f"map ARRAY<STRUCT<key STRING, value {PAIR}>>"
)
WEATHER, XYZ, LZ4 = (
    "station STRING, time INT64, temp INT64",
    "x INT64, y INT64, z INT64",
    "c0 INT64, c1 BYTES, v11 FLOAT64",
)
COUNTS = "ARRAY<STRUCT<key STRING, value INT64>>"
CORPUS = {
    "avro/fixed_length_decimal.avro": "value NUMERIC",
    "avro/nested_records.avro": "f1 STRUCT<f1_1 STRING, f1_2 INT64, f1_3 STRUCT<f1_3_1 FLOAT64>>, "
    "f2 ARRAY<STRUCT<f2_1 BOOL, f2_2 FLOAT64>>, f3 STRUCT<f3_1 STRING>, f4 ARRAY<STRUCT<f4_1 INT64>>",
    "avro/timestamp_logical_types.avro": "id INT64, ts_millis TIMESTAMP, ts_micros TIMESTAMP, "
    "ts_nanos TIMESTAMP, local_ts_millis DATETIME, local_ts_micros DATETIME, local_ts_nanos DATETIME",
    **{f"avro/weather{codec}.avro": WEATHER for codec in ("", "-deflate", "-snappy")},
    "orc/TestOrcFile.emptyFile.orc": ORC,
    "orc/TestOrcFile.test1.orc": ORC,
    "orc/TestOrcFile.testSnappy.orc": "int1 INT64, string1 STRING",
    "orc/TestVectorOrcFile.testLz4.orc": XYZ,
    "orc/TestVectorOrcFile.testLzo.orc": XYZ,
    "orc/decimal.orc": "_col0 NUMERIC",
    "parquet/alltypes_plain.snappy.parquet": "id INT64, bool_col BOOL, "
    "tinyint_col INT64, smallint_col INT64, "
    "int_col INT64, bigint_col INT64, float_col FLOAT64, double_col FLOAT64, date_string_col BYTES, "
    "string_col BYTES, timestamp_col TIMESTAMP",
    "parquet/byte_stream_split.zstd.parquet": "f32 FLOAT64, f64 FLOAT64",
    "parquet/concatenated_gzip_members.parquet": "long_col INT64",
    "parquet/fixed_length_decimal.parquet": "value NUMERIC",
    "parquet/hadoop_lz4_compressed.parquet": LZ4,
    "parquet/lz4_raw_compressed.parquet": LZ4,
    "parquet/nested_lists.snappy.parquet": "a ARRAY<STRUCT<element "
    "ARRAY<STRUCT<element ARRAY<STRING>>>>>, b INT64",
    "parquet/nested_maps.snappy.parquet": "a ARRAY<STRUCT<key STRING, "
    "value ARRAY<STRUCT<key INT64, value BOOL>>>>, b INT64, c FLOAT64",
    "parquet/nonnullable.impala.parquet": "ID INT64, Int_Array ARRAY<INT64>, "
    f"int_array_array ARRAY<STRUCT<element ARRAY<INT64>>>, Int_Map {COUNTS}, "
    f"int_map_array ARRAY<STRUCT<element {COUNTS}>>, nested_Struct STRUCT<a INT64, B ARRAY<INT64>, "
    "c STRUCT<D ARRAY<STRUCT<element ARRAY<STRUCT<e INT64, f STRING>>>>>, "
    "G ARRAY<STRUCT<key STRING, value STRUCT<h STRUCT<i ARRAY<FLOAT64>>>>>>",
}


@pytest.fixture
def corpus():
    if not (folder := ROOT.parent / "shared/corpus/files").is_dir():
        pytest.skip("../shared/corpus/files is not here")
    return folder


def test_the_corpus_has_no_other_files(corpus):
    assert {path.relative_to(corpus).as_posix() for path in corpus.glob("*/*")} == CORPUS.keys()


@pytest.mark.parametrize("name", CORPUS)
def test_files_from_other_writers_get_bigquerys_types_and_all_their_rows(corpus, name):
    [table] = discovered(corpus / name)["tables"]
    count = re.search(rf"`{name}` \(.*?(\d+) rows?\)", (corpus.parent / "SOURCES.md").read_text())[1]
    assert (columns_of(table), len(rows_in(corpus / name))) == (CORPUS[name], int(count))
