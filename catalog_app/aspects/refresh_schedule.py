"""When a table is meant to be refreshed, as far as anything says."""

import re
from typing import NamedTuple

from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.fields import as_text
from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.entries.models import Entry
from portal.google.facts import REFRESH_CADENCE_FIELDS

_NAMES_A_SCHEDULE = re.compile(
    r"(refresh|update|load)[-_]?(schedule|frequency|cadence|interval)|refresh|schedule|cadence", re.I
)


class Schedule(NamedTuple):
    text: str
    origin: str


def refresh_schedule(entry: Entry, aspects: list[Aspect], facts: BigQueryFacts | None) -> Schedule | None:
    cadence = system_data(aspects, "refresh-cadence")
    if said := [as_text(cadence[name]) for name in REFRESH_CADENCE_FIELDS if cadence.get(name)]:
        return Schedule(", ".join(said), "the refresh cadence aspect")
    for aspect in aspects:
        if aspect.type.is_curated and not aspect.type.holds_data and not aspect.path:
            for name, value in aspect.data.items():
                if _NAMES_A_SCHEDULE.fullmatch(name) and value:
                    return Schedule(as_text(value), f"the aspect {aspect.type.title}")
    if facts and facts.refresh_minutes:
        return Schedule(f"At most every {facts.refresh_minutes:,} minutes", "BigQuery's materialised view")
    labels = (
        key for key, value in sorted(entry.labels.items()) if _NAMES_A_SCHEDULE.fullmatch(key) and value
    )
    return next((Schedule(entry.labels[key], f"the label {key}") for key in labels), None)
