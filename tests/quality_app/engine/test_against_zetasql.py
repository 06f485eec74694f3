"""The translation for files gives the answers of Google's own SQL engine."""

import re
from collections import Counter

import pytest
from sqlglot import exp

from quality_app.engine.translation import rewriter
from quality_app.specs import sql
from tests.helpers import ROOT
from tests.quality_app.engine import expressions
from tests.quality_app.helpers import assertion, row_condition, write_spec
from tests.quality_app.saved import outcome_of

CASES = list(expressions.cases(seed=1, count=len(expressions.FORMS) * 6))
# ZetaSQL cannot judge these, so googlesql_cases.txt has their answers.
KNOWN_ANSWERS_ONLY = {exp.Contains, exp.RegDomain, "PUBLIC_SUFFIX", exp.ApproxQuantiles}
INPUTS = ROOT.parent / "shared/inputs"
needs_inputs = pytest.mark.skipif(not INPUTS.exists(), reason="../shared/inputs is not here")


def test_no_generated_expression_gives_another_answer():
    with expressions.edge_values() as warehouse:
        verdicts = [(str(case), *expressions.verdict_on(case, warehouse)) for case in CASES]
    assert [each for each in verdicts if each[1] == "different"] == []
    assert Counter(each[1] for each in verdicts)["same"] > 0.99 * len(CASES)


def test_every_function_that_is_let_through_is_generated():
    texts = {case.expression for case in expressions.cases(seed=1, count=len(expressions.FORMS) * 40)}
    nodes = (node for text in texts for node in sql.query(f"SELECT {text}").walk())
    generated = {each.name.upper() if isinstance(each, exp.Anonymous) else type(each) for each in nodes}
    functions = {each for each in rewriter._rewrites if isinstance(each, str) or issubclass(each, exp.Func)}
    assert functions - generated == KNOWN_ANSWERS_ONLY


@needs_inputs
def test_casts_are_as_strict_as_bigquerys():
    folder = INPUTS / "safe-cast-too-lenient"
    assert outcome_of("scan", folder / "spec.yaml", "--data", folder / "one.csv")[0] == 0


@needs_inputs
def test_everyday_functions_run(tmp_path):
    folder = INPUTS / "googlesql-refused"
    lines = [
        each for each in (folder / "expressions.txt").read_text().splitlines() if not re.match("ST_", each)
    ]
    rules = [assertion(each[2:]) if each.startswith("S:") else row_condition(each) for each in lines]
    code, said = outcome_of("scan", write_spec(tmp_path, *rules), "--data", folder / "t.parquet")
    assert (code, len(rules)) == (0, 11), said
