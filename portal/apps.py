import gc

from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"
    verbose_name = "Portal"

    def ready(self) -> None:
        from portal import lookups
        from portal.accounts import pause_notices
        from portal.inbox import digest
        from portal.outbox import items
        from portal.sources import removal, runs, services
        from portal.work import jobs, schedule

        # Reading JSON makes many objects and no cycles, which the default of 700 keeps searching for.
        gc.set_threshold(50_000)
        lookups.register()
        runs.register()
        services.write_back_off_listeners.append(items.keep_unsent)
        removal.contents.append(removal.Contents(items.count_unsent, items.erase_items))
        jobs.handlers[digest.JOB] = digest.send_digests
        schedule.intervals[digest.JOB] = digest.CHECKED_EVERY
        jobs.handlers[pause_notices.JOB] = pause_notices.tell_of_pauses
        schedule.intervals[pause_notices.JOB] = pause_notices.CHECKED_EVERY
