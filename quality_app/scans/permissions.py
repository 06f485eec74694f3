"""Who may try, save, run and read a rule. One right covers all four.

A rule's counts and failing rows can give a value away, one guess at a time. So a rule that tests the values
of a sensitive column needs the right to see them, and one that reads another table needs sight of that.
"""

import contextlib
import re
from typing import Self

from catalog_app.entries.hidden_names import HiddenNames
from catalog_app.entries.models import Entry
from lineage_app.graph.cards import top_level
from lineage_app.personal_data.propagation import guarded_columns
from portal.accounts.viewer import Viewer
from portal.errors import NotAllowed, PortalError
from quality_app.scans.models import Scan
from quality_app.scans.rule_templates import resolved_rule
from quality_app.specs import model
from quality_app.specs.model import Rule, Spec
from quality_app.specs.shapes import Json

_COUNTS = (
    "evaluatedCount",
    "passedCount",
    "nullCount",
    "passRatio",
    "assertionRowCount",
    "debugQueriesResultSets",
)


def full_table_id(name: str, beside: str) -> str:
    """A name that leaves out the project or the dataset takes them from the table `beside`."""
    return ".".join([*beside.rsplit(".", 2)[: max(0, 2 - name.count("."))], name])


class RuleAccess:
    """What one reader may know of the rules on one table."""

    def __init__(self, table_id: str, names: HiddenNames, *, sees_sensitive: bool) -> None:
        self._table_id, self._names, self._sees_sensitive = table_id, names, sees_sensitive
        self._guarded_by_table: dict[str, set[str]] = {}

    @classmethod
    def for_user(cls, table_id: str, user: Viewer) -> Self:
        return cls(table_id, HiddenNames.for_user(user), sees_sensitive=user.can_see_sensitive)

    @classmethod
    def for_anyone(cls, scan: Scan) -> Self:
        """Returns the access that fits an alert or a summary, which all who see the scan may read."""
        return cls(scan.table_id, HiddenNames.for_readers_of(scan.scope_id), sees_sensitive=False)

    def shown_text(self, text: str) -> str:
        return self._names.in_text(text, self._table_id)

    def shown_json(self, value: Json) -> Json:
        return self._names.in_json(value, self._table_id)

    def shown_result(self, result: Json, definition: Json) -> Json:
        """A rule that the reader may not run keeps its verdict, and loses its counts."""
        if "rules" not in result:
            return self.shown_json(result)
        rules = [
            each
            if self.may_read(Rule.of(each.get("rule", {}), 0), definition)
            else {key: value for key, value in each.items() if key not in _COUNTS} | {"countsHidden": True}
            for each in result["rules"]
        ]
        return self.shown_json(result | {"rules": rules})

    def may_read(self, rule: Rule, definition: Json) -> bool:
        return not (self._objection_to(rule) or self._objection_to_filter(definition))

    def check(self, definition: Json, rules: list[Rule] | None = None) -> None:
        """Raises NotAllowed. It checks the definition's active rules, unless others are given."""
        for rule in Spec(definition).active_rules if rules is None else rules:
            if objection := self._objection_to(rule):
                raise NotAllowed(f"The rule “{self.shown_text(rule.title)}” {objection}")
        if objection := self._objection_to_filter(definition):
            raise NotAllowed(f"The scan's row filter {objection}")

    def _objection_to_filter(self, definition: Json) -> str:
        if not (condition := Spec(definition).row_filter):
            return ""
        return self._objection_to(Rule({model.ROW_CONDITION: {"sqlExpression": condition}}, ""))

    def _objection_to(self, rule: Rule) -> str:
        if rule.kind == model.TEMPLATE and not rule.sql:
            rule = Rule(resolved_rule(rule.body, self._table_id), rule.place)
        if self.shown_json(rule.terms) != rule.terms:
            return "reads a table that you may not see."
        if not self._sees_sensitive and self._tests_guarded_values(rule):
            return "tests sensitive values, so you need the right to see them."
        return ""

    def _tests_guarded_values(self, rule: Rule) -> bool:
        # Another tool's test has no terms, and cannot be aimed from here.
        if rule.kind in (model.NON_NULL, model.UNIQUENESS) or not rule.terms:
            return False
        if rule.kind == model.TEMPLATE and not rule.sql:
            # An unknown template may read any column.
            return bool(self._guarded(self._table_id))
        if not rule.sql:
            return top_level(rule.column) in self._guarded(self._table_id)
        from quality_app.specs import sql

        tables, tree = [self._table_id], None
        with contextlib.suppress(PortalError):
            tree = sql.of_rule(rule)
            tables += [full_table_id(name, self._table_id) for name in sql.other_tables(tree)]
        if not (guarded := set().union(*map(self._guarded, tables))):
            return False
        if tree is None or sql.reads_unnamed_columns(tree):
            return True
        return not guarded.isdisjoint(map(top_level, [*sql.names_in(tree), *re.findall(r"\w+", rule.sql)]))

    def _guarded(self, table_id: str) -> set[str]:
        if table_id not in self._guarded_by_table:
            entry = Entry.objects.holding(table_id).first()
            self._guarded_by_table[table_id] = guarded_columns(entry) if entry else set()
        return self._guarded_by_table[table_id]
