"""Reads a table's use and health from the aspects that Google's systems write."""

import contextlib
import re
from datetime import timedelta
from typing import Any

from django.utils import timezone

from catalog_app.aspects.current import Aspect, system_data
from portal.google.facts import USAGE_METRIC
from portal.google.unverified import USAGE_MONTH

# A pass that is older than this says nothing of today's rows. A monthly scan stays within it.
OUTDATED_AFTER = timedelta(days=45)
_HEALTH = {"PASS": "passed", "FAIL": "failed"}


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def queries_in_a_month(aspects: list[Aspect]) -> int:
    """Each point counts a window, and the windows overlap, so only one of them is taken."""
    metrics = _records(system_data(aspects, "usage").get("metrics"))
    series = (each.get("timeSeries") for each in metrics if each.get("name") == USAGE_METRIC)
    points = _records(next(series, None))
    of_a_month = [each for each in points if re.fullmatch(USAGE_MONTH, str(each.get("interval")))]
    for point in of_a_month or points[-2:]:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return min(max(0, int(float(point.get("value", 0)))), 10**15)
    return 0


def scorecard_health(aspects: list[Aspect]) -> str:
    """A scan that breaks publishes nothing, so a pass from before the last change of columns is no pass."""
    health = _HEALTH.get(str(system_data(aspects, "data-quality-scorecard").get("status")), "")
    if health != "passed":
        return health
    changed = {
        each.type.type_id: each.remote.changed_at for each in aspects if each.remote and each.type.is_system
    }
    published, altered = changed.get("data-quality-scorecard"), changed.get("schema")
    if published and altered and altered > published:
        return ""
    return "outdated" if published and published < timezone.now() - OUTDATED_AFTER else health
