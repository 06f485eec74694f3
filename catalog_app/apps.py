from django.apps import AppConfig


class CatalogConfig(AppConfig):
    name = "catalog_app"
    verbose_name = "Catalog"

    def ready(self) -> None:
        from catalog_app.aspects import delivery as aspect_delivery
        from catalog_app.aspects.edits import OUTBOX_KIND
        from catalog_app.mirror import deletions, fetching, importing, listing
        from catalog_app.ownership import kept_edits, owners, type_creation
        from portal.accounts import people
        from portal.outbox import delivery
        from portal.sources import services
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs

        jobs.handlers.update(
            {
                "catalog.list_project": listing.list_project,
                "catalog.list_location": listing.list_location,
                "catalog.list_entries": listing.list_entries,
                "catalog.fetch_entries": fetching.fetch_entries,
                "catalog.find_unlisted": deletions.find_unlisted,
                "catalog.release_kept_edits": kept_edits.release_after_sync,
                "catalog.import_export": importing.import_export,
                "catalog.refresh_all_owners": owners.refresh_all_owners,
            }
        )
        register_stage(Stage(Source.Kind.GOOGLE, 10, "entries", "catalog.list_project"))
        register_stage(Stage(Source.Kind.GOOGLE, 20, "deletions", "catalog.find_unlisted"))
        register_stage(Stage(Source.Kind.GOOGLE, 90, "kept edits", "catalog.release_kept_edits"))
        register_stage(Stage(Source.Kind.EXPORT, 10, "entries", "catalog.import_export"))
        delivery.handlers[OUTBOX_KIND] = aspect_delivery.deliver_edit
        delivery.handlers[type_creation.OUTBOX_KIND] = type_creation.deliver_type
        services.write_back_listeners.append(kept_edits.release_kept_edits)
        people.departure_listeners.append(owners.refresh_entries_naming)
