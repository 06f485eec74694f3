"""Lists the rules that stand on a table and its columns as data-rules aspects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.fields import as_text
from catalog_app.entries.models import Entry
from portal.accounts.models import User
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.rule_templates import entry_of_template


class CatalogRule(NamedTuple):
    name: str
    column: str
    dimension: str
    template: str
    # Empty unless the template is in the catalog, and the reader may see it.
    template_url: str
    settings: str
    is_suspended: bool


def _record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def catalog_rules(entry: Entry, user: User) -> Iterator[CatalogRule]:
    access = RuleAccess.for_user(entry.table_id, user)
    for aspect in aspects_of(entry):
        if not (
            aspect.type.is_system and aspect.type.type_id == "data-rules" and aspect.type.is_readable_by(user)
        ):
            continue
        listed = aspect.data.get("rules")
        for rule in map(_record, listed if isinstance(listed, list) else []):
            reference = _record(rule.get("templateReference"))
            template = entry_of_template(name := as_text(reference.get("name")))
            settings = {
                key: _record(each).get("value", each)
                for key, each in _record(reference.get("values")).items()
            }
            settings |= {key: rule[key] for key in ("threshold", "ignore_null") if rule.get(key)}
            yield CatalogRule(
                as_text(rule.get("name")),
                aspect.path.removeprefix("Schema."),
                as_text(rule.get("dimension")),
                name.rpartition("/")[2],
                template.get_absolute_url()
                if template and template.scope_id not in user.hidden_scope_ids
                else "",
                access.shown_text(", ".join(f"{key}: {as_text(each)}" for key, each in settings.items())),
                bool(rule.get("suspended")),
            )
