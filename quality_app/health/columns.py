"""Works out which columns a rule or a failure is about."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from catalog_app.entries.models import Entry
from lineage_app.graph.cards import top_level
from portal.accounts.viewer import Viewer
from portal.errors import PortalError
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.specs import model
from quality_app.specs.model import Rule, Spec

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


def rules_naming(gone: Mapping[Entry, Collection[str]], viewer: Viewer) -> Iterator[dict[str, Any]]:
    """Yields the rules that name one of these columns. An empty name stands for the whole table."""
    scans = Scan.objects.visible_to(viewer).with_rules().filter(entry__in=gone).select_related("entry")
    for scan in scans.order_by("id"):
        assert scan.entry is not None
        access, names = RuleAccess.for_user(scan.table_id, viewer), set(gone[scan.entry])
        for rule in Spec(access.shown_json(scan.definition)).rules:
            if "" in names or not names.isdisjoint(map(top_level, columns_in(rule))):
                yield {"scan": scan.name, "table": scan.table_id, "rule": rule.title[:200]}
