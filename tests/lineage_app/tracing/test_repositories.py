"""SQL as it is kept in repositories: across files, as templates, and named by its path."""

import json

import pytest

from lineage_app.tracing import trace_scripts
from tests.catalog_app.lakes.helpers import write
from tests.lineage_app.tracing.notation import SCHEMAS, edges_of
from tests.quality_app.saved import outcome_of


def traced(sql, **others):
    scripts = {"own": sql, **others}
    return trace_scripts(scripts, schemas=SCHEMAS.get, targets=dict.fromkeys(scripts, "acme.d.out"))["own"]


def test_functions_of_other_files_are_followed():
    trace = traced(
        "SELECT a, lib.outer_name(b) AS who FROM lib.big(5)",
        p="CREATE FUNCTION lib.outer_name(k INT64) AS (lib.name(k))",
        q="CREATE FUNCTION lib.name(k INT64) AS ((SELECT y FROM xyz WHERE x = k))",
        r="CREATE TABLE FUNCTION lib.big(m INT64) AS SELECT a, b FROM abc WHERE c > m",
    )
    assert edges_of(trace) == {"abc": ["a", "b>who", "~c"], "xyz": ["y>who", "~x"]}


@pytest.mark.parametrize(
    ("sql", "edges", "is_whole"),
    [
        ("{% set t = 'abc' %}{# it's #}SELECT a FROM `{{ project_id }}.d.{{ t }}`", {"abc": ["a"]}, True),
        (
            "SELECT a FROM abc WHERE {% if is_init() %} b {% elif x %} TRUE {% else %} c {% endif %}",
            {"abc": ["a", "~b", "~c"]},
            True,
        ),
        (
            "{% if x %} SELECT a FROM abc {% else %} SELECT x AS a FROM xyz {% endif %}",
            {"abc": ["a"], "xyz": ["x>a"]},
            True,
        ),
        ("SELECT a, '{{ no tag }}' AS t FROM abc", {"abc": ["a"]}, True),
        ("SELECT a, {{ more() }} AS m FROM abc", {"abc": ["?", "a"]}, False),
        ("SELECT {% for c in cs %} b AS b{{ c }}, {% endfor %} a FROM abc", {"abc": ["?"]}, False),
        ("{% macro m() %} FROM xyz {% endmacro %} SELECT a FROM {{ ref('abc') }}", {}, False),
    ],
)
def test_what_jinja_hides_is_unknown(sql, edges, is_whole):
    trace = traced(sql)
    assert (edges_of(trace), not (trace.untraced or trace.unparsed)) == (edges, is_whole)


def test_a_bare_select_is_named_by_its_path(db, tmp_path):
    write(
        tmp_path,
        {
            "acme/sales/daily/query.sql": "SELECT id FROM orders",
            "acme/sales/daily/checks.sql": "SELECT 1 FROM x",
        },
    )
    code, said = outcome_of("trace", tmp_path, "--json", "--targets", "{project}/{dataset}/{table}/query.sql")
    assert (code, json.loads(said)["tables"]) == (0, [["acme.sales.orders", "acme.sales.daily"]])
    assert outcome_of("trace", tmp_path, "--targets", "{name}.sql")[0] == 2
