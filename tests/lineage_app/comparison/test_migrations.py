"""Model-written edits of a project that keeps its tables in numbered migrations."""

import pytest

from lineage_app.comparison.changes import Comparison
from lineage_app.comparison.projects import Version

PROJECT = {
    "m/V1.sql": "CREATE TABLE s.o (id INT64, status STRING, old STRING)",
    "m/V2.sql": "INSERT s.o (id, status, old) VALUES (1, 'a', 'b'); ALTER TABLE s.o ADD COLUMN amt INT64",
    "a/star.sql": "CREATE VIEW s.star AS SELECT * FROM s.o",
    "a/states.sql": "CREATE VIEW s.states AS SELECT status, lib.f(SUM(amt)) AS n FROM s.star "
    "WHERE id > 1 AND amt > 2 GROUP BY 1",
    "a/f.sql": "CREATE FUNCTION lib.f(v INT64) AS (v + 1)",
    "a/raw.sql": "CREATE VIEW s.raw AS SELECT kind FROM raw.events",
}


def outcome(edits, more=None):
    base = PROJECT | (more or {})
    head = {name: sql for name, sql in (base | edits).items() if sql}
    report = Comparison(Version(base, {}, "my-p"), Version(head, {}, "my-p")).report()
    lists = {key: report[key] for key in ("breaks", "alters", "unknown", "unread")}
    return {key: " ".join(names).replace("my-p.", "") for key, names in lists.items() if names}


def edited(name, *pairs):
    sql = PROJECT[name]
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in sql
        sql = sql.replace(old, new)
    return {name: sql}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("ALTER TABLE s.o DROP COLUMN status", {"breaks": "s.states"}),
        ("ALTER TABLE s.o RENAME COLUMN amt TO amount", {"breaks": "s.states"}),
        ("ALTER TABLE s.o ALTER COLUMN status SET DATA TYPE BYTES", {"alters": "s.o s.star s.states"}),
        ("ALTER TABLE s.o RENAME TO o2", {"breaks": "s.star", "alters": "s.states"}),
        ("DROP TABLE s.o", {"breaks": "s.star", "alters": "s.states"}),
        ("DROP TABLE raw.events", {"breaks": "s.raw"}),
        ("ALTER TABLE raw.events DROP COLUMN kind", {"breaks": "s.raw"}),
        ("ALTER TABLE s.o DROP COLUMN old", {}),
        ("ALTER TABLE s.o ADD COLUMN note STRING", {}),
        ("DROP TABLE IF EXISTS s.unheard_of", {}),
        ("CREATE TABLE s.bak AS SELECT old FROM s.o; ALTER TABLE s.o DROP COLUMN old", {}),
        ("DROP FUNCTION lib.f", {"breaks": "s.states"}),
        ("DROP SCHEMA raw CASCADE", {"unread": "m/V10.sql"}),
        ("ALTER TABLE s.o SET OPTIONS (partition_expiration_days = 1)", {"unread": "m/V10.sql"}),
        ("CALL s.clear()", {"unread": "m/V10.sql"}),
    ],
)
def test_a_new_migration(sql, expected):
    assert outcome({"m/V10.sql": sql}) == expected


@pytest.mark.parametrize(
    ("sql", "broken"),
    [
        ("INSERT s.o (id, old) VALUES (1, 'x')", "s.o"),
        ("UPDATE s.o SET old = 'x' WHERE id = 1", "s.o"),
        ("MERGE s.o t USING raw.u u ON t.id = u.id WHEN MATCHED THEN UPDATE SET old = u.x", "s.o"),
        ("CREATE VIEW s.listed (a, b, c, d) AS SELECT * FROM s.o", "s.listed"),
        ("ASSERT NOT EXISTS (SELECT 1 FROM s.o WHERE old IS NULL)", "a/user.sql"),
        ("EXPORT DATA OPTIONS (uri = 'gs://b/*.csv') AS SELECT old FROM s.o", "a/user.sql"),
        ("CREATE TABLE FUNCTION s.t(x INT64) AS SELECT old FROM s.o", "a/user.sql"),
        ("CREATE MODEL s.ml OPTIONS (model_type = 'kmeans') AS SELECT old FROM s.o", "a/user.sql"),
    ],
)
def test_whatever_names_a_dropped_column_breaks(sql, broken):
    assert outcome({"m/V10.sql": "ALTER TABLE s.o DROP COLUMN old"}, {"a/user.sql": sql})["breaks"] == broken


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (edited("m/V1.sql", "old STRING", "old STRING OPTIONS (description = 'x'), z INT64"), {}),
        (edited("m/V1.sql", "old STRING", "old BYTES"), {"alters": "s.o s.star"}),
        (edited("m/V1.sql", "old STRING", "old STRING, z INT64 NOT NULL"), {"alters": "s.o s.star s.states"}),
        (edited("a/states.sql", "id > 1 AND amt > 2", "((id > 1) AND (amt > 2))"), {}),
        (edited("a/states.sql", "BY 1", "BY status"), {}),
        (edited("a/states.sql", "SELECT ", "SELECT MAX(id) AS last, ", "BY 1", "BY 2"), {}),
        (edited("a/states.sql", "SELECT ", "SELECT 1 AS one, status AS same, ", "BY 1", "BY 3"), {}),
        (edited("a/states.sql", "SELECT ", "SELECT id, "), {"breaks": "s.states"}),
        (edited("a/states.sql", "FROM s.star", "FROM `my-p.s.star`"), {}),
        (edited("a/states.sql", "FROM s.star", "FROM my-p.s.star"), {}),
        (edited("a/states.sql", "FROM s.star", "FROM other.s.star"), {"alters": "s.states"}),
        ({"a/f.sql": ""}, {"breaks": "s.states"}),
    ],
)
def test_an_edit_in_place(edits, expected):
    assert outcome(edits) == expected


@pytest.mark.parametrize(
    ("before_the_drop", "expected"),
    [
        ("", {"breaks": "s.n"}),
        ("DROP VIEW s.n;", {}),
        ("CREATE OR REPLACE VIEW s.n AS SELECT id FROM s.o;", {}),
    ],
)
def test_a_later_migration_takes_the_place_of_an_earlier_one(before_the_drop, expected):
    view = {"m/V3.sql": "CREATE OR REPLACE VIEW s.n AS SELECT id, old FROM s.o"}
    assert outcome({"m/V4.sql": f"{before_the_drop} ALTER TABLE s.o DROP COLUMN old"}, view) == expected


@pytest.mark.parametrize(
    ("old", "new", "alters"),
    [
        ("id, amt FROM s.o GROUP BY ROLLUP(1, 2)", "amt, id FROM s.o GROUP BY ROLLUP(1, 2)", True),
        ("id, amt FROM s.o GROUP BY ROLLUP(1, 2)", "id, amt FROM s.o GROUP BY ROLLUP(id, amt)", False),
        ("id + 1 AS k FROM s.o GROUP BY 1", "id + 1 AS k FROM s.o GROUP BY k", False),
        ("id FROM s.o ORDER BY 1 + amt LIMIT 1", "id FROM s.o ORDER BY id + amt LIMIT 1", True),
        ("1 AS one FROM s.o", "1 AS one, COUNT(*) AS n FROM s.o", True),
        ("id FROM s.o", "id, COUNT(*) OVER () AS n FROM s.o", False),
    ],
)
def test_what_decides_the_groups(old, new, alters):
    base, head = ({"v.sql": f"CREATE VIEW s.v AS SELECT {each}"} for each in (old, new))
    assert outcome(head, base) == ({"alters": "s.v"} if alters else {})


def test_a_numbered_pipelines_scratch_table_is_still_compared():
    steps = {
        "1.sql": "CREATE TABLE w.tmp AS SELECT id, kind FROM raw.events",
        "2.sql": "CREATE TABLE w.out AS SELECT kind FROM w.tmp",
        "3.sql": "DROP TABLE w.tmp",
    }
    assert outcome({"1.sql": steps["1.sql"].replace(", kind", "")}, steps) == {"breaks": "w.out"}


def test_brackets_that_bind_a_condition_count():
    sql = "CREATE VIEW s.v AS SELECT id FROM s.o WHERE id = 1 OR id = 2 AND amt > 0"
    bound = sql.replace("id = 1 OR id = 2", "((id = 1 OR id = 2))")
    assert outcome({"v.sql": bound}, {"v.sql": sql}) == {"alters": "s.v"}


def test_what_jinja_hides_is_unknown():
    reader = {"v.sql": "CREATE VIEW s.v AS SELECT old FROM {{ ref('o') }}"}
    assert outcome({"m/V10.sql": "ALTER TABLE s.o DROP COLUMN old"}, reader) == {"unknown": "s.v"}
    model = "SELECT {} FROM {{{{ source('raw', 'o') }}}}"
    assert outcome({"x.sql": model.format("a")}, {"x.sql": model.format("a, b")}) == {"unread": "x.sql"}
