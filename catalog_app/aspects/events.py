"""A line in the history of an entry or a term."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Change:
    field: str
    before: str
    after: str


@dataclass(frozen=True)
class Event:
    at: datetime
    action: str
    summary: str
    origin: str
    actor: str
    changes: list[Change]

    @property
    def by(self) -> str:
        return f"by {self.actor}" if self.actor else _PLACES.get(self.origin, "by a command")


_PLACES = {"dataplex": "in Dataplex", "export": "in an export", "files": "in the files", "dbt": "in dbt"}
