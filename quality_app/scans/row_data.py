"""Top values, extremes and quartiles in a profile are a table's data, and are guarded as that."""

from collections.abc import Callable

from django.db.models import Q

from catalog_app.entries.models import Entry
from lineage_app.personal_data.propagation import unmarked_columns
from portal.accounts.viewer import Viewer
from quality_app import reports
from quality_app.engine.results import without_empty_scores
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.permissions import RuleAccess
from quality_app.specs.shapes import Json

_ROW_DATA = ("topNValues", "integerProfile", "doubleProfile")


def _without_values(result: Json, is_guarded: Callable[[str], bool]) -> Json:
    if "profile" not in result:
        return result
    fields = [
        field
        | {"profile": {key: each for key, each in field.get("profile", {}).items() if key not in _ROW_DATA}}
        if is_guarded(field.get("name", ""))
        else field
        for field in result["profile"].get("fields", [])
    ]
    return result | {"profile": {"fields": fields}}


def _without_columns(result: Json, sensitive: list[str]) -> Json:
    """A record that holds a sensitive member is guarded with it."""
    paths = [f"{each.casefold()}." for each in sensitive]
    return _without_values(
        result,
        lambda name: any(
            path.startswith(own := f"{name.casefold()}.") or own.startswith(path) for path in paths
        ),
    )


def without_sensitive_values(result: Json, scan: Scan) -> Json:
    entries = Entry.objects.filter(Q(scans=scan) | Q(table_id=scan.table))
    return _without_columns(result, [each for entry in entries for each in entry.sensitive_columns])


def without_copied_values(result: Json, scan: Scan) -> Json:
    """They stay stored, as a steward may yet say that the copy holds nothing sensitive."""
    if "profile" not in result or scan.entry is None:
        return result
    return _without_columns(result, list(unmarked_columns(scan.entry)))


def result_for(run: ScanRun, user: Viewer) -> Json:
    result = without_empty_scores(run.result)
    if not user.is_oncall:
        result = _without_values(result, lambda name: True)
    elif not user.can_see_sensitive:
        result = without_copied_values(result, run.scan)
    return RuleAccess.for_user(run.scan.table_id, user).shown_result(result, run.spec.definition)


def purge_profiles(entries: list[Entry]) -> None:
    """Removes stored profile values of the entries' columns that have become sensitive."""
    by_id, by_table = {each.pk: each for each in entries}, {each.table_id: each for each in entries}
    scans = Scan.objects.filter(Q(entry__in=by_id) | Q(table__in=by_table), kind=Scan.Kind.PROFILE)
    for scan in scans:
        entry = by_id.get(scan.entry_id or 0) or by_table[scan.table]
        for run in ScanRun.objects.filter(scan=scan).only("result").iterator(100):
            if (kept := _without_columns(run.result, entry.sensitive_columns)) != run.result:
                ScanRun.objects.filter(pk=run.pk).update(result=kept)


def lines_for_anyone(scan: Scan, run: ScanRun, places: list[int]) -> list[reports.RuleLine]:
    """Returns the results of the rules at these places, as all who see the scan may read them."""
    result = run.result | {"rules": [run.result["rules"][place] for place in places]}
    return reports.rule_lines(RuleAccess.for_anyone(scan).shown_result(result, scan.definition))
