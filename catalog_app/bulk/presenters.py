"""A row of a bulk change in words."""

from dataclasses import dataclass

from catalog_app.bulk.models import BulkRow
from catalog_app.ownership.claims import as_readable_text


@dataclass(frozen=True)
class FieldChange:
    type: str
    field: str
    before: str
    after: str


def changes_in(row: BulkRow) -> list[FieldChange]:
    return [
        FieldChange(step["type"], field, as_readable_text(before[field]), as_readable_text(after))
        for step in row.steps
        for before in [step["before"] | step.get("covered", {})]
        for field, after in sorted(step["after"].items(), key=lambda each: each[0] != "team")
    ]
