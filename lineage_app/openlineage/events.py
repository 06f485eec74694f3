"""Reads a RunEvent, a JobEvent or a DatasetEvent. All of it is checked before anything is stored."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lineage_app.graph.facts import AssertionFacts, Columns, Pair
from lineage_app.graph.names import is_whole, table_in
from lineage_app.json_fields import Fields
from lineage_app.openlineage.names import fqn_of_dataset, written_fqn
from portal.errors import PortalError

LARGEST_EVENT = 20_000_000
MOST_LINKS = 10_000
_LONGEST_COLUMN = 300
_STATES = {"COMPLETE": "succeeded", "FAIL": "failed", "ABORT": "cancelled"}
_STATES |= dict.fromkeys(["START", "RUNNING", "OTHER", ""], "running")


@dataclass
class Event:
    at: datetime
    # Both are empty in a DatasetEvent.
    namespace: str = ""
    job: str = ""
    # Both are empty unless it is a RunEvent.
    run_id: str = ""
    state: str = ""
    sql: str = ""
    inputs: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)
    columns: dict[Pair, Columns] = field(default_factory=lambda: defaultdict(Columns))
    # The name that a dataset goes by, for each of its other names.
    symlinks: dict[str, str] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    written: dict[str, int] = field(default_factory=dict)
    assertions: list[AssertionFacts] = field(default_factory=list)


def read_event(body: Any) -> Event:
    given = Fields(body)
    at = given.time("eventTime", needed=True)
    assert at is not None
    event = Event(at)
    if given.values.get("job") is None and given.values.get("dataset") is not None:
        _add_dataset(event, given.object("dataset"), event.outputs)
        return event
    job = given.object("job", needed=True)
    event.namespace, event.job = job.text("namespace", needed=True), job.text("name", needed=True)
    event.sql = job.object("facets").object("sql").prose("query")
    if given.values.get("run") is not None:
        event.run_id = given.object("run").text("runId", needed=True, most=300)
        if (kind := given.text("eventType", most=100).upper()) not in _STATES:
            raise given.error("eventType", f"is {kind}, and not one of {', '.join(filter(None, _STATES))}")
        event.state = _STATES[kind]
    for side, found in (("inputs", event.inputs), ("outputs", event.outputs)):
        for dataset in given.objects(side):
            _add_dataset(event, dataset, found)
    check_size(len(event.inputs), len(event.outputs))
    return event


def check_size(inputs: int, outputs: int) -> None:
    if max(inputs, 1) * max(outputs, 1) > MOST_LINKS:
        raise PortalError(f"{inputs:,} inputs and {outputs:,} outputs make over {MOST_LINKS:,} links.")


def _fqn(dataset: Fields) -> str:
    return fqn_of_dataset(
        dataset.text("namespace", needed=True, most=1000), dataset.text("name", needed=True)
    )


def _add_dataset(event: Event, dataset: Fields, found: set[str]) -> None:
    fqn, facets = _fqn(dataset), dataset.object("facets")
    _check_schema(facets.object("schema"), 0)
    others = [_fqn(each) for each in facets.object("symlinks").objects("identifiers")]
    if not fqn:
        return
    found.add(fqn)
    event.symlinks |= {other: fqn for other in others if other and other != fqn}
    for holder in (facets, dataset.object("inputFacets"), dataset.object("outputFacets")):
        said = holder.object("dataQualityAssertions").objects("assertions")
        event.assertions += [_assertion(event, fqn, each) for each in said]
    if found is event.outputs:
        _add_columns(event, fqn, facets.object("columnLineage"))
        if (rows := dataset.object("outputFacets").object("outputStatistics").count("rowCount")) is not None:
            event.written[fqn] = rows
        change = facets.object("lifecycleStateChange")
        leaving = {"DROP": dataset, "RENAME": change.object("previousIdentifier")}
        gone = leaving.get(change.text("lifecycleStateChange"))
        if gone and (name := _fqn(gone)) and is_whole(written_fqn(gone.text("namespace"), gone.text("name"))):
            event.dropped.add(name)


def _check_schema(record: Fields, depth: int) -> None:
    for each in record.objects("fields") if depth < 20 else ():
        each.get("name", str, needed=True)
        if each.values.get("fields"):
            _check_schema(each, depth + 1)


def _column(name: str, fqn: str) -> str:
    """A member goes by its record. Outside BigQuery a dot may be a part of the name."""
    return (name.partition(".")[0] if table_in(fqn) else name).lower()[:_LONGEST_COLUMN]


def _add_columns(event: Event, target: str, facet: Fields) -> None:
    used = [
        (name, each)
        for name, column in facet.object("fields").members()
        for each in column.objects("inputFields")
    ]
    used += [("", each) for each in facet.objects("dataset")]
    kinds = [{step.text("type") for step in each.objects("transformations")} for _, each in used]
    # A producer that tells direct from indirect use also tells of joins and filters.
    is_complete = all(kind or not name for (name, _), kind in zip(used, kinds, strict=True))
    for (name, each), kind in zip(used, kinds, strict=True):
        if source := _fqn(each):
            event.inputs.add(source)
            columns, column = event.columns[source, target], _column(each.text("field", needed=True), source)
            columns.is_complete = is_complete
            if name and kind != {"INDIRECT"}:
                columns.flows.add((column, _column(name, target)))
            if not name or "INDIRECT" in kind:
                columns.indirect.add(column)


def _assertion(event: Event, fqn: str, said: Fields) -> AssertionFacts:
    kind, column = said.text("assertion", needed=True), said.text("column")
    failed = "warned" if said.text("severity").lower() == "warn" else "failed"
    outcome = "passed" if said.get("success", bool, needed=True) else failed
    # Only a count is kept. Another value may be a cell's.
    actual, is_count = str(said.values.get("actual")), str(said.values.get("expected")) == "0"
    failures = (
        int(actual) if is_count and actual.isascii() and actual.isdecimal() and len(actual) < 19 else None
    )
    name = said.text("name") or " ".join(filter(None, [kind, column]))
    return AssertionFacts(
        fqn, event.run_id or event.at.isoformat(), name, kind, column, outcome, failures, event.at
    )
