"""Holds the translation of GoogleSQL for files to Google's own engine, on generated expressions."""

import random
from collections import Counter
from pathlib import Path

from benchmarks.measuring import Report
from tests.quality_app.engine import expressions

EXPRESSIONS = 20_000
_OUTCOMES = {
    "same": "the same answer, or an error in both",
    "refused": "refused as having no sure translation",
    "failed here": "an error on files alone",
    "skipped": "an operand's error that was not reached",
    "invalid": "not answered by ZetaSQL",
    "different": "another answer",
}


def measure_translation(scratch: Path, tables: int, report: Report) -> None:
    """Each run has a new seed, so that the translation cannot be fitted to the cases."""
    seed = random.randrange(10**6)
    print(f"{EXPRESSIONS:,} expressions in {len(expressions.FORMS)} forms, from the seed {seed}")
    counts: Counter[str] = Counter()
    with expressions.edge_values() as warehouse:
        for case in expressions.cases(seed, EXPRESSIONS):
            outcome, ours, theirs = expressions.verdict_on(case, warehouse)
            counts[outcome] += 1
            if outcome == "different":
                print(f"{case}\n  gives {ours!r}, and in ZetaSQL {theirs!r}")
    for outcome, name in _OUTCOMES.items():
        report.figure(
            f"  {name}", counts[outcome], "", at_most=0 if outcome == "different" else None, decimals=0
        )
