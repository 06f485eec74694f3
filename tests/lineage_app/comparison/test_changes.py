"""Model-written edits of a small project. Each says what it changes, breaks, alters and leaves unknown."""

import gzip
import json

import pytest

from lineage_app.comparison.changes import Comparison
from lineage_app.comparison.projects import Version
from tests.catalog_app.lakes.helpers import write
from tests.lineage_app.helpers import corpus
from tests.quality_app.saved import outcome_of

PROJECT = {
    "a": "CREATE TABLE d.a AS WITH paid AS (SELECT id, amount * 2 AS net, day, note FROM raw.o WHERE ok) "
    "SELECT p.id, p.net, p.day, p.note FROM paid p",
    "sums": "CREATE TABLE d.sums AS SELECT day, SUM(net) AS total FROM d.a GROUP BY 1",
    "days": "CREATE VIEW d.days AS SELECT day FROM d.sums;"
    "CREATE VIEW d.totals AS SELECT lib.f(total) AS total FROM d.sums",
    "star": "CREATE VIEW d.star AS SELECT * FROM d.a",
    "notes": "CREATE VIEW d.notes AS SELECT note, x FROM d.star JOIN raw.unknown USING (id)",
    "f": "CREATE FUNCTION lib.f(v INT64) AS (v + 1)",
    "both": "CREATE VIEW d.both AS SELECT * FROM d.days UNION ALL SELECT day FROM raw.o",
}
EVERY = "a both days notes star sums totals"


def compared(script, *pairs):
    sql = PROJECT[script]
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in sql
        sql = sql.replace(old, new)
    report = Comparison(Version(PROJECT, {}, "p"), Version(PROJECT | {script: sql}, {}, "p")).report()
    changes = " ".join(
        f"{each['table'][4:]}.{each['column'] or ''}:{each['kind']}" for each in report["changes"]
    )
    return changes, *(" ".join(each[4:] for each in report[key]) for key in ("breaks", "alters", "unknown"))


@pytest.mark.parametrize(
    ("edit", "changes", "breaks", "alters", "unknown"),
    [
        (
            (
                "a",
                "SELECT ",
                "select -- why\n  ",
                " AS net",
                " net",
                "d.a",
                "`d.a` OPTIONS (description='x')",
            ),
            "",
            "",
            "",
            "",
        ),
        (("a", "p.", "q.", "paid p", "paid AS q", "paid", "settled"), "", "", "", ""),
        (("a", "p.note", "p.note, 1 AS one"), "a.one:added star.one:added", "", "", ""),
        (("a", "p.id, p.net", "p.net, p.id"), "", "", "", ""),
        (("a", "* 2", "* 3"), "a.net:computed", "", "a star sums totals", ""),
        (("a", "p.net", "CAST(p.net AS STRING) AS net"), "a.net:retyped", "", "a star sums totals", ""),
        (("a", "WHERE ok", "WHERE NOT ok"), "a.:rows", "", EVERY, ""),
        (("a", "SELECT p.id", "SELECT DISTINCT p.id"), "a.:rows", "", EVERY, ""),
        (("a", "p.day", "p.day + 1 AS day"), "a.day:computed", "", "a both days star sums totals", ""),
        (("a", ", p.note", ""), "a.note:dropped notes.note:computed star.note:dropped", "notes", "", ""),
        (("sums", "AS total", "AS gross"), "sums.total:renamed totals.total:computed", "totals", "", ""),
        (("sums", "SUM(", "MAX("), "sums.total:computed", "", "sums totals", ""),
        (
            ("sums", "day, SUM", "day + 1 AS day, SUM"),
            "sums.:rows sums.day:computed",
            "",
            "both days sums totals",
            "",
        ),
        (("days", "SELECT day", "SELECT day, total"), "both.total:added days.total:added", "both", "", ""),
        (("f", "+ 1", "+ 2"), "totals.:rows", "", "totals", ""),
        (
            ("star", "d.star", "d.other"),
            "notes.note:computed notes.x:computed other.:added star.:dropped",
            "notes",
            "",
            "",
        ),
        (("sums", "SUM(net)", "SUM(net +)"), "sums.:unknown", "", "", "both days sums totals"),
    ],
)
def test_an_edit(edit, changes, breaks, alters, unknown):
    assert compared(*edit) == (changes, breaks, alters, unknown)


def test_the_command_fails_on_what_it_is_told_to(tmp_path):
    write(tmp_path / "old", {f"{name}.sql": sql for name, sql in PROJECT.items()})
    write(tmp_path / "new", {f"moved/{name}.sql": sql.replace("* 2", "* 3") for name, sql in PROJECT.items()})
    given = ("impact", "--base", tmp_path / "old", "--head", tmp_path / "new", "--project", "p")
    assert [outcome_of(*given, "--fail-on", each)[0] for each in ("breaks", "alters", "direct")] == [0, 1, 2]
    assert "- p.d.a.net is computed differently" in outcome_of(*given, "--markdown")[1]


def test_two_dbt_manifests(tmp_path):
    folder = corpus("dbt/v12_dbt1.9_elementary")
    [path] = folder.glob("manifest.json*")
    manifest = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    [model] = (each for each in manifest["nodes"].values() if each["name"] == "stg_payments")
    model["compiled_code"] = model["compiled_code"].replace("payment_method", "payment_method as method")
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    report = json.loads(outcome_of("impact", "--base", folder, "--head", tmp_path, "--json")[1])
    test, table = report["breaks"]
    assert "accepted_values_stg_payments_payment_method" in test
    assert table == "your-project.jaffle_shop.orders"


JOINED = "SELECT a.x, b.y FROM p-1.d.a a JOIN d.b b USING (id), UNNEST(a.tags) AS tags WHERE tags > ''"


@pytest.mark.parametrize(
    ("old", "new", "is_harmless"),
    [
        ("SELECT x FROM d.a WHERE y", "SELECT t.x FROM d.a AS t WHERE t.y", True),
        (
            JOINED,
            JOINED.replace("a a", "a one").replace("a.", "one.").replace("AS tags WHERE tags", "t WHERE t"),
            True,
        ),
        (
            "SELECT n AS x FROM (SELECT y + 1 AS n FROM d.a)",
            "SELECT m AS x FROM (SELECT y + 1 AS m FROM d.a)",
            True,
        ),
        (JOINED, JOINED.replace("d.a a JOIN d.b b", "d.a b JOIN d.b a"), False),
        (JOINED, JOINED.replace("AS tags", "AS tag"), False),
        (
            "SELECT -y AS y FROM d.a t ORDER BY y LIMIT 1",
            "SELECT -y AS y FROM d.a t ORDER BY t.y LIMIT 1",
            False,
        ),
        (
            "SELECT n AS x FROM (SELECT -n AS n FROM d.a)",
            "SELECT m AS x FROM (SELECT -m AS m FROM d.a)",
            False,
        ),
        ("SELECT * FROM (SELECT *, 1 AS n FROM d.a)", "SELECT * FROM (SELECT *, 1 AS m FROM d.a)", False),
    ],
)
def test_other_aliases_are_harmless_only_where_they_mean_the_same(old, new, is_harmless):
    versions = (Version({"t": f"CREATE TABLE d.t AS {each}"}, {}, "p") for each in (old, new))
    assert (Comparison(*versions).report()["changes"] == []) == is_harmless


def test_a_column_called_value_is_like_any_other():
    old, new = (f"CREATE TABLE d.t AS SELECT {each} FROM d.a" for each in ("value, y", "x, value, y"))
    assert Comparison(Version({"t": old}, {}, "p"), Version({"t": new}, {}, "p")).report()["alters"] == []
