"""The lineage in a dbt project. Its references give the edges, and its compiled SQL the columns."""

from collections.abc import Callable, Iterable, Iterator

from lineage_app.dbt.project import Project, Resource, Test
from lineage_app.graph import names
from lineage_app.graph.facts import (
    AssertionFacts,
    Claim,
    Columns,
    Flows,
    ProcessFacts,
    RunFacts,
    flows_in,
    notes_on,
)

_OUTCOMES = {"pass": "passed", "success": "passed", "warn": "warned", "fail": "failed", "error": "error"}
_RUN_STATES = {"success": "succeeded", "error": "failed", "partial success": "failed"}


def is_stored(resource: Resource) -> bool:
    return resource.materialized != "ephemeral"


def written_fqn(project: Project, resource: Resource) -> str:
    if not resource.relation:
        return f"custom:dbt.{resource.id}"
    return names.joined(project.adapter, *resource.relation)


def fqn_of(project: Project, resource: Resource) -> str:
    return names.canonical(written_fqn(project, resource))


def process_of(project: Project, resource: Resource) -> ProcessFacts:
    return ProcessFacts(project.tool, project.name, resource.id)


def _stored_parents(project: Project, child: Resource | Test) -> Iterator[Resource]:
    """Yields the parents that are tables. An ephemeral model is replaced by its own parents."""
    waiting, seen = list(child.parents), {child.id} if isinstance(child, Resource) else set()
    while waiting:
        if (parent := project.resources.get(waiting.pop())) and parent.id not in seen:
            seen.add(parent.id)
            if is_stored(parent):
                yield parent
            else:
                waiting += parent.parents


class Tracer:
    """Give it parents before their children: what a model selects may be all that is known of its columns."""

    def __init__(self, project: Project, in_catalog: Callable[[str], list[str] | None]) -> None:
        self._project, self._in_catalog = project, in_catalog
        self.columns = {
            ".".join(each.relation): [column["name"] for column in each.columns]
            for each in project.resources.values()
            if each.is_catalogued
        }

    def _schema(self, table_id: str) -> list[str] | None:
        return self.columns.get(table_id) or self._in_catalog(table_id)

    def claim(self, resource: Resource) -> Claim:
        from lineage_app.tracing import trace_sql

        project, target = self._project, fqn_of(self._project, resource)
        sources = filter(None, (fqn_of(project, each) for each in _stored_parents(project, resource)))
        flows: Flows = {(source, target): Columns() for source in sources if target and is_stored(resource)}
        claim = Claim(process_of(project, resource), project.generated_at, flows, "all", sql=resource.sql)
        if resource.sql and project.adapter == "bigquery":
            table_id = ".".join(resource.relation)
            own = "" if resource.is_script else table_id
            trace = trace_sql(resource.sql, project=resource.relation[0], schemas=self._schema, target=own)
            traced = flows_in(trace)
            flows |= {pair: traced[pair] for pair in traced if pair[1] == target or resource.is_script}
            claim.notes = notes_on(trace)
            if made := trace.written.get(table_id):
                # The SQL is newer than any catalog.
                self.columns[table_id] = made
        elif flows and resource.relation:
            claim.notes = ["Columns are traced only in compiled SQL for BigQuery."]
        return claim


def in_build_order(project: Project) -> list[Resource]:
    """Returns the resources that make links, parents first. A ring is cut anywhere."""
    ordered: dict[str, Resource] = {}
    started: set[str] = set()
    waiting = list(reversed(project.resources.values()))
    while waiting:
        resource = waiting[-1]
        if resource.id in started:
            ordered.setdefault(waiting.pop().id, resource)
        else:
            started.add(resource.id)
            waiting += [each for each in _stored_parents(project, resource) if each.id not in started]
    return [
        each
        for each in ordered.values()
        if (is_stored(each) or each.is_script) and each.kind not in ("source", "seed")
    ]


def runs_in(project: Project) -> list[Claim]:
    claims = []
    for result in project.results:
        resource, state = project.resources.get(result.id), _RUN_STATES.get(result.status)
        if resource and state and is_stored(resource) and fqn_of(project, resource):
            fqn = fqn_of(project, resource)
            written = {} if result.rows is None else {fqn: result.rows}
            run = RunFacts(
                project.invocation, state, result.started_at, result.ended_at, [], [fqn], written=written
            )
            claims.append(Claim(process_of(project, resource), result.ended_at, {}, runs=[run]))
    return claims


def assertions_in(project: Project) -> list[AssertionFacts]:
    found = []
    for result in project.results:
        test, outcome = project.tests.get(result.id), _OUTCOMES.get(result.status)
        if test and outcome and (subject := project.resources.get(test.subject)) and is_stored(subject):
            said = (
                project.invocation,
                test.name,
                test.kind,
                test.column,
                outcome,
                result.failures,
                result.ended_at,
            )
            found.append(AssertionFacts(fqn_of(project, subject), *said))
    return [each for each in found if each.fqn]


def revealing_names_in(project: Project) -> Iterator[tuple[str, str]]:
    """Yields the name of each test that reads other datasets than its table's, with each of their scopes."""

    def scope_keys(resources: Iterable[Resource]) -> set[str]:
        tables = filter(None, (names.table_in(fqn_of(project, each)) for each in resources))
        return {f"bigquery:{each.project}.{each.dataset}" for each in tables}

    for test in project.tests.values():
        if subject := project.resources.get(test.subject):
            for key in scope_keys(_stored_parents(project, test)) - scope_keys([subject]):
                yield test.name, key
