import pytest

from tests.lineage_app.tracing.notation import CASES, edges_of, traced


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_case(case):
    trace = traced(case.sql)

    problems = {kind: found for kind in ("unparsed", "untraced") if (found := getattr(trace, kind))}
    assert (edges_of(trace), set(problems)) == (case.edges, case.problems), problems
