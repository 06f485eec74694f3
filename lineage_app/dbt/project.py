"""What the portal keeps of a dbt or Dataform project."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

LONGEST_DESCRIPTION = 20_000
DBT, DATAFORM = "dbt", "dataform"


@dataclass
class Resource:
    id: str
    kind: str
    name: str
    # Database, schema and table. Empty for an exposure or a metric.
    relation: list[str]
    materialized: str
    parents: list[str]
    sql: str
    description: str
    owner: list[str]
    tags: list[str]
    path: str
    url: str
    # Each has a name, a type and a description, and may have tags and meta.
    columns: list[dict[str, Any]] = field(default_factory=list)
    # Whether the catalog or a contract gave the columns, so that they are all there and in order.
    is_catalogued: bool = False
    deprecation_date: str = ""
    # Of its file. Empty for a source.
    checksum: str = ""
    has_contract: bool = False
    meta: dict[str, str] = field(default_factory=dict)
    # The tests that are declared on it, each with a kind and a column, and mostly with a name.
    tests: list[dict[str, str]] = field(default_factory=list)
    # It is the name by which the project refers to it.
    model: str = ""
    # Its SQL is whole statements, which name what they write.
    is_script: bool = False
    # Its config merges, partitions or clusters by these.
    key_columns: list[str] = field(default_factory=list)


@dataclass
class Test:
    name: str
    kind: str
    column: str
    subject: str
    parents: list[str]
    sql: str = ""


@dataclass
class Result:
    id: str
    status: str
    started_at: datetime
    ended_at: datetime
    failures: int | None
    rows: int | None = None


@dataclass
class Project:
    name: str
    adapter: str
    generated_at: datetime
    resources: dict[str, Resource]
    tests: dict[str, Test]
    invocation: str = ""
    results: list[Result] = field(default_factory=list)
    # Why a resource could not be read, by its id.
    problems: dict[str, str] = field(default_factory=dict)
    tool: str = DBT

    def declare_tests(self) -> None:
        """Lists each test on its subject. One that reads another dataset goes without its telling name."""
        for test in self.tests.values():
            if subject := self.resources.get(test.subject):
                read = (self.resources[each].relation for each in test.parents if each in self.resources)
                is_local = all(each[:2] == subject.relation[:2] for each in read)
                name = test.name if is_local else ""
                subject.tests.append({"name": name, "kind": test.kind, "column": test.column})


def keep_known(project: Project, earlier: Mapping[str, Resource]) -> None:
    """`dbt run --select` compiles only some models, and writes no catalog. The unchanged keep theirs.

    A resource that could not be read stays as it was.
    """
    project.resources |= {key: earlier[key] for key in project.problems if key in earlier}
    for key, new in project.resources.items():
        old = earlier.get(key)
        if not old or (old.checksum, old.relation) != (new.checksum, new.relation):
            continue
        if new.checksum and not new.sql and _read_by(key, earlier) == _read_by(key, project.resources):
            new.sql = old.sql
        if old.is_catalogued and not new.is_catalogued and (new.checksum or new.kind == "source"):
            documented = {each["name"].lower(): each for each in new.columns}
            new.is_catalogued = True
            new.columns = [
                documented.get(each["name"].lower(), {"description": ""})
                | {"name": each["name"], "type": each["type"]}
                for each in old.columns
            ]


def _read_by(key: str, resources: Mapping[str, Resource]) -> dict[str, object]:
    """Returns what a model's compiled SQL holds of others: their names, and the SQL of ephemeral ones."""
    read: dict[str, object] = {}
    waiting = list(resources[key].parents)
    while waiting:
        if (parent := resources.get(waiting.pop())) and parent.id not in read:
            is_inlined = parent.materialized == "ephemeral"
            read[parent.id] = parent.checksum if is_inlined else parent.relation
            waiting += parent.parents if is_inlined else []
    return read
