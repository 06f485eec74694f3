from datetime import timedelta

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_migrate


class CatalogConfig(AppConfig):
    name = "catalog_app"
    verbose_name = "Catalog"

    def ready(self) -> None:
        from catalog_app import assumptions, derived, google_needs, inbox, source_contents
        from catalog_app.as_code import definitions
        from catalog_app.as_code import entries as entries_as_code
        from catalog_app.bigquery import facts
        from catalog_app.bulk import jobs as bulk_jobs
        from catalog_app.coverage import figures
        from catalog_app.custom.writeback import EntryWrite, RenameWrite
        from catalog_app.edits import kept, ownership_type
        from catalog_app.edits.writeback import AspectWrite
        from catalog_app.entries import changes, refresh_queue
        from catalog_app.feed import jobs as feed_jobs
        from catalog_app.glossary import registration
        from catalog_app.index import backlog
        from catalog_app.index import jobs as index_jobs
        from catalog_app.lakes.registration import register_lakes
        from catalog_app.mirror import deletions, entry_jobs, export_jobs, list_jobs
        from catalog_app.teams import services as team_services
        from catalog_app.types.writeback import TypeWrite
        from portal.as_code.kinds import register_kind
        from portal.inbox.sections import register_section
        from portal.operations import checks, google_permissions
        from portal.operations.assumptions import probes
        from portal.outbox.kinds import register_writes
        from portal.people import group_rules
        from portal.people import services as people_services
        from portal.sources import removal, services
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule

        jobs.handlers.update(
            {
                "catalog.list_project": list_jobs.list_project,
                "catalog.list_location": list_jobs.list_location,
                "catalog.list_entries": list_jobs.list_entries,
                "catalog.fetch_entries": entry_jobs.fetch_entries,
                "catalog.find_unlisted": deletions.find_unlisted,
                "catalog.release_kept_edits": kept.release_after_sync,
                "catalog.import_export": export_jobs.import_export,
                "catalog.read_bigquery_facts": facts.read_due_facts,
                backlog.JOB: backlog.index_entries,
                index_jobs.JOB: index_jobs.tidy_index,
                refresh_queue.REFRESH_JOB: derived.refresh_in_batches,
                changes.JOB: changes.follow_changes,
                feed_jobs.JOB: feed_jobs.follow_feed,
                feed_jobs.FORGETTING_JOB: feed_jobs.forget_notices,
                bulk_jobs.JOB: bulk_jobs.work_on_change,
                figures.JOB: figures.record_coverage,
            }
        )
        register_stage(Stage(Source.Kind.GOOGLE, 10, "entries", "catalog.list_project"))
        register_stage(Stage(Source.Kind.GOOGLE, 20, "deletions", "catalog.find_unlisted"))
        register_stage(Stage(Source.Kind.GOOGLE, 80, "access and policy tags", "catalog.read_bigquery_facts"))
        register_stage(Stage(Source.Kind.GOOGLE, 90, "kept edits", "catalog.release_kept_edits"))
        register_stage(Stage(Source.Kind.EXPORT, 10, "entries", "catalog.import_export"))
        for source_kind in (Source.Kind.GOOGLE, Source.Kind.EXPORT):
            register_stage(Stage(source_kind, 70, "search index", index_jobs.JOB))
        for kind in (*definitions.KINDS, entries_as_code.KIND):
            register_kind(kind)
        for section in inbox.SECTIONS:
            register_section(section)
        schedule.intervals[index_jobs.JOB] = index_jobs.TIDIED_EVERY
        jobs.handlers["catalog.outdate_scorecards"] = derived.outdate_scorecards
        schedule.intervals["catalog.outdate_scorecards"] = timedelta(days=1)
        schedule.intervals[figures.JOB] = figures.RECORDED_EVERY
        schedule.intervals[feed_jobs.FORGETTING_JOB] = feed_jobs.NOTICES_KEPT_FOR
        schedule.tick_listeners += [changes.start_followers, feed_jobs.start_following]
        register_writes(AspectWrite, EntryWrite, RenameWrite, TypeWrite, ownership_type.OwnershipTypeWrite)
        services.write_back_listeners.append(kept.release_kept_edits)
        removal.contents.append(
            removal.Contents(source_contents.count_contents, source_contents.erase_contents)
        )
        google_permissions.further_needs.append(google_needs.needs_of_edits)
        checks.source_checks.append(google_needs.check_policy_tags)
        probes.update(assumptions.PROBES)
        group_rules.team_listeners.append(team_services.follow_group_rules)
        people_services.departure_listeners.append(derived.follow_departures)
        post_migrate.connect(derived.finish_refreshing, sender=self)
        registration.register_glossary()
        register_lakes()
        self._register_search()
        self._register_curation()

    def _register_curation(self) -> None:
        from catalog_app import derived
        from catalog_app.conversations import follows, requests
        from catalog_app.descriptions import writeback
        from catalog_app.entries import changes
        from catalog_app.products import jobs as products
        from catalog_app.products.presenters import facts_on_promise
        from catalog_app.search import cards, questions
        from catalog_app.statuses.services import drop_hidden_replacements
        from portal.inbox.sections import register_section
        from portal.outbox.inbox import section_for
        from portal.outbox.kinds import register_writes
        from portal.people.restrictions import restriction_listeners
        from portal.sources import services
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule

        changes.followers |= {"descriptions": writeback.follow_entries, "follows": follows.tell_followers}
        services.write_back_listeners.append(writeback.follow_write_back)
        register_writes(writeback.BigQueryDescriptionWrite)
        register_section(
            section_for(
                "descriptions", "Descriptions that BigQuery did not take", 26, [writeback.OUTBOX_KIND]
            )
        )
        register_section(requests.SECTION)
        restriction_listeners.append(drop_hidden_replacements)
        cards.fact_finders[questions.TRUST].append(facts_on_promise)
        jobs.handlers["catalog.expire_certifications"] = derived.expire_certifications
        schedule.intervals["catalog.expire_certifications"] = timedelta(hours=6)
        jobs.handlers[products.JOB] = products.read_product_assets
        register_stage(Stage(Source.Kind.GOOGLE, 85, "data products", products.JOB))

    def _register_search(self) -> None:
        from catalog_app.entries import changes
        from catalog_app.index import phrases
        from catalog_app.ranking import jobs as ranking
        from catalog_app.search import gaps
        from portal.operations import checks
        from portal.work import jobs, schedule

        jobs.handlers[ranking.SEGMENTS_JOB] = ranking.store_segments
        jobs.handlers[ranking.EMBEDDING_JOB] = ranking.embed_entries
        jobs.handlers[gaps.JOB] = gaps.forget_searches
        schedule.intervals[gaps.JOB] = timedelta(days=1)
        schedule.tick_listeners.append(ranking.start_due_work)
        changes.followers[phrases.FOLLOWER] = phrases.follow_entries
        checks.service_checks.append(ranking.check_search)
        if settings.PORTAL_SEARCH_MODEL:
            changes.followers[ranking.FOLLOWER] = ranking.mark_changed
