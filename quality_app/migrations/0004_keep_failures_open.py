"""Finds the failures that are still open, and takes the score from runs that passed on no rows."""

from collections.abc import Iterator
from typing import Any

from django.db import migrations

UNSCORE_EMPTY_RUNS = """
    UPDATE quality_app_scanrun SET score = NULL, dimensions = '{}' WHERE row_count = 0 AND passed;
    UPDATE quality_app_scan SET score = NULL WHERE standing = 'no rows';
    UPDATE quality_app_scan SET is_overdue = true WHERE standing = 'overdue';
"""


def failed_rules(run: Any) -> list[int]:
    return [
        track
        for track, result in zip(run.tracks, run.result.get("rules", []), strict=False)
        if not (result.get("passed") or result.get("rule", {}).get("suspended"))
        and result.get("outcome", "failed") == "failed"
    ] or [0]


def failing_runs(scan: Any) -> Iterator[Any]:
    """These are the failures since the last run that passed with rows, and since a person last resolved."""
    runs = scan.runs.filter(state="SUCCEEDED").order_by("-clock", "-id")
    if resolved := scan.incidents.exclude(resolved_at=None).order_by("-resolved_at").first():
        runs = runs.filter(ended_at__gte=resolved.resolved_at)
    is_incremental = scan.definition.get("executionSpec", {}).get("field")
    seen_empty, later_start = False, None
    for run in runs.iterator(20):
        if run.row_count == 0:
            if run.passed is False and not seen_empty and later_start is None:
                seen_empty = True
                yield run
        elif run.passed:
            return
        elif later_start is None or later_start > run.window_start:
            # A gate's window holds those of the runs before it.
            later_start = run.window_start
            yield run
            if not is_incremental:
                return


def open_failures(apps: Any, schema_editor: Any) -> None:
    scans = apps.get_model("quality_app", "Scan").objects.filter(kind="quality", deleted_at=None)
    for scan in scans.exclude(standing__in=["passed", "never scanned"]).iterator():
        incident = scan.incidents.filter(resolved_at=None, kind="failed").first()
        failing = list(failing_runs(scan)) if incident or scan.standing == "failed" else []
        for run in failing:
            run.open_failures = failed_rules(run)
            run.save(update_fields=["open_failures"])
        if failing and scan.standing != "failed":
            scan.standing, scan.standing_since, scan.score = "failed", failing[-1].clock, failing[0].score
            scan.save(update_fields=["standing", "standing_since", "score"])
        if incident:
            incident.failed_rules = sorted({rule for run in failing for rule in run.open_failures})
            incident.save(update_fields=["failed_rules"])
    # Each had a job of its own. The workers find the alerts that wait by themselves.
    apps.get_model("portal", "Job").objects.filter(kind="quality.send_alert").delete()


class Migration(migrations.Migration):
    dependencies = [("quality_app", "0003_open_failures"), ("portal", "0005_unread_scans")]

    operations = [migrations.RunSQL(UNSCORE_EMPTY_RUNS), migrations.RunPython(open_failures)]
