"""Makes scans and runs of dbt's test results and OpenLineage's assertions."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.entries.names import key_of
from lineage_app.graph.cards import cards_for
from lineage_app.graph.models import Assertion
from lineage_app.graph.names import label_of
from portal.db.rows import insert_rows, new_row, update_rows
from portal.sources.services import portal_source
from quality_app.definitions.services import scope_of
from quality_app.runs.services import Ending, State, end_runs, versions_of
from quality_app.scans.models import Scan, ScanRun
from quality_app.specs import model
from quality_app.specs.shapes import QUALITY, Json

_NEWS_FOR = timedelta(days=1)
# A run of some of the tests must not look as if a broken one worked again.
_ERROR_STANDS_FOR = timedelta(days=7)
_KINDS = {"not_null": (model.NON_NULL, "COMPLETENESS"), "unique": (model.UNIQUENESS, "UNIQUENESS")}
_DIMENSIONS = {"relationships": "CONSISTENCY", "freshness": "FRESHNESS", "row_count": "VOLUME"}
Outcome = Assertion.Outcome


def take_assertions(stored: list[Assertion]) -> None:
    runs = defaultdict(set)
    for each in sorted(stored, key=lambda each: each.at):
        runs[each.origin, each.suite, each.run_id].add(each.node_id)
    for (origin, suite, run_id), nodes in runs.items():
        of_suite = Assertion.objects.filter(node__any=list(nodes), origin=origin, suite=suite)
        _store_runs(origin, suite, run_id, _by_node(of_suite, run_id))


def _by_node(of_suite: QuerySet[Assertion], run_id: str) -> dict[int, list[Assertion]]:
    """Returns the run's results, with the recent errors of the tests that it left out."""
    said = defaultdict(list)
    for each in of_suite.filter(run_id=run_id).order_by("name", "column"):
        said[each.node_id].append(each)
    times = {node: max(each.at for each in own) for node, own in said.items()}
    errors = of_suite.filter(outcome=Outcome.ERROR, at__gt=min(times.values()) - _ERROR_STANDS_FOR)
    for node in set(errors.values_list("node", flat=True)):
        lately = of_suite.filter(node=node, at__lte=times[node], at__gt=times[node] - _ERROR_STANDS_FOR)
        ran = {(each.name, each.column) for each in said[node]}
        said[node] += [
            each
            for each in lately.order_by("name", "column", "-at").distinct("name", "column")
            if each.outcome == Outcome.ERROR and (each.name, each.column) not in ran
        ]
    return said


def _rule_result(said: Assertion) -> Json:
    usual = (model.ASSERTION, _DIMENSIONS.get(said.kind, "VALIDITY"))
    kind, dimension = _KINDS.get(said.kind, usual) if said.column else usual
    rule: Json = {"name": said.name, "column": said.column, "dimension": dimension, kind: {}}
    # dbt's test of uniqueness passes over NULLs.
    rule |= {"ignoreNull": True} if kind == model.UNIQUENESS else {}
    outcome = "could not run" if said.outcome == Outcome.ERROR else said.outcome
    result = {"rule": rule, "passed": said.outcome in (Outcome.PASSED, Outcome.WARNED), "outcome": outcome}
    return result | ({"assertionRowCount": str(said.failures)} if said.failures is not None else {})


def _store_runs(origin: str, suite: str, run_id: str, said: dict[int, list[Assertion]]) -> None:
    from quality_app.engine.results import quality_result

    results: dict[int, Json] = {
        node: quality_result(list(map(_rule_result, own)), None) | {"origin": origin}
        for node, own in said.items()
    }
    definitions = {
        node: {QUALITY: {"rules": [each["rule"] for each in result["rules"]]}}
        for node, result in results.items()
    }
    scans, new = _scans_for(origin, suite, definitions)
    names = {node: f"{scan.full_name}/runs/{run_id}" for node, scan in scans.items()}
    # A later event of the same run may bring more results.
    earlier = ScanRun.objects.exclude(job_name="").filter(job_name__in=list(names.values()))
    earlier.update(ended_at=None)
    known, endings, now = {each.job_name: each for each in earlier}, [], timezone.now()
    for node, spec in zip(definitions, versions_of(list(definitions.values())), strict=True):
        # A run dated ahead would stay the last word, and silence those that follow.
        at, outcomes = min(max(each.at for each in said[node]), now), {each.outcome for each in said[node]}
        fields = {"spec_id": spec.pk, "clock": at, "started_at": at}
        run = known.get(names[node]) or new_row(
            ScanRun, scan_id=scans[node].pk, job_name=names[node], trigger=ScanRun.Trigger.PIPELINE, **fields
        )
        is_broken = Outcome.ERROR in outcomes and Outcome.FAILED not in outcomes
        fields |= {"ended_at": at, "message": "A test ended in an error." if is_broken else ""}
        state = State.SUCCEEDED_WITH_ERRORS if is_broken else State.SUCCEEDED
        endings.append(Ending(run, state, results[node], node in new or at < now - _NEWS_FOR, fields))
    insert_rows([each.run for each in endings if not each.run.pk])
    end_runs(endings)


def _scans_for(origin: str, suite: str, definitions: Mapping[int, Json]) -> tuple[dict[int, Scan], set[int]]:
    """Returns each node's scan with its new definition, and the nodes that had no scan."""
    nodes = {f"{origin}:{key_of(f'{node} {suite}').hex}": node for node in definitions}
    scans = {
        nodes[each.full_name]: each for each in Scan.objects.all_locked(full_name__in=list(nodes)).values()
    }
    changed = {
        node: scan for node, scan in scans.items() if scan.deleted_at or scan.definition != definitions[node]
    }
    for node, scan in changed.items():
        scan.definition, scan.deleted_at = definitions[node], None
    update_rows(list(changed.values()), ["definition", "deleted_at"])
    if not (missing := {node: name for name, node in nodes.items() if node not in scans}):
        return scans, set()
    cards, source = cards_for(missing), portal_source()
    entries = Entry.objects.filter(pk__any=[each.entry_id for each in cards.values() if each.entry_id])
    scopes = dict(entries.values_list("pk", "scope"))
    for node, full_name in missing.items():
        entry, table = cards[node].entry_id, label_of(cards[node].fqn)
        scans[node] = new_row(
            Scan,
            name=f"dbt {suite}"[-63:] if origin == Scan.Runner.DBT else suite[-63:],
            full_name=full_name,
            kind=Scan.Kind.QUALITY,
            runner=origin,
            source_id=source.pk,
            scope_id=scopes[entry] if entry else scope_of(table, source),
            entry_id=entry,
            table=table,
            definition=definitions[node],
        )
    insert_rows([scans[node] for node in missing])
    return scans, set(missing)
