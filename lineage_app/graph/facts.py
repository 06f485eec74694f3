"""What an origin says, before it is stored."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from catalog_app.entries.names import key_of
from lineage_app.graph.names import fqn_in_sql
from lineage_app.json_fields import storable

if TYPE_CHECKING:
    from lineage_app.tracing import Trace

Pair = tuple[str, str]
_MOST_NOTES = 20


@dataclass
class Columns:
    flows: set[Pair] = field(default_factory=set)
    indirect: set[str] = field(default_factory=set)
    is_complete: bool = False

    def merged(self, other: "Columns | None") -> "Columns":
        if other is None:
            return self
        is_complete = self.is_complete and other.is_complete
        return Columns(self.flows | other.flows, self.indirect | other.indirect, is_complete)


# By the canonical names of source and target. None says nothing of columns.
Flows = dict[Pair, Columns | None]


class ProcessFacts(NamedTuple):
    origin: str
    namespace: str
    name: str
    # It tells processes apart, where their names do not.
    identity: str = ""

    @property
    def key(self) -> uuid.UUID:
        return key_of(f"{self.origin}\n{self.namespace}\n{self.identity or self.name}")


class RunFacts(NamedTuple):
    run_id: str
    state: str
    started_at: datetime
    last_event_at: datetime
    inputs: list[str]
    outputs: list[str]
    account: str = ""
    # The rows that it wrote, for those of its outputs where that was said.
    written: Mapping[str, int] = {}


@dataclass
class Claim:
    """What an origin says that one process reads and writes."""

    process: ProcessFacts
    at: datetime
    flows: Flows
    # Which of the process's earlier links it replaces: all, those into the same targets, or none.
    replaces: Literal["all", "targets", "none"] = "none"
    since: datetime | None = None
    columns_at: datetime | None = None
    # With its literals. None leaves the stored SQL as it is.
    sql: str | None = None
    notes: list[str] = field(default_factory=list)
    runs: list[RunFacts] = field(default_factory=list)


class AssertionFacts(NamedTuple):
    fqn: str
    run_id: str
    name: str
    kind: str
    column: str
    outcome: str
    failures: int | None
    at: datetime


def flows_in(trace: "Trace") -> Flows:
    flows: Flows = {}
    for flow in trace.flows:
        pair = fqn_in_sql(flow.source), fqn_in_sql(flow.target)
        # An escape in a quoted name can make a NUL.
        indirect = set(map(storable, flow.indirect))
        columns = Columns({(storable(a), storable(b)) for a, b in flow.columns}, indirect, flow.is_complete)
        if "://" in flow.target:
            # The tracer gives files no columns, and personal data does leave through an export.
            columns = Columns({(name, name) for name in indirect}, set(), flow.is_complete)
        if all(pair):
            flows[pair] = columns.merged(flows.get(pair))
    return flows


def notes_on(trace: "Trace") -> list[str]:
    problems = [*trace.unparsed, *trace.untraced][:_MOST_NOTES]
    return [storable(f"Line {each.line}: {each.message}") for each in problems]
