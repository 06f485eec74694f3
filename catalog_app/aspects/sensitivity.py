"""Which columns are sensitive: those with a policy tag, or with an aspect that classifies them so."""

import re
from collections.abc import Mapping

from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data, is_blank
from catalog_app.aspects.models import AspectType
from catalog_app.entries.columns import columns_of

_CLASSIFIES = re.compile(
    r"(?<![a-z])(pii|phi|pci|gdpr)(?![a-z])|personal|sensitiv|classif|confidential|privacy"
)
_HARMLESS = re.compile(
    r"public|internal|open|none|no|false|low|unclassified|(non|not|no)[-_ ]?(sensitive|pii|personal)"
)
_LEVELS = ("level", "class", "tier", "category")


def marks_sensitive(aspect_type: AspectType, data: Data) -> bool:
    if aspect_type.marks_sensitive != AspectType.Marks.AUTO:
        return aspect_type.marks_sensitive == AspectType.Marks.ALWAYS
    values = {name.lower(): as_text(value).lower() for name, value in data.items() if not is_blank(value)}
    harmless = {name for name in values if _HARMLESS.fullmatch(values[name])}
    telling = {name for name in values if _CLASSIFIES.search(name)}
    if _CLASSIFIES.search(aspect_type.type_id.lower()):
        telling |= {name for name in values if name in _LEVELS}
        # Without a level, only values that are all harmless clear the column: masking NONE does not.
        return bool((telling or values.keys()) - harmless) or not values
    return bool(telling - harmless)


def reasons_by_path(aspects: list[Aspect], policy_tags: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Says why each column is sensitive. Paths are in lower case, since BigQuery ignores their case."""
    reasons = {path.lower(): ["a policy tag"] for path in policy_tags}
    for aspect in aspects:
        if aspect.path and aspect.exists and marks_sensitive(aspect.type, aspect.data):
            reasons.setdefault(aspect.path.removeprefix("Schema.").lower(), []).append(aspect.type.title)
    return reasons


def sensitive_columns(aspects: list[Aspect], policy_tags: Mapping[str, list[str]]) -> list[str]:
    """The members of a sensitive record are sensitive too."""
    if not (marked := reasons_by_path(aspects, policy_tags)):
        return []
    inside, columns = tuple(f"{path}." for path in marked), columns_of(system_data(aspects, "schema"))
    return [each.path for each in columns if (path := each.path.lower()) in marked or path.startswith(inside)]
