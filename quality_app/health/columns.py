"""Works out which columns a failure is about."""

from collections.abc import Iterable

from lineage_app.graph.cards import top_level
from portal.errors import PortalError
from quality_app.specs import model
from quality_app.specs.model import Rule

# Duplicate, missing and late rows make every column's totals wrong.
_ABOUT_ROWS = ("UNIQUENESS", "VOLUME", "FRESHNESS")


def columns_in(rule: Rule) -> list[str]:
    if not rule.sql:
        return [rule.column] if rule.column else []
    from quality_app.specs.lint import columns_of_rule

    try:
        return list(dict.fromkeys(filter(None, columns_of_rule(rule))))
    except PortalError:
        return []


def failing_columns(rules: Iterable[Rule]) -> list[str]:
    """The list is empty where the whole table is in question."""
    columns: dict[str, None] = {}
    for rule in rules:
        is_about_rows = rule.kind == model.UNIQUENESS or rule.dimension.upper() in _ABOUT_ROWS
        if is_about_rows or not (names := columns_in(rule)):
            return []
        columns |= dict.fromkeys(map(top_level, names))
    return list(columns)
