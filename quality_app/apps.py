from django.apps import AppConfig


class QualityConfig(AppConfig):
    name = "quality_app"
    verbose_name = "Quality"

    def ready(self) -> None:
        from catalog_app.custom import writes
        from catalog_app.entries import derived
        from portal.as_code.kinds import register_kind
        from portal.outbox import delivery as outbox
        from portal.work import jobs, schedule
        from quality_app.scans import as_code, delivery, row_data, runs, working

        jobs.handlers[runs.JOB] = working.work_on_run
        schedule.tick_listeners.append(runs.start_due_scans)
        register_kind(as_code.KIND)
        outbox.handlers[delivery.OUTBOX_KIND] = delivery.deliver_scan
        outbox.slow_kinds.add(delivery.OUTBOX_KIND)
        writes.kinds[delivery.OUTBOX_KIND] = delivery.WRITE_KIND
        derived.sensitivity_listeners.append(row_data.purge_profiles)
