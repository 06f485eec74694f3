from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CatalogConfig(AppConfig):
    name = "catalog_app"
    verbose_name = "Catalog"

    def ready(self) -> None:
        from catalog_app import inbox, source_contents
        from catalog_app.as_code import definitions
        from catalog_app.as_code import entries as entries_as_code
        from catalog_app.aspects import delivery as aspect_delivery
        from catalog_app.aspects.edits import OUTBOX_KIND
        from catalog_app.bigquery import facts
        from catalog_app.bulk import running
        from catalog_app.coverage import figures
        from catalog_app.custom import entries, entry_delivery, type_delivery, types
        from catalog_app.entries import derived, later
        from catalog_app.glossary import registering
        from catalog_app.lakes.registering import register_lakes
        from catalog_app.mirror import deletions, fetching, importing, listing
        from catalog_app.ownership import kept_edits, teams, type_creation
        from catalog_app.search import backlog, tidying
        from portal.accounts import groups, people
        from portal.as_code.kinds import register_kind
        from portal.inbox.sections import register_section
        from portal.outbox import delivery
        from portal.sources import removal, services
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule

        jobs.handlers.update(
            {
                "catalog.list_project": listing.list_project,
                "catalog.list_location": listing.list_location,
                "catalog.list_entries": listing.list_entries,
                "catalog.fetch_entries": fetching.fetch_entries,
                "catalog.find_unlisted": deletions.find_unlisted,
                "catalog.release_kept_edits": kept_edits.release_after_sync,
                "catalog.import_export": importing.import_export,
                "catalog.read_bigquery_facts": facts.read_due_facts,
                backlog.JOB: backlog.index_entries,
                tidying.JOB: tidying.tidy_index,
                later.REFRESH_JOB: derived.refresh_in_batches,
                running.JOB: running.work_on_change,
                figures.JOB: figures.record_coverage,
            }
        )
        register_stage(Stage(Source.Kind.GOOGLE, 10, "entries", "catalog.list_project"))
        register_stage(Stage(Source.Kind.GOOGLE, 20, "deletions", "catalog.find_unlisted"))
        register_stage(Stage(Source.Kind.GOOGLE, 80, "access and policy tags", "catalog.read_bigquery_facts"))
        register_stage(Stage(Source.Kind.GOOGLE, 90, "kept edits", "catalog.release_kept_edits"))
        register_stage(Stage(Source.Kind.EXPORT, 10, "entries", "catalog.import_export"))
        for source_kind in (Source.Kind.GOOGLE, Source.Kind.EXPORT):
            register_stage(Stage(source_kind, 70, "search index", tidying.JOB))
        for kind in (*definitions.KINDS, entries_as_code.KIND):
            register_kind(kind)
        for section in inbox.SECTIONS:
            register_section(section)
        schedule.intervals[tidying.JOB] = tidying.TIDIED_EVERY
        schedule.intervals[figures.JOB] = figures.RECORDED_EVERY
        delivery.handlers[types.OUTBOX_KIND] = type_delivery.deliver_type
        delivery.handlers[entries.OUTBOX_KIND] = entry_delivery.deliver_entry
        delivery.handlers[OUTBOX_KIND] = aspect_delivery.deliver_edit
        delivery.handlers[type_creation.OUTBOX_KIND] = type_creation.deliver_type
        services.write_back_listeners.append(kept_edits.release_kept_edits)
        removal.contents.append(
            removal.Contents(source_contents.count_contents, source_contents.erase_contents)
        )
        groups.team_listeners.append(teams.follow_group_rules)
        people.departure_listeners.append(derived.follow_departures)
        post_migrate.connect(derived.finish_refreshing, sender=self)
        registering.register_glossary()
        register_lakes()
