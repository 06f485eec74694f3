"""Who has access to a table or a dataset, as far as BigQuery tells."""

from dataclasses import dataclass
from datetime import datetime

from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.entries.models import Entry

_ABILITIES = {
    "dataViewer": "Read",
    "dataEditor": "Read and write",
    "dataOwner": "Read, write and share",
    "admin": "Read, write and share",
    "metadataViewer": "See metadata",
}
_EVERYONE = ("allUsers", "allAuthenticatedUsers")


@dataclass(frozen=True)
class Grant:
    member: str
    role: str
    granted_on: str

    @property
    def ability(self) -> str:
        return _ABILITIES.get(self.role.removeprefix("roles/bigquery."), self.role)

    @property
    def is_public(self) -> bool:
        return self.member in _EVERYONE


@dataclass(frozen=True)
class Access:
    grants: list[Grant]
    dataset_read_at: datetime | None
    table_read_at: datetime | None
    problem: str
    policy_tags: dict[str, list[str]]


def access_to(entry: Entry) -> Access:
    rows = BigQueryFacts.objects.filter(entry__name_key__in=[entry.name_key, entry.parent_key])
    by_level = {"table" if row.pk == entry.pk and entry.is_table else "dataset": row for row in rows}
    grants = [
        Grant(each["member"], each["role"], level)
        for level, row in by_level.items()
        for each in row.grants or []
    ]
    dataset, table = by_level.get("dataset"), by_level.get("table")
    return Access(
        grants=sorted(grants, key=lambda each: (not each.is_public, each.ability, each.member)),
        dataset_read_at=dataset.grants_read_at if dataset else None,
        table_read_at=table.grants_read_at if table else None,
        problem=next((row.problem for row in by_level.values() if row.problem), ""),
        policy_tags=table.policy_tags if table else {},
    )
