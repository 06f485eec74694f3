"""A scan's definition, for those who run it."""

from dataclasses import dataclass
from typing import Any

from portal.errors import PortalError
from quality_app.specs.shapes import PROFILE, QUALITY, RULE, RULE_KINDS, Json, canonical

NON_NULL, RANGE, SET, REGEX, UNIQUENESS, ROW_CONDITION = ROW_KINDS = tuple(RULE_KINDS)[:6]
STATISTIC, TABLE_CONDITION, ASSERTION, TEMPLATE = tuple(RULE_KINDS)[6:]
NULL_AWARE_KINDS = (RANGE, SET, REGEX, UNIQUENESS)
COLUMN_KINDS = (NON_NULL, *NULL_AWARE_KINDS, STATISTIC)
MOST_RULES = 1000
# The label by which a steward says that no policy hides anything from a scan.
SEES_EVERYTHING = "sees-all-data"
_LONGEST_GIST = 90


@dataclass(frozen=True, eq=False)
class Rule:
    # Dataplex's DataQualityRule.
    body: Json
    # Where to look for it: a file's line, or its number.
    place: str

    @classmethod
    def of(cls, written: Json, number: int) -> "Rule":
        place = f"{written.file}, line {written.line}" if hasattr(written, "line") else f"Rule {number}"  # type: ignore[attr-defined]
        body = canonical(written, RULE)
        # A run's rules have their templates' SQL. No file can give it, since `shaped` drops it.
        if resolved := written.get(TEMPLATE, {}).get("resolvedSql"):
            body[TEMPLATE]["resolvedSql"] = resolved
        return cls(body, place)

    @property
    def kind(self) -> str:
        return next((kind for kind in RULE_KINDS if kind in self.body), "")

    @property
    def terms(self) -> Json:
        return self.body.get(self.kind, {})

    @property
    def column(self) -> str:
        return self.body.get("column", "")

    @property
    def dimension(self) -> str:
        return self.body.get("dimension", "")

    @property
    def threshold(self) -> float:
        return self.body.get("threshold") or 1.0

    @property
    def ignores_null(self) -> bool:
        return self.kind in (*NULL_AWARE_KINDS, TEMPLATE) and self.body.get("ignoreNull", False)

    @property
    def is_suspended(self) -> bool:
        return self.body.get("suspended", False)

    @property
    def is_by_row(self) -> bool:
        return self.kind in ROW_KINDS

    @property
    def sql(self) -> str:
        terms = self.terms
        return terms.get("sqlExpression") or terms.get("sqlStatement") or terms.get("resolvedSql", "")

    @property
    def is_a_query(self) -> bool:
        """Its SQL returns the rows that are wrong."""
        return self.kind == ASSERTION or (self.kind == TEMPLATE and bool(self.sql))

    @property
    def title(self) -> str:
        return self.body.get("name") or self.gist

    @property
    def gist(self) -> str:
        """Returns what it asks for, in a line."""
        column, terms = self.column, self.terms
        text = {
            NON_NULL: f"{column} is not NULL",
            RANGE: _between(column, terms),
            SET: f"{column} is one of {', '.join(terms.get('values', [])[:20] if self.kind == SET else [])}",
            REGEX: f"{column} matches {terms.get('regex')}",
            UNIQUENESS: f"{column} is unique",
            STATISTIC: _between(f"{terms.get('statistic')}({column})", terms),
            ASSERTION: f"no row of {self.sql}" if self.sql else self.body.get("name", ""),
            TEMPLATE: f"{column} follows the template {terms.get('name', '').rpartition('/')[2]}",
        }.get(self.kind, self.sql)
        text = " ".join(text.split())
        return text if len(text) <= _LONGEST_GIST else f"{text[: _LONGEST_GIST - 1]}…"

    @property
    def tolerance(self) -> str:
        """Returns what it lets through, in words. It is empty if every row must pass."""
        parts = [f"{100 * self.threshold:.6g}% of rows must pass"] if self.threshold < 1 else []
        return ", ".join([*parts, "NULL is left out"] if self.ignores_null else parts)

    def error(self, cause: Any) -> PortalError:
        name = f" ({self.body['name']})" if "name" in self.body else ""
        return PortalError(f"{self.place}{name}: {cause}")


def _between(subject: str, bounds: Json) -> str:
    low, high = (bounds.get(key) for key in ("minValue", "maxValue"))
    above, below = ("" if bounds.get(key) else "=" for key in ("strictMinEnabled", "strictMaxEnabled"))
    if low and high:
        return f"{low} <{above} {subject} <{below} {high}"
    return f"{subject} >{above} {low}" if low else f"{subject} <{below} {high}"


class Spec:
    """`definition` has the shape of a DataScan. If it was read from a file, its rules know their lines."""

    def __init__(self, definition: Json) -> None:
        self.is_profile = PROFILE in definition
        self.settings: Json = definition[PROFILE if self.is_profile else QUALITY]
        self.rules = [Rule.of(each, number) for number, each in enumerate(self.settings.get("rules", []), 1)]
        self.row_filter: str = self.settings.get("rowFilter", "")
        self.sampling_percent: float = self.settings.get("samplingPercent") or 100
        self.incremental_field: str = definition.get("executionSpec", {}).get("field", "")
        self.trigger: Json = definition.get("executionSpec", {}).get("trigger", {})
        self.sees_everything = definition.get("labels", {}).get(SEES_EVERYTHING) == "true"

    @property
    def cron(self) -> str:
        return self.trigger.get("schedule", {}).get("cron", "")

    @property
    def active_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if not rule.is_suspended]

    @property
    def results_table(self) -> str:
        return self.settings.get("postScanActions", {}).get("bigqueryExport", {}).get("resultsTable", "")
