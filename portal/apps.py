import gc

from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"
    verbose_name = "Portal"

    def ready(self) -> None:
        from portal.db import loading, lookups
        from portal.inbox import digest, token_pauses
        from portal.inbox.sections import register_section
        from portal.operations import failed_jobs
        from portal.outbox import items
        from portal.sources import removal, runs, services
        from portal.work import jobs, schedule, slow_requests

        # Reading JSON makes many objects and no cycles, which the default of 700 keeps searching for.
        gc.set_threshold(50_000)
        loading.register()
        lookups.register()
        runs.register()
        register_section(failed_jobs.INBOX)
        services.write_back_off_listeners.append(items.keep_unsent)
        removal.contents.append(removal.Contents(items.count_unsent, items.erase_items))
        jobs.handlers[slow_requests.JOB] = slow_requests.answer_request
        jobs.handlers[digest.JOB] = digest.send_digests
        schedule.intervals[digest.JOB] = digest.CHECKED_EVERY
        jobs.handlers[token_pauses.JOB] = token_pauses.tell_of_pauses
        schedule.intervals[token_pauses.JOB] = token_pauses.CHECKED_EVERY
