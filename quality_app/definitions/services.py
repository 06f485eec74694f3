"""Finding, storing and removing scans."""

import copy
import re
import uuid

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.lakes.models import Entity
from catalog_app.mirror.dataplex import list_locations
from portal.accounts.models import AccessScope
from portal.accounts.scopes import scopes_under
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.cron import next_time
from portal.db.locks import lock_catalog
from portal.errors import PortalError
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.typos import nearest
from quality_app.health.status import reschedule
from quality_app.incidents.lifecycle import close_for_removal
from quality_app.scans import dataplex
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.watches import Watch
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical

_TABLE = re.compile(r"//bigquery\.googleapis\.com/projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")
_ENTITY = re.compile(r"projects/([^/]+)/locations/([^/]+)/lakes/([^/]+)/zones/([^/]+)/entities/([^/]+)")
_MOST_PLACES_TRIED = 40


class NoSuchScan(PortalError):
    pass


def resource_of(table_id: tuple[str, str, str]) -> str:
    return "//bigquery.googleapis.com/projects/{}/datasets/{}/tables/{}".format(*table_id)


def table_in(definition: Json) -> str:
    data = definition.get("data", {})
    named = _TABLE.fullmatch(data.get("resource", ""))
    return ".".join(named.groups()) if named else data.get("resource") or data.get("entity", "")


def entry_scanned(table: str) -> Entry | None:
    """Finds the entry of what a scan reads: a table's id, a lake's entity, or an Iceberg table's resource."""
    if "/" not in table:
        return Entry.objects.holding(table).first()
    if entity := _ENTITY.fullmatch(dataplex.with_project_id(table)):
        keys = (
            "zone__lake__source__name",
            "zone__lake__location",
            "zone__lake__resource_id",
            "zone__resource_id",
        )
        found = Entity.objects.filter(**dict(zip((*keys, "slot"), entity.groups(), strict=True))).first()
        return found.entry if found else None
    path = "projects/" + table.partition("/projects/")[2]
    others = Entry.objects.live().filter(dataset="", short_name__iexact=table.rpartition("/")[2])
    return others.filter(Q(resource__endswith=path) | Q(name__endswith=path)).first()


def document_of(scan: Scan, definition: Json | None = None) -> Json:
    return file_for(scan.full_name, scan.table_id, definition or scan.definition, scan.source)


def file_for(full_name: str, table: str, definition: Json, source: Source) -> Json:
    document: Json = {"name": full_name.rpartition("/")[2]}
    if named := dataplex.SCAN_NAME.fullmatch(full_name):
        document |= {"project": named[1], "location": named[2]}
    elif source.is_google:
        document["runner"] = "portal"
    if "/" in table:
        return document | canonical(definition)
    rest = {key: each for key, each in canonical(definition).items() if key != "data"}
    return document | {"table": table} | rest


def comparable(definition: Json | None) -> Json | None:
    """Drops the settings that mean the same whether they are written or not."""
    if definition is None:
        return None
    plain = copy.deepcopy(definition)
    spec = plain.get(QUALITY) or plain.get(PROFILE) or {}
    for holder, key, usual in [
        (spec, "samplingPercent", 100),
        (spec, "mode", "STANDARD"),
        *((rule, "threshold", 1) for rule in spec.get("rules", [])),
    ]:
        if holder.get(key) == usual:
            del holder[key]
    return plain


def same(one: Json | None, other: Json | None) -> bool:
    return comparable(one) == comparable(other)


def fixed_parts(definition: Json) -> Json:
    """Returns what Dataplex never changes in a scan.

    A history and a mark would not survive it here either.
    """
    return {
        "table": table_in(definition),
        "kind": PROFILE in definition,
        "incremental field": definition.get("executionSpec", {}).get("field"),
        "identity": definition.get("executionIdentity"),
    }


def open_writes(scan: Scan) -> QuerySet[OutboxItem]:
    return OutboxItem.objects.filter(lane=scan.lane, closed_at=None)


def store_scan(
    full_name: str,
    definition: Json,
    *,
    source: Source,
    entry: Entry | None = None,
    actor: Viewer = SYSTEM,
    batch: uuid.UUID | None = None,
) -> Scan:
    """The caller holds the catalog's lock. A removed scan that comes back as it was has its history again."""
    is_in_dataplex = bool(dataplex.SCAN_NAME.fullmatch(full_name))
    table = entry.table_id if entry and not is_in_dataplex else table_in(definition)
    entry = entry or entry_scanned(table)
    namesakes = list(Scan.objects.filter(full_name=full_name).order_by("-deleted_at"))
    scan = next((each for each in namesakes if not each.deleted_at), None) or next(
        (
            each
            for each in namesakes
            if each.table_id == table and fixed_parts(each.definition) == fixed_parts(definition)
        ),
        Scan(full_name=full_name, name=full_name.rpartition("/")[2], definition={}),
    )
    if scan.pk:
        # A run may be ending, and saving a stale row would undo that.
        scan = Scan.objects.locked(scan.pk)
    before = None if scan.deleted_at else scan.definition or None
    trigger_before = scan.trigger if before else None
    scan.runner = Scan.Runner.DATAPLEX if is_in_dataplex else Scan.Runner.PORTAL
    scan.kind = Scan.Kind.PROFILE if PROFILE in definition else Scan.Kind.QUALITY
    scan.source, scan.entry, scan.table, scan.definition, scan.deleted_at = (
        source,
        entry,
        table,
        definition,
        None,
    )
    scan.scope_id = entry.scope_id if entry else scope_of(table, source)
    if not is_in_dataplex and scan.trigger != trigger_before:
        now = timezone.now()
        scan.next_run_at = next_time(scan.cron, now) if scan.cron else now if scan.trigger else None
    scan.save()
    if is_in_dataplex:
        Watch.objects.get_or_create(source=source, location=scan.location)
    if scan.trigger != trigger_before:
        reschedule(scan)
    if before != definition:
        action = "scan.changed" if before else "scan.added"
        log.record(action, scan, full_name, actor, before=before, after=definition, batch=batch)
    return scan


def scope_of(table: str, source: Source) -> int:
    """Returns the access scope of a table that the catalog does not have yet."""
    project, _, dataset = table.rpartition(".")[0].rpartition(".")
    if known := AccessScope.objects.filter(key=f"bigquery:{project}.{dataset}").first():
        return known.pk
    owning = Source.objects.filter(name=project).first()
    if not owning or "/" in table:
        return source.scope_id
    return scopes_under(owning.scope_id, [key := f"bigquery:{project}.{dataset}"])[key]


@transaction.atomic
def remove_scan(scan: Scan, *, actor: Viewer) -> None:
    """Its runs stay, and so does Dataplex's copy."""
    lock_catalog()
    now = timezone.now()
    if Scan.objects.live().filter(pk=scan.pk).update(deleted_at=now, next_run_at=None, applied=None):
        items.close(open_writes(scan), OutboxItem.State.DISCARDED)
        scan.runs.active().filter(job_name="").update(
            state=ScanRun.State.CANCELLED, ended_at=now, message="The scan was removed."
        )
        close_for_removal(scan)
        log.record("scan.removed", scan, scan.full_name, actor, before=scan.definition)


def scan_named(text: str, user: Viewer, *, ask_dataplex: bool = False) -> Scan:
    """Finds a scan by its name, or by its name in Dataplex."""
    name = dataplex.with_project_id(text.strip().removeprefix("//dataplex.googleapis.com/"))
    scans = Scan.objects.visible_to(user).with_rules().select_related("source", "entry")
    fitting = scans.filter(Q(name=name) | Q(full_name=name))
    if ask_dataplex and not fitting:
        _fetch(name, user)
    found = list(fitting.all()[:6])
    if own := [each for each in found if each.full_name == name]:
        return own[0]
    if len(found) > 1:
        listed = ", ".join(each.full_name for each in found)
        raise PortalError(f"Several scans are called {name}: {listed}.", remedy="Give the full name.")
    if not found:
        known = list(scans.values_list("name", flat=True)[:2000])
        remedy = nearest(name, known) if known else "`portal apply FILE` saves one."
        raise NoSuchScan(f"There is no scan {name[:300]}.", remedy=remedy)
    return found[0]


def _fetch(name: str, user: Viewer) -> None:
    """A scan that was made in Dataplex a moment ago."""
    sources = Source.objects.visible_to(user).filter(kind=Source.Kind.GOOGLE)
    if named := dataplex.SCAN_NAME.fullmatch(name):
        places = [(source, named[2]) for source in sources.filter(name=named[1])]
    else:
        places = [(each, location) for each in sources for location in _locations_of(each)]
    scan_id = name.rpartition("/")[2]
    if not dataplex.SCAN_ID.fullmatch(scan_id) or len(places) > _MOST_PLACES_TRIED:
        return
    for source, location in places:
        full_name = f"projects/{source.name}/locations/{location}/dataScans/{scan_id}"
        if definition := dataplex.read_definition(full_name):
            with transaction.atomic():
                lock_catalog()
                store_scan(full_name, definition, source=source)


def _locations_of(source: Source) -> list[str]:
    used = source.entry_groups.values_list("location", flat=True).order_by("location").distinct()
    locations = source.locations or list(used) or ["us", "eu", *list_locations(source.name)]
    return [each for each in dict.fromkeys(locations) if each != "global"]
