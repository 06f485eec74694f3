"""Adding, changing and removing sources."""

import contextlib
import os
import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from portal.accounts.models import AccessScope
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError
from portal.sources.holds import has_restricted_parts, hold_scope
from portal.sources.models import Source

MOST_PROJECTS_AT_ONCE = 1000
PORTAL_SOURCE = "_portal"
_PROJECT_ID = re.compile(r"([a-z0-9][a-z0-9.-]{0,100}:)?[a-z][a-z0-9-]{0,61}[a-z0-9]")
_LOCATION = re.compile(r"[a-z][a-z0-9-]{1,39}")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,62}")
_FOLDER_NAME = re.compile(r"[a-z][a-z0-9_-]{0,62}")
_SUBSCRIPTION = re.compile(rf"projects/{_PROJECT_ID.pattern}/subscriptions/[A-Za-z][\w.~+-]{{2,254}}", re.A)
SETTINGS = (
    "locations",
    "write_back",
    "describes_bigquery",
    "sync_minutes",
    "full_sync_hours",
    "job_projects",
    "feed",
)

# These are called, in the same transaction, with a source whose write-back was turned on or off.
write_back_listeners: list[Callable[[Source], None]] = []
write_back_off_listeners: list[Callable[[Source], None]] = []
# Each raises InvalidFields if a folder cannot have this name.
folder_name_checks: list[Callable[[str], None]] = []


def split_names(texts: list[str]) -> list[str]:
    """Names as people paste them: on lines, or between commas or spaces."""
    names = [name.strip("\"'") for text in texts for name in re.split(r"[\s,;]+", text)]
    return list(dict.fromkeys(filter(None, names)))


def _checked_projects(texts: list[str], field: str = "projects") -> list[str]:
    projects = list(dict.fromkeys(name.removeprefix("projects/") for name in split_names(texts)))
    if not 1 <= len(projects) <= MOST_PROJECTS_AT_ONCE:
        raise InvalidFields({field: f"Give from 1 to {MOST_PROJECTS_AT_ONCE:,} project ids."})
    for project in projects:
        if project.isdigit():
            raise InvalidFields({field: f"{project} is a project number. Give the project's id."})
        if not _PROJECT_ID.fullmatch(project):
            problem = (
                f"{project[:80]!r} is not a project id, which has lower-case letters, digits and hyphens."
            )
            raise InvalidFields({field: problem})
    return projects


def checked_locations(texts: list[str]) -> list[str]:
    locations = sorted({location.lower() for location in split_names(texts)})
    for location in locations:
        if not _LOCATION.fullmatch(location):
            raise InvalidFields(
                {"locations": f"{location[:80]!r} is not a location such as eu or us-central1."}
            )
    return locations


def _checked_subscription(text: str, source: Source) -> str:
    """A bare id means a subscription in the source's own project."""
    name = text if "/" in text or not text else f"projects/{source.name}/subscriptions/{text}"
    if name and not _SUBSCRIPTION.fullmatch(name):
        cause = f"{text[:300]!r} is not a subscription such as projects/{source.name}/subscriptions/portal."
        raise InvalidFields({"feed": cause})
    return name


def settings_of(source: Source) -> dict[str, Any]:
    return {name: getattr(source, name) for name in SETTINGS}


def _get_or_add(name: str, kind: str, actor: Viewer, **fields: Any) -> Source:
    scope, _ = AccessScope.objects.get_or_create(key=f"source:{name}")
    source, added = Source.objects.get_or_create(name=name, defaults={"kind": kind, "scope": scope, **fields})
    if source.kind != kind:
        raise PortalError(f"The name {name} is taken by a {source.get_kind_display()}.")
    if added:
        log.record("source.added", source, name, actor, after={"kind": kind, **settings_of(source)})
    return source


@transaction.atomic
def add_google_sources(
    projects: list[str], *, locations: list[str], write_back: bool, actor: Viewer
) -> list[Source]:
    """Adding a project again keeps its settings, except those that are given."""
    given: dict[str, Any] = {"locations": checked_locations(locations), "write_back": write_back}
    given = {name: value for name, value in given.items() if value}
    sources = [_get_or_add(name, Source.Kind.GOOGLE, actor, **given) for name in _checked_projects(projects)]
    return [change_source(source, actor=actor, **given) for source in sources]


@transaction.atomic
def export_source(name: str, path: str, *, actor: Viewer) -> Source:
    if not _NAME.fullmatch(name):
        raise PortalError(f"{name[:80]!r} cannot name a source.", remedy="Use letters, digits, - and _.")
    source = _get_or_add(name, Source.Kind.EXPORT, actor, sync_minutes=0, full_sync_hours=0)
    source.path = path
    source.save(update_fields=["path"])
    return source


def dbt_source(project: str, *, tool: str, actor: Viewer) -> Source:
    if not _NAME.fullmatch(name := f"{tool}-{project}"):
        raise PortalError(f"{project[:80]!r} cannot name a project.", remedy="Use letters, digits, - and _.")
    return _get_or_add(name, Source.Kind.DBT, actor, sync_minutes=0, full_sync_hours=0)


def checked_folder(path: str) -> Path:
    try:
        path.encode()
        folder = Path(os.path.realpath(Path(path).expanduser()))
        os.scandir(path and folder).close()
        str(folder).encode()
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", "it is not a path in UTF-8")
        raise InvalidFields({"path": f"{path[:300]!r} cannot be read as a folder: {cause}."}) from None
    return folder


def overlapping_source(folder: Path, other_than: str) -> Source | None:
    """Returns a source whose folder is this one, holds it or lies in it."""
    for source in Source.objects.filter(kind=Source.Kind.FILES).exclude(name=other_than):
        theirs = Path(source.path)
        if _lies_in(folder, theirs) or _lies_in(theirs, folder):
            return source
    return None


def _lies_in(inner: Path, outer: Path) -> bool:
    """A link, a second mount or another case of the name may lead to the same folder."""
    try:
        return any(map(outer.samefile, (inner.resolve(), *inner.resolve().parents)))
    except OSError:
        return False


def _check_no_overlap(folder: Path, name: str) -> None:
    if other := overlapping_source(folder, name):
        raise InvalidFields(
            {
                "path": f"{folder} overlaps {other.path}, which is the source {other.name}. "
                "Its tables would be listed twice, and a restriction would hold for only one of them."
            }
        )


def _hold_if_another_is_gone(source: Source) -> None:
    """The new folder may be a restricted one that was moved or renamed."""
    for other in Source.objects.filter(kind=Source.Kind.FILES).select_related("scope"):
        if not Path(other.path).exists() and (other.scope.restricted or has_restricted_parts(other.scope_id)):
            hold_scope(source.scope_id, f"The folder of {other.name}, which has restrictions, is gone.")


@transaction.atomic
def add_files_source(name: str, path: str, *, actor: Viewer) -> Source:
    """Given again, it takes the new path of a folder that has moved."""
    if not _FOLDER_NAME.fullmatch(name):
        rule = "Use lower-case letters, digits, - and _, and start with a letter."
        raise InvalidFields({"name": f"{name[:80]!r} cannot name a folder's source. {rule}"})
    folder = str(checked_folder(path))
    for check in folder_name_checks:
        check(name)
    lock_catalog()
    known = Source.objects.filter(name=name).first()
    if known is None or known.path != folder:
        _check_no_overlap(Path(folder), name)
    source = _get_or_add(name, Source.Kind.FILES, actor, path=folder, sync_minutes=0, full_sync_hours=0)
    if known is None:
        _hold_if_another_is_gone(source)
    if source.path != folder:
        if Path(source.path).exists():
            raise InvalidFields({"name": f"{name} is the source of another folder, which is still there."})
        log.record(
            "source.changed", source, name, actor, before={"path": source.path}, after={"path": folder}
        )
        source.path = folder
        source.save(update_fields=["path"])
    return source


def source_for_folder(path: str) -> Source:
    """The one that it has, or else a new one that is named after it."""
    folder = checked_folder(path)
    if known := Source.objects.filter(kind=Source.Kind.FILES, path=str(folder)).first():
        return known
    _check_no_overlap(folder, "")
    stem = re.sub(r"^[^a-z]+", "", slugify(folder.name))[:56] or "files"
    taken = set(Source.objects.values_list("name", flat=True))
    for name in chain([stem], (f"{stem}-{number}" for number in range(2, 1000))):
        with contextlib.suppress(InvalidFields):
            if name not in taken:
                return add_files_source(name, str(folder), actor=SYSTEM)
    raise PortalError(f"No name is free for {stem}.", remedy="Give one with `portal source add-files`.")


def portal_source() -> Source:
    """Holds the custom entries that exist nowhere else. No project or export can have its name."""
    return _get_or_add(PORTAL_SOURCE, Source.Kind.PORTAL, SYSTEM, sync_minutes=0, full_sync_hours=0)


@transaction.atomic
def change_source(source: Source, *, actor: Viewer, **changes: Any) -> Source:
    source = Source.objects.select_for_update(no_key=True).get(pk=source.pk)
    if changes and not source.is_google:
        raise PortalError(f"{source.name} is not a Google source, so it has none of these settings.")
    if "locations" in changes:
        changes["locations"] = checked_locations(changes["locations"])
    if "job_projects" in changes:
        given = split_names(changes["job_projects"])
        changes["job_projects"] = (
            sorted({*_checked_projects(given, "job_projects")} - {source.name}) if given else []
        )
    if "feed" in changes:
        changes["feed"] = _checked_subscription(changes["feed"].strip(), source)
    for name, most in (("sync_minutes", 10_080), ("full_sync_hours", 8_760)):
        if not 0 <= changes.get(name, 0) <= most:
            raise InvalidFields({name: f"Give a number from 0 to {most:,}."})
    before = settings_of(source)
    for name in SETTINGS:
        setattr(source, name, changes.get(name, before[name]))
    if (after := settings_of(source)) == before:
        return source
    source.save(update_fields=SETTINGS)
    log.record("source.changed", source, source.name, actor, before=before, after=after)
    if source.write_back and (
        not before["write_back"] or source.describes_bigquery > before["describes_bigquery"]
    ):
        for listener in write_back_listeners:
            listener(source)
    if before["write_back"] and not source.write_back:
        for listener in write_back_off_listeners:
            listener(source)
    return source


def source_named(name: str) -> Source:
    source = Source.objects.filter(name=name).first()
    if source is None:
        raise PortalError(f"There is no source {name!r}.", remedy="`portal source list` shows them.")
    return source
