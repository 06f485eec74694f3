"""What went wrong, by statement, in words that quote no literal."""

import re
from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property

from lineage_app.tracing.redaction import certain_until, redact
from lineage_app.tracing.results import Problem, Trace
from lineage_app.tracing.steps import Step

_SHOWN_TOKENS = 60
_SHOWN_CHARACTERS = 160
_SHOWN_REASONS = 3


class Problems:
    def __init__(self, sql: str, trace: Trace) -> None:
        self._sql, self._trace = sql, trace
        # A loop's statements are traced more than once.
        self._noted: set[tuple[int, int]] = set()

    def unparsed(self, step: Step, message: str) -> None:
        self._note(self._trace.unparsed, step, message)

    def untraced(self, step: Step, reasons: Collection[str]) -> None:
        if reasons:
            self._note(self._trace.untraced, step, " ".join(sorted(reasons)[:_SHOWN_REASONS]))

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self._sql)]

    @cached_property
    def _certain_until(self) -> int:
        return certain_until(self._sql)

    def _note(self, problems: list[Problem], step: Step, message: str) -> None:
        if not step.tokens or (key := (id(problems), step.tokens[0].start)) in self._noted:
            return
        self._noted.add(key)
        start, last = step.tokens[0].start, step.tokens[:_SHOWN_TOKENS][-1]
        end = min(last.end, self._certain_until)
        shown = " ".join(redact(self._sql[start:end]).split())[:_SHOWN_CHARACTERS]
        if start > end:
            # This may be no statement, but the inside of a literal.
            message = "The statement follows a quote that is not closed, and cannot be traced in full."
        problems.append(Problem(bisect_left(self._line_ends, start) + 1, message, shown))
