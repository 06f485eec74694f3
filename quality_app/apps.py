from django.apps import AppConfig


class QualityConfig(AppConfig):
    name = "quality_app"
    verbose_name = "Quality"

    def ready(self) -> None:
        from catalog_app.custom import writes
        from catalog_app.entries import derived
        from portal.as_code.kinds import register_kind
        from portal.operating import checks
        from portal.outbox import delivery as outbox
        from portal.sources import removal
        from portal.work import jobs, schedule
        from quality_app.scans import (
            as_code,
            comparing,
            delivery,
            retention,
            row_data,
            runs,
            source_contents,
            working,
        )

        jobs.handlers[runs.JOB] = working.work_on_run
        schedule.tick_listeners.append(runs.start_due_scans)
        jobs.handlers[retention.JOB] = retention.forget_history
        schedule.intervals[retention.JOB] = retention.FORGETS_EVERY
        checks.comparisons.append(comparing.compare_with_dataplex)
        register_kind(as_code.KIND)
        outbox.handlers[delivery.OUTBOX_KIND] = delivery.deliver_scan
        outbox.slow_kinds.add(delivery.OUTBOX_KIND)
        writes.kinds[delivery.OUTBOX_KIND] = delivery.WRITE_KIND
        derived.sensitivity_listeners.append(row_data.purge_profiles)
        removal.contents.append(
            removal.Contents(source_contents.count_contents, source_contents.erase_contents)
        )
        self._register_watching()

    def _register_watching(self) -> None:
        from catalog_app.entries.tabs import Tab, further_tabs
        from catalog_app.lakes.google import lake_mirror
        from lineage_app.graph import recording
        from portal.inbox.sections import register_section
        from portal.operating import checks
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule
        from quality_app.alerts import raising, sending
        from quality_app.dashboard.views import profile_tab, quality_tab
        from quality_app.health import assessing, publishing
        from quality_app.incidents.views import INBOX
        from quality_app.mirror import backfilling, imported, polling

        jobs.handlers.update(
            {
                raising.JOB: sending.send_alerts,
                polling.JOB: polling.poll_watch,
                polling.STAGE_JOB: polling.poll_in_sync,
                backfilling.JOB: backfilling.backfill,
                publishing.JOB: publishing.publish_health,
            }
        )
        jobs.urgent_kinds += [raising.JOB, publishing.JOB, polling.JOB]
        schedule.tick_listeners += [
            polling.start_due_polls,
            assessing.look_at_the_clock,
            sending.start_waiting_alerts,
        ]
        schedule.intervals[publishing.JOB] = publishing.PUBLISHED_EVERY
        register_stage(Stage(Source.Kind.GOOGLE, 60, "scans", polling.STAGE_JOB))
        lake_mirror.scan_listeners.append(polling.watch_if_scanned)
        recording.assertion_listeners.append(imported.take_assertions)
        register_section(INBOX)
        checks.source_checks.append(polling.check_polls)
        further_tabs["quality"] = Tab("quality/_quality_tab.html", lambda entry: entry.is_table, quality_tab)
        further_tabs["profile"] = Tab("quality/_profile_tab.html", lambda entry: entry.is_table, profile_tab)
