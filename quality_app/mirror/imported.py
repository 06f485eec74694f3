"""Makes scans and runs of dbt's test results and OpenLineage's assertions."""

from collections import defaultdict
from datetime import timedelta

from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.entries.names import key_of
from lineage_app.graph.cards import cards_for
from lineage_app.graph.models import Assertion
from lineage_app.graph.names import label_of
from portal.sources.services import portal_source
from quality_app.definitions.services import scope_of
from quality_app.runs.services import State, end_run, version_of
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
    runs = defaultdict(list)
    for each in sorted(stored, key=lambda each: each.at):
        runs[each.node_id, each.origin, each.suite, each.run_id].append(each)
    for (node, origin, suite, run_id), _ in sorted(runs.items(), key=lambda each: each[0][:3]):
        of_suite = Assertion.objects.filter(node=node, origin=origin, suite=suite)
        own = list(of_suite.filter(run_id=run_id).order_by("name", "column"))
        at = max(each.at for each in own)
        last = of_suite.filter(at__lte=at, at__gt=at - _ERROR_STANDS_FOR).order_by("name", "column", "-at")
        ran = {(each.name, each.column) for each in own}
        own += [
            each
            for each in last.distinct("name", "column")
            if each.outcome == Outcome.ERROR and (each.name, each.column) not in ran
        ]
        _store_run(node, own, run_id)


def _rule_result(said: Assertion) -> Json:
    usual = (model.ASSERTION, _DIMENSIONS.get(said.kind, "VALIDITY"))
    kind, dimension = _KINDS.get(said.kind, usual) if said.column else usual
    rule: Json = {"name": said.name, "column": said.column, "dimension": dimension, kind: {}}
    # dbt's test of uniqueness passes over NULLs.
    rule |= {"ignoreNull": True} if kind == model.UNIQUENESS else {}
    outcome = "could not run" if said.outcome == Outcome.ERROR else said.outcome
    result = {"rule": rule, "passed": said.outcome in (Outcome.PASSED, Outcome.WARNED), "outcome": outcome}
    return result | ({"assertionRowCount": str(said.failures)} if said.failures is not None else {})


def _store_run(node: int, said: list[Assertion], run_id: str) -> None:
    from quality_app.engine.results import quality_result

    origin, suite = said[0].origin, said[0].suite
    # A run dated ahead would stay the last word, and silence those that follow.
    at = min(max(each.at for each in said), timezone.now())
    result: Json = quality_result(list(map(_rule_result, said)), None) | {"origin": origin}
    definition = {QUALITY: {"rules": [each["rule"] for each in result["rules"]]}}
    scan, is_new = _scan_for(node, origin, suite, definition)
    name, outcomes = f"{scan.full_name}/runs/{run_id}", {each.outcome for each in said}
    values = {"spec": version_of(definition), "clock": at, "started_at": at, "ended_at": None}
    # A later event of the same run may bring more results.
    run, _ = ScanRun.objects.update_or_create(
        job_name=name, defaults=values | {"scan": scan, "trigger": ScanRun.Trigger.PIPELINE}
    )
    is_broken = Outcome.ERROR in outcomes and Outcome.FAILED not in outcomes
    end_run(
        run,
        State.SUCCEEDED_WITH_ERRORS if is_broken else State.SUCCEEDED,
        result=result,
        message="A test ended in an error." if is_broken else "",
        ended_at=at,
        quietly=is_new or at < timezone.now() - _NEWS_FOR,
    )


def _scan_for(node: int, origin: str, suite: str, definition: Json) -> tuple[Scan, bool]:
    full_name = f"{origin}:{key_of(f'{node} {suite}').hex}"
    scan = Scan.objects.select_for_update(no_key=True).filter(full_name=full_name).first()
    if scan:
        Scan.objects.filter(pk=scan.pk).update(definition=definition, deleted_at=None)
        return scan, False
    card, source = cards_for([node])[node], portal_source()
    entry, table = Entry.objects.filter(pk__in=[card.entry_id]).first(), label_of(card.fqn)
    return Scan.objects.create(
        name=f"{'dbt ' * (origin == Scan.Runner.DBT)}{suite}"[-63:],
        full_name=full_name,
        kind=Scan.Kind.QUALITY,
        runner=origin,
        source=source,
        scope_id=entry.scope_id if entry else scope_of(table, source),
        entry=entry,
        table=table,
        definition=definition,
    ), True
