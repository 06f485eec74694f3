import gc

from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"
    verbose_name = "Portal"

    def ready(self) -> None:
        from portal import lookups
        from portal.accounts import pause_notices
        from portal.inbox import digest
        from portal.sources import runs
        from portal.work import jobs, schedule

        # Reading JSON makes many objects and no cycles, which the default of 700 keeps searching for.
        gc.set_threshold(50_000)
        lookups.register()
        runs.register()
        jobs.handlers[digest.JOB] = digest.send_digests
        schedule.intervals[digest.JOB] = digest.CHECKED_EVERY
        jobs.handlers[pause_notices.JOB] = pause_notices.tell_of_pauses
        schedule.intervals[pause_notices.JOB] = pause_notices.CHECKED_EVERY
