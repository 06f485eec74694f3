import random
import re

import pytest

from lineage_app.tracing import Problem, limits, redact, trace_sql
from tests.lineage_app.tracing.notation import CASES, edges_of, traced

GOOD = "; INSERT xyz (x) SELECT a FROM abc"
DOUBLING = "".join(f", c{n + 1} AS (SELECT STRUCT(s AS a, s AS b) s FROM c{n})" for n in range(40))
TOO_MUCH = {
    "brackets": "SELECT " + "(" * 500,
    "cases": "SELECT " + "CASE WHEN " * 500,
    "negations": "SELECT " + "a = NOT " * 500 + "a",
    "subscripts": "SELECT a" + "[0]" * 500,
    "members": "SELECT " + "a." * 2000 + "a",
    "blocks": "IF a THEN " * 500,
    "columns": f"WITH c0 AS (SELECT 1 AS s){DOUBLING} SELECT 1",
    "length": "SELECT '" + "x" * limits.MAX_STATEMENT_CHARACTERS + "'",
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_statement_beyond_a_limit_is_refused_alone(kind):
    trace = traced(TOO_MUCH[kind] + GOOD)

    assert len(trace.unparsed) == 1
    assert edges_of(trace) == {"abc > xyz": ["a>x"]}


@pytest.mark.parametrize("opening", ["STRUCT(", "DATE(", "ARRAY_AGG(", "(SELECT "])
def test_nesting_within_the_limit_is_traced(opening):
    assert edges_of(
        traced(f"SELECT {opening * 40}a{' LIMIT 1)' * 40 if 'AGG' in opening else ')' * 40} v FROM abc")
    ) == {"abc": ["a>v"]}


def test_long_sums_and_unions_are_no_nesting():
    sql = " UNION ALL ".join([f"SELECT {'a + ' * 1200}b AS v FROM abc", *["SELECT x FROM xyz"] * 600])

    assert edges_of(traced(sql)) == {"abc": ["a>v", "b>v"], "xyz": ["x>v"]}


def test_work_that_multiplies_is_cut_off(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATEMENT_STEPS", 20_000)
    nested = (
        "WITH RECURSIVE r AS (SELECT 1 a UNION ALL SELECT * FROM r, (" * 20 + "FROM abc" + ")) FROM r" * 20
    )

    trace = traced(nested + GOOD)

    assert [problem.message for problem in trace.unparsed] == ["The statement is too complex to trace."]
    assert "a>x" in edges_of(trace)["abc > xyz"]


def test_a_script_that_is_cut_off_says_from_where(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCRIPT_STEPS", 2000)

    trace = traced(GOOD * 100)

    assert trace.unparsed[-1].message == "The script is too complex to trace from here on."
    assert trace.flows


@pytest.mark.parametrize(
    "sql", [" " * (limits.MAX_SCRIPT_CHARACTERS + 1), "a;" * 20_001], ids=["long", "many"]
)
def test_too_large_a_script_is_refused_whole(sql):
    assert len(trace_sql(sql).unparsed) == 1


@pytest.mark.parametrize("sql", ["", " ;; ", "-- nothing", "/* open", "END; ELSE"])
def test_nothing_gives_nothing(sql):
    trace = traced(sql)

    assert (trace.flows, trace.unparsed) == ([], [])


def test_a_problem_gives_the_line_and_the_redacted_start():
    trace = traced("SELECT 1;\n\n-- note\nINSERT xyz\n  'secret' 42")

    assert trace.unparsed == [Problem(4, "Unexpected literal.", "INSERT xyz ? ?")]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM abc WHERE b = 'secret",
        "SELECT 'one;\nsecret; secret'",
        "SELECT it's, 'one; secret'",
        "EXECUTE IMMEDIATE 'secret secret'",
        "EXECUTE IMMEDIATE 'INSERT xyz (x) SELECT secret FROM abc'",
        "SELECT 'secret' 'secret' 1 2 FROM abc",
    ],
)
def test_no_problem_quotes_a_literal(sql):
    trace = traced(sql)

    assert trace.unparsed or trace.untraced
    assert "secret" not in repr(trace.unparsed + trace.untraced)


def mangled(chance: random.Random) -> str:
    words, others = (re.findall(r"\w+|\s+|.", chance.choice(CASES).sql) for _ in range(2))
    for _ in range(chance.randint(1, 3)):
        at, start = chance.randrange(len(words) + 1), chance.randrange(len(others))
        junk = [chance.choice("()[]<>,.;'\"`*\\\0\ud800é²")]
        words[at : at + chance.choice((0, 1, 1, 4))] = chance.choice(([], junk, others[start : start + 3]))
    return "".join(words)


def test_mangled_sql_never_raises():
    chance = random.Random(7)
    for _ in range(1000):
        sql = mangled(chance)

        redact(sql)
        assert all(flow.source != flow.target for flow in traced(sql).flows), sql
