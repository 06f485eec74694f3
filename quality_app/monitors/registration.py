"""Registers the monitors' jobs without importing them, since they need NumPy and most processes do not."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings as django_settings
from django.utils.module_loading import import_string

from catalog_app.entries import changes
from catalog_app.entries.tabs import Tab, further_tabs, header_lines
from catalog_app.lakes.jobs import asset_listeners
from catalog_app.products.presenters import promise_judges
from catalog_app.search import cards, questions
from portal.as_code.kinds import register_kind
from portal.work import jobs, schedule
from quality_app.incidents.services import monitor_answerers
from quality_app.monitors import presenters, selectors, services, settings

PASS_JOB, FILES_JOB, BIGQUERY_JOB = (
    "quality.monitor_tables",
    "quality.look_at_files",
    "quality.look_at_bigquery",
)


def _when_called(name: str) -> Callable[..., Any]:
    return lambda *given: import_string(f"quality_app.monitors.{name}")(*given)


def register_monitors() -> None:
    jobs.handlers[PASS_JOB] = _when_called("jobs.monitor_tables")
    jobs.handlers[FILES_JOB] = _when_called("observers.look_at_files")
    jobs.handlers[BIGQUERY_JOB] = _when_called("observers.look_at_bigquery")
    jobs.handlers[settings.JOB] = settings.resolve_searches
    schedule.intervals[PASS_JOB] = timedelta(seconds=12 * django_settings.PORTAL_TICK_SECONDS)
    schedule.intervals[settings.JOB] = timedelta(hours=1)
    if django_settings.PORTAL_MONITOR_CALLS:
        schedule.intervals[BIGQUERY_JOB] = timedelta(minutes=1)
    changes.followers["monitors"] = _when_called("observers.follow_entries")
    asset_listeners.append(lambda asset: jobs.enqueue_once(FILES_JOB, {"asset": asset.pk}))
    monitor_answerers.append(
        lambda incident, text, seen_at, actor: services.answer(
            incident, services.EXPECTED, text, seen_at, actor=actor
        )
    )
    promise_judges.append(selectors.judge_promise)
    register_kind(settings.KIND)
    cards.fact_finders[questions.TRUST].append(selectors.facts_on_loads)
    further_tabs["loads"] = Tab(
        "quality/_loads_tab.html", lambda entry: entry.kind == "table", presenters.loads_tab
    )
    header_lines.append(
        Tab("quality/_freshness.html", lambda entry: entry.is_table, presenters.freshness_line)
    )
