from django.apps import AppConfig


class QualityConfig(AppConfig):
    name = "quality_app"
    verbose_name = "Quality"

    def ready(self) -> None:
        from catalog_app import derived
        from portal.as_code.kinds import register_kind
        from portal.inbox.sections import register_section
        from portal.operations import checks, google_permissions
        from portal.outbox.inbox import section_for
        from portal.outbox.kinds import register_writes
        from portal.sources import removal
        from portal.work import jobs, schedule
        from quality_app.bulk_rules import services as bulk_rules
        from quality_app.definitions import as_code, google_needs, source_contents, writeback
        from quality_app.monitors.registration import register_monitors
        from quality_app.runs import comparison, retention
        from quality_app.runs import jobs as run_jobs
        from quality_app.runs import services as run_services
        from quality_app.samples import services as samples
        from quality_app.scans import row_data

        jobs.handlers[run_services.JOB] = run_jobs.work_on_run
        jobs.handlers[run_services.CANCEL_JOB] = run_jobs.cancel_in_dataplex
        schedule.tick_listeners.append(run_services.start_due_scans)
        jobs.handlers[retention.JOB] = retention.forget_history
        schedule.intervals[retention.JOB] = retention.FORGETS_EVERY
        checks.comparisons.append(comparison.compare_with_dataplex)
        google_permissions.further_needs.append(google_needs.needs_of_scans)
        register_kind(as_code.KIND)
        register_writes(writeback.ScanWrite)
        register_section(
            section_for("scan-writes", "Scans that Dataplex did not take", 24, [writeback.OUTBOX_KIND])
        )
        derived.sensitivity_listeners.append(row_data.purge_profiles)
        removal.contents.append(
            removal.Contents(source_contents.count_contents, source_contents.erase_contents)
        )
        self._register_watching()
        register_monitors()
        jobs.handlers[samples.JOB] = samples.sample_files
        schedule.intervals[samples.JOB] = samples.SAMPLED_EVERY
        jobs.handlers[bulk_rules.JOB] = bulk_rules.work_on_batch

    def _register_watching(self) -> None:
        from catalog_app.entries import changes
        from catalog_app.entries.tabs import Tab, further_tabs
        from catalog_app.home.views import further_steps
        from catalog_app.lakes.google import lake_mirror
        from lineage_app.graph import services
        from lineage_app.impact.outside import rule_finders
        from portal.inbox.sections import register_section
        from portal.operations import checks
        from portal.operations.assumptions import probes
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule
        from quality_app.alerts import jobs as alert_jobs
        from quality_app.alerts import services as alert_services
        from quality_app.alerts.models import Channel
        from quality_app.dashboard.views import profile_tab, quality_tab
        from quality_app.health.columns import rules_naming
        from quality_app.health.status import PUBLISH_JOB
        from quality_app.incidents.views import INBOX
        from quality_app.mirror import assumptions, backfill, imported, polling
        from quality_app.runs import assessment, entry_health

        jobs.handlers.update(
            {
                alert_services.JOB: alert_jobs.send_alerts,
                polling.JOB: polling.poll_watch,
                polling.STAGE_JOB: polling.poll_in_sync,
                backfill.JOB: backfill.backfill,
                PUBLISH_JOB: entry_health.publish_health,
            }
        )
        jobs.urgent_kinds += [alert_services.JOB, PUBLISH_JOB, polling.JOB]
        schedule.tick_listeners += [
            polling.start_due_polls,
            assessment.look_at_the_clock,
            alert_jobs.start_waiting_alerts,
        ]
        schedule.intervals[PUBLISH_JOB] = entry_health.PUBLISHED_EVERY
        register_stage(Stage(Source.Kind.GOOGLE, 60, "scans", polling.STAGE_JOB))
        lake_mirror.scan_listeners.append(polling.watch_if_scanned)
        services.assertion_listeners.append(imported.take_assertions)
        changes.followers["scans"] = entry_health.follow_entries
        probes.update(assumptions.PROBES)
        register_section(INBOX)
        rule_finders.append(rules_naming)
        further_steps.append(("Add a channel for alerts", "/quality/alerts", Channel.objects.exists))
        checks.source_checks.append(polling.check_polls)
        further_tabs["quality"] = Tab("quality/_quality_tab.html", lambda entry: entry.is_table, quality_tab)
        further_tabs["profile"] = Tab("quality/_profile_tab.html", lambda entry: entry.is_table, profile_tab)
