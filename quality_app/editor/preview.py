"""Reads a table for the rule editor. It needs no Django, so a child process can do it."""

from datetime import datetime

from quality_app.engine.profiles import run_profile
from quality_app.engine.scans import run_scan
from quality_app.engine.suggestions import suggested_rules
from quality_app.engine.warehouse import Warehouse
from quality_app.specs.model import Spec
from quality_app.specs.shapes import PROFILE, QUALITY, Json


def previewed(warehouse: Warehouse, definition: Json, clock: datetime, start: str) -> Json:
    return run_scan(Spec(definition), warehouse, clock=clock, start=start, with_queries=False).result


def suggested(warehouse: Warehouse, definition: Json, clock: datetime, start: str) -> list[Json]:
    """Suggests rules from the rows that the scan looks at."""
    spec = {key: each for key, each in definition[QUALITY].items() if key in ("rowFilter", "samplingPercent")}
    profile = {"executionSpec": definition.get("executionSpec", {}), PROFILE: spec}
    outcome = run_profile(Spec(profile), warehouse, clock=clock, start=start)
    rows = int(outcome.result["rowCount"])
    return suggested_rules(list(outcome.observed.values()), rows, clock) if rows else []
