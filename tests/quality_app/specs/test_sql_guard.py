"""SQL in a spec reads registered tables and nothing else. Names and values never become SQL."""

import pytest

from portal.errors import PortalError
from tests.quality_app.helpers import (
    assertion,
    counts,
    failing_rows,
    files,
    in_range,
    matching,
    not_null,
    one_of,
    row_condition,
    scan,
    spec_of,
    table_condition,
    unique,
    verdicts,
)

ODD_NAMES = ['a" OR "b', "a`b", "it's", "a.b", "a\\", "select", "x; --", "${data()}", "$this", "Größe", " a "]
# The engine gives these names to things of its own.
OWN_NAMES = ["data", "_data", "_m0", "repeated", "size"]
ODD_VALUES = [
    "x') OR TRUE --",
    "a\\",
    "\\' OR 1=1 --",
    '"; DROP TABLE data; --',
    "${data()}",
    "$this",
    "a\nb",
]


@pytest.fixture(scope="module")
def orders():
    with files({"id": [1, 2], "tags": [["a"], []]}, stores={"id": [1]}) as warehouse:
        yield warehouse


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("COPY (SELECT 1) TO 'out.csv'", "SELECT|cannot be read"),
        ("COPY stores TO 'out.csv'", "SELECT|cannot be read"),
        ("DELETE FROM ${data()} WHERE TRUE", "may only read"),
        ("CREATE TABLE t AS SELECT 1", "may only read"),
        ("SELECT * INTO t FROM ${data()}", "may only read"),
        ("WITH gone AS (DELETE FROM stores) SELECT 1", "may only read"),
        ("EXPORT DATA OPTIONS (uri = 'out.csv') AS SELECT 1", "SELECT"),
        ("SET threads = 1", "SELECT"),
        ("CALL checkpoint()", "SELECT"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT 1 /* ; */ ; DROP TABLE stores", "one statement"),
        ("SELECT * FROM read_csv('other.csv')", "no other table function"),
        ("SELECT * FROM ${data()} JOIN read_blob('*') ON TRUE", "no other table function"),
        ("SELECT * FROM ${data()}, LATERAL read_text('other.csv')", "no other table function"),
        ("SELECT * FROM (duckdb_settings())", "no other table function"),
        ("SELECT 1 FROM ${data()} WHERE EXISTS (SELECT 1 FROM query('SELECT 1'))", "no other table function"),
        ("SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1')", "no other table function"),
        (f"SELECT {'(' * 3000}1{')' * 3000}", "nested"),
        (f"SELECT 1{' + 1' * 3000}", "nested"),
        (f"SELECT '{'a' * 20_000}'", "over 20,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_not_one_plain_query_is_refused_when_it_is_read(sql, cause):
    with pytest.raises(PortalError, match=cause):
        spec_of(assertion(sql))


@pytest.mark.parametrize(
    "sql",
    ["TRUE; DROP TABLE stores", "TRUE) OR (TRUE", "TRUE UNION ALL SELECT 1", "EXISTS (SELECT 1 FROM f())"],
)
def test_a_condition_cannot_leave_its_place(sql):
    for rule, settings in [
        (row_condition(sql), {}),
        (table_condition(sql), {}),
        (not_null("id"), {"rowFilter": sql}),
    ]:
        with pytest.raises(PortalError, match="line 1"):
            spec_of(rule, **settings)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM customers",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM duckdb_views",
        "SELECT * FROM `FILE`",
        "SELECT * FROM 'FILE'",
        "SELECT 1 FROM ${data()} WHERE id IN (SELECT id FROM `FILE`)",
        # Outside its query, the name of a CTE is that of a table.
        "SELECT * FROM (WITH duckdb_views AS (SELECT 1) SELECT 1), duckdb_views",
        "WITH duckdb_views AS (SELECT * FROM duckdb_views) SELECT * FROM duckdb_views",
    ],
)
def test_only_registered_tables_are_read(orders, tmp_path, sql):
    (tmp_path / "other.csv").write_text("id\n1\n")
    with pytest.raises(PortalError, match=r"not a registered table|no other table function"):
        scan(orders, assertion(sql.replace("FILE", str(tmp_path / "other.csv"))))


@pytest.mark.parametrize("call", ["current_setting('temp_directory')", "getenv('TZ')", "version()"])
def test_functions_that_only_duckdb_has_are_refused(orders, call):
    with pytest.raises(PortalError, match="no sure translation"):
        scan(orders, row_condition(f"{call} IS NOT NULL"))


def test_duckdb_itself_reaches_no_other_file(orders, tmp_path):
    (tmp_path / "other.csv").write_text("id\n1\n")
    with pytest.raises(PortalError, match="cannot be read"):
        orders.rows(f"SELECT * FROM read_csv('{tmp_path}/other.csv')")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM ${data()} LEFT JOIN stores s USING (id) WHERE s.id IS NULL",
        "WITH data AS (SELECT id FROM `${data()}`) SELECT * FROM data EXCEPT DISTINCT SELECT id FROM stores",
        "SELECT id + 1 FROM ${data()}, UNNEST(tags) AS tag WHERE tag != ';'",
        "SELECT id FROM ${data()} -- not ${table}; really\nWHERE id = 2 AND '${x}' != '';",
    ],
)
def test_joins_ctes_unnest_and_comments_are_let_through(orders, sql):
    result = scan(orders, assertion(sql))
    assert (result["rules"][0]["assertionRowCount"], failing_rows(orders, result)) == ("1", [(2,)])


def test_any_name_is_only_a_column():
    names = [*ODD_NAMES, *OWN_NAMES]
    with files({name: [1, 2, 2] for name in names}) as warehouse:
        result = scan(warehouse, *(rule for name in names for rule in (unique(name), in_range(name, 2))))
    assert [counts(result, place) for place in range(2 * len(names))] == [(2, 3), (2, 3)] * len(names)


def test_any_value_is_only_text():
    with files({"s": [*ODD_VALUES, "plain"]}) as warehouse:
        result = scan(warehouse, one_of("s", *ODD_VALUES), matching("s", "' OR '1' = '1"))
        assert (verdicts(result), failing_rows(warehouse, result)) == ([False, False], [("plain",)])
        assert counts(result, 1) == (0, len(ODD_VALUES) + 1)


def test_a_bound_is_a_value_and_no_expression(orders):
    with pytest.raises(PortalError, match="id is INT64, and '0 OR TRUE' is not"):
        scan(orders, in_range("id", "0 OR TRUE"))


@pytest.mark.parametrize("sql", ["CAST(s AS INT64) > 0", "DATE(s) > '2026-01-01'", "REGEXP_CONTAINS('a', s)"])
def test_an_error_quotes_no_cell(sql):
    with files({"s": ["(secret"]}) as warehouse, pytest.raises(PortalError) as raised:
        scan(warehouse, row_condition(sql))
    assert "secret" not in str(raised.value)
