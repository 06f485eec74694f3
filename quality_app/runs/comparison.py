"""Holds the portal's engine against Dataplex, on the rules, the clock and the window of a scan's last job."""

from collections.abc import Iterator

from django.conf import settings

from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.operations.checks import FAILED, OK, WARNING, Finding
from quality_app.definitions.services import scan_named
from quality_app.scans.models import ScanRun


def compare_with_dataplex(name: str) -> Iterator[Finding]:
    from quality_app import reports
    from quality_app.engine.isolation import InBigQuery, Limits
    from quality_app.engine.scans import run_scan
    from quality_app.scans.tables import place_of
    from quality_app.specs.model import Spec
    from quality_app.specs.shapes import QUALITY

    scan = scan_named(name, SYSTEM)
    run = scan.runs.filter(state=ScanRun.State.SUCCEEDED).exclude(trigger=ScanRun.Trigger.RECHECK).first()
    if not (scan.is_in_dataplex and run and run.result.get("rules")):
        raise PortalError(f"The portal has no verdicts from Dataplex for {scan.name}.")
    definition, rules = run.spec.definition, [each.get("rule", {}) for each in run.result["rules"]]
    spec = Spec(definition | {QUALITY: definition[QUALITY] | {"rules": rules}})
    if not isinstance(place := place_of(spec, scan.entry, scan.table), InBigQuery):
        raise PortalError(f"The table of {scan.name} is not in BigQuery.")
    with place.opened(Limits(settings.PORTAL_SCAN_SECONDS, settings.PORTAL_SCAN_MEGABYTES)) as warehouse:
        if (getattr(warehouse, "modified_at", None) or run.clock) > run.clock:
            yield Finding(WARNING, scan.name, "The table has changed since the job, so results may differ.")
        if spec.sampling_percent < 100:
            yield Finding(WARNING, scan.name, "The two draw different samples, so results may differ.")
        window = {"start": run.window_start, "end": run.window_end}
        ours = run_scan(spec, warehouse, clock=run.clock, with_queries=False, **window).result
    for theirs, own in zip(reports.rule_lines(run.result), reports.rule_lines(ours), strict=True):
        said, found = (
            " ".join([each.verdict, f"({each.detail})" if each.detail else ""]).strip()
            for each in (theirs, own)
        )
        if said == found:
            yield Finding(OK, theirs.rule.title, f"Both say {said}.")
        else:
            level = WARNING if theirs.verdict == own.verdict else FAILED
            yield Finding(level, theirs.rule.title, f"Dataplex says {said}, and the portal {found}.")
