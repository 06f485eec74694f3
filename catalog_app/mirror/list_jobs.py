"""The first stage of a Google sync: list locations, groups, types and entries, and queue what changed."""

from collections.abc import Iterator

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry, EntryGroup, EntryType
from catalog_app.entries.names import EntryName, TypeName, key_of
from catalog_app.mirror import dataplex
from catalog_app.mirror.groups import store_listed_groups
from catalog_app.mirror.models import ListedPage
from catalog_app.mirror.projects import learn_project_ids
from catalog_app.mirror.snapshots import is_about_the_catalog, read_time
from catalog_app.mirror.types import store_listed_types
from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError
from portal.google import unverified
from portal.google.errors import GoogleRefusal
from portal.sources.models import Source
from portal.work.jobs import JobContext

_TRIES_OF_A_NEW_LOCATION = 2


def list_project(context: JobContext) -> Iterator[None]:
    source = context.run.source
    # One call first, so a forbidden project fails once and not in every location.
    first = source.locations[0] if source.locations else "global"
    next(dataplex.list_all("entry_groups", f"projects/{source.name}/locations/{first}"), None)
    in_use = set(
        EntryGroup.objects.filter(project=source.name, deleted_at=None).values_list("location", flat=True)
    )
    wanted = set(source.locations) or {*_offered_locations(context), *unverified.UNLISTED_LOCATIONS, *in_use}
    # Entries anywhere can use global types, so those are always read, and first.
    for location in ["global", *sorted(wanted - {"global"})]:
        known = location in in_use or location in source.locations
        context.spawn("catalog.list_location", location=location, entries=location in wanted, known=known)
    with context.commit(last=True):
        pass
    yield


def _offered_locations(context: JobContext) -> list[str]:
    try:
        return [location.lower() for location in dataplex.list_locations(context.run.source.name)]
    except GoogleRefusal as refusal:
        warning = PortalError(
            "The project's locations cannot be listed, so the portal searched the regions that it knows.",
            detail=refusal.detail,
            remedy="Give the account the permission dataplex.locations.list, or name the source's locations.",
        )
        context.report(warning, warning=True)
        return list(unverified.FALLBACK_LOCATIONS)


def list_location(context: JobContext) -> Iterator[None]:
    source, location = context.run.source, context.payload["location"]
    parent = f"projects/{source.name}/locations/{location}"
    try:
        groups = list(dataplex.list_all("entry_groups", parent)) if context.payload["entries"] else None
        aspect_types = list(dataplex.list_all("aspect_types", parent))
        entry_types = list(dataplex.list_all("entry_types", parent))
    except PortalError as error:
        if context.payload["known"]:
            raise
        _pass_over(context, error)
        return
    with context.commit(last=True):
        lock_catalog()
        _note_if_forbidden(source, location, is_forbidden=False)
        store_listed_types(AspectType, source.name, location, aspect_types)
        store_listed_types(EntryType, source.name, location, entry_types)
        context.spawn("glossary.list_glossaries", location=location)
        if groups is not None:
            for kind in ("lakes.list_lakes", "lakes.list_discovery_scans") if location != "global" else ():
                context.spawn(kind, location=location)
            for group in store_listed_groups(source, location, groups):
                context.spawn("catalog.list_entries", group=group.pk)
            vanished = source.entry_groups.filter(location=location, deleted_at__isnull=False)
            vanished.update(listed_in_run=context.run.pk)
    yield


def _pass_over(context: JobContext, error: PortalError) -> None:
    """Leaves out a location in which the portal knows of nothing. The project has answered elsewhere."""
    location = context.payload["location"]
    if isinstance(error, GoogleRefusal) and error.status == 403:
        with context.commit(last=True):
            _note_if_forbidden(context.run.source, location, is_forbidden=True)
    elif location not in unverified.DOUBTFUL_LOCATIONS and not getattr(error, "is_unserved_location", False):
        if isinstance(error, PassingError) and context.job.attempts < _TRIES_OF_A_NEW_LOCATION:
            raise error
        warning = PortalError(
            "Some locations could not be searched.",
            detail=f"{location}: {error.cause}",
            remedy="The next sync tries again. If it lasts, name the source's locations.",
        )
        context.report(warning, warning=True)


def _note_if_forbidden(source: Source, location: str, *, is_forbidden: bool) -> None:
    if is_forbidden != (location in source.forbidden_locations):
        own = Source.objects.select_for_update(no_key=True).filter(pk=source.pk)
        others = set(own.get().forbidden_locations) - {location}
        own.update(forbidden_locations=sorted(others | {location} if is_forbidden else others))


def list_entries(context: JobContext) -> Iterator[None]:
    group = EntryGroup.objects.get(pk=context.payload["group"])
    while not context.ended:
        try:
            listed, token = dataplex.list_entries(group.name, context.checkpoint.get("token", ""))
        except GoogleRefusal as refusal:
            expired = refusal.status == unverified.EXPIRED_PAGE_TOKEN_STATUS and context.checkpoint.get(
                "token"
            )
            if not expired or context.checkpoint.get("restarted"):
                raise
            context.checkpoint = {"restarted": True}
            continue
        context.checkpoint["token"] = token
        with context.commit(last=not token):
            _queue_changed(context, group, listed)
            if not token:
                EntryGroup.objects.filter(pk=group.pk).update(listed_in_run=context.run.pk)
        yield


def _queue_changed(context: JobContext, group: EntryGroup, listed: list[dataplex.Json]) -> None:
    pairs = [(name, entry) for entry in listed if (name := EntryName.parse(entry.get("name", "")))]
    if numbers := {name.project for name, _ in pairs if name.project.isdigit()}:
        learn_project_ids(dict.fromkeys(numbers, group.project))
    times = {
        str(name._replace(project=group.project)): read_time(entry, "updateTime") for name, entry in pairs
    }
    keys = [key_of(name) for name in times]
    ListedPage.objects.create(run=context.run, name_keys=keys)
    # The glossary's own sync reads terms.
    for name, entry in pairs:
        if name.in_glossary() or is_about_the_catalog(TypeName.parse(entry.get("entryType", ""))):
            times.pop(str(name._replace(project=group.project)), None)
    mirrored = Entry.objects.live().filter(name_key__in=keys, source=context.run.source)
    stored = {} if context.run.full else dict(mirrored.values_list("name", "remote_updated_at"))
    changed = [
        name for name, time in times.items() if not (time and (known := stored.get(name)) and time <= known)
    ]
    if changed:
        context.spawn("catalog.fetch_entries", names=changed)
    unchanged = len(times) - len(changed)
    context.counts.update(to_do=len(times), done=unchanged, unchanged=unchanged)
