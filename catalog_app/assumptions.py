"""Probes for what the portal assumes of Dataplex's catalog."""

import re
from collections.abc import Iterator
from functools import partial

from catalog_app.aspects.models import RemoteAspect
from catalog_app.entries.models import Entry
from catalog_app.entries.names import GLOSSARY_GROUP, TableName, system_type
from catalog_app.mirror import dataplex
from catalog_app.terms.models import Glossary
from portal.errors import PortalError
from portal.google import unverified
from portal.google.calls import call
from portal.google.clients import catalog_client
from portal.google.facts import USAGE_METRIC
from portal.google.limiter import Quota
from portal.operations.assumptions import Trial, refusal_of

_CASES = 20
_OVERVIEW = system_type("overview")


def _tables(trial: Trial) -> list[Entry]:
    return list(Entry.objects.live().tables().filter(source=trial.source).exclude(dataset="")[:_CASES])


def _update_time(trial: Trial) -> Iterator[bool]:
    if trial.scratch_entry.startswith(f"projects/{trial.source.name}/"):
        yield _moves_on_a_write(trial.scratch_entry)
    newest = RemoteAspect.objects.filter(
        entry__source=trial.source, changed_at__isnull=False, removed_at=None
    )
    for aspect in newest.select_related("entry", "type").order_by("-changed_at")[:_CASES]:
        if aspect.changed_at and aspect.entry.remote_updated_at and not aspect.type.is_contributed:
            yield (aspect.changed_at - aspect.entry.remote_updated_at).total_seconds() < 1


def _moves_on_a_write(name: str) -> bool:
    if (before := dataplex.read_entry(name)) is None:
        raise PortalError("There is no such entry.")
    had = before.data_of(_OVERVIEW)
    try:
        dataplex.write_aspect(name, str(_OVERVIEW), {"content": f"{(had or {}).get('content', '')} (a test)"})
        after = dataplex.read_entry(name)
    finally:
        dataplex.write_aspect(name, str(_OVERVIEW), had)
    return bool(after and after.updated_at != before.updated_at)


def _empty_path(trial: Trial) -> Iterator[bool]:
    schema = [system_type("schema").resource("aspectTypes")]
    for entry in _tables(trial)[:3]:
        yield bool(dataplex.get_entry(entry.name, "CUSTOM", aspect_types=schema, paths=[""]).get("aspects"))


def _listing_in(trial: Trial, location: str) -> object:
    return next(dataplex.list_all("entry_groups", f"projects/{trial.source.name}/locations/{location}"), None)


def _unlisted_locations(trial: Trial) -> Iterator[bool]:
    """Every location with entries is listed, or is one of these."""
    known = {*dataplex.list_locations(trial.source.name), *unverified.UNLISTED_LOCATIONS}
    return (each in known for each in set(trial.source.entry_groups.values_list("location", flat=True)))


def _doubtful_locations(trial: Trial) -> Iterator[bool]:
    """No other listed location fails in a way that would bring a warning."""
    for location in set(dataplex.list_locations(trial.source.name)) - set(unverified.DOUBTFUL_LOCATIONS):
        refusal = refusal_of(partial(_listing_in, trial, location))
        yield refusal is None or refusal.status == 403 or refusal.is_unserved_location


def _unserved_location(trial: Trial) -> Iterator[bool]:
    if refusal := refusal_of(partial(_listing_in, trial, "nowhere-west1")):
        yield refusal.status == 403 or refusal.is_unserved_location


def _fallback_locations(trial: Trial) -> Iterator[bool]:
    known = {*unverified.FALLBACK_LOCATIONS, *unverified.UNLISTED_LOCATIONS, *unverified.DOUBTFUL_LOCATIONS}
    return (each in known for each in dataplex.list_locations(trial.source.name))


def _page_token(trial: Trial) -> Iterator[bool]:
    """A token that was never valid stands in for one that has expired."""
    for entry in _tables(trial)[:1]:
        refusal = refusal_of(partial(dataplex.list_entries, entry.group.name, "bm90IGEgdG9rZW4="))
        yield bool(refusal and refusal.status == unverified.EXPIRED_PAGE_TOKEN_STATUS)


def _quoted_names(trial: Trial) -> Iterator[bool]:
    odd = Entry.objects.tables().filter(source=trial.source, table_id__regex=r"[:\s]", family=None)
    return (each.fqn == TableName(each.project, each.dataset, each.short_name).fqn for each in odd[:_CASES])


def _precedence(trial: Trial) -> Iterator[bool]:
    place = f"projects/{trial.source.name}/locations/global"

    def finds(query: str) -> bool:
        request, method = (
            {"name": place, "query": query, "page_size": 1},
            catalog_client(place).search_entries,
        )
        return bool(call(method, request, resource=place, quota=Quota.ENTRY_READS).results)

    for name in [each.short_name for each in _tables(trial) if each.short_name.isidentifier()][:1]:
        if finds(name):
            yield finds(f"qzxnothing qzxneither OR {name}") == unverified.AND_BINDS_TIGHTER_THAN_OR


def _usage_month(trial: Trial) -> Iterator[bool]:
    aspects = RemoteAspect.objects.filter(entry__source=trial.source, type__key=str(system_type("usage")))
    for data in aspects.values_list("data", flat=True)[:_CASES]:
        for metric in (each for each in data.get("metrics", []) if each.get("name") == USAGE_METRIC):
            windows = [str(each.get("interval")) for each in metric.get("timeSeries", [])]
            yield any(re.fullmatch(unverified.USAGE_MONTH, each) for each in windows)


def _group_of_terms(trial: Trial) -> Iterator[bool]:
    for location in set(Glossary.objects.filter(source=trial.source).values_list("location", flat=True)):
        group = f"projects/{trial.source.name}/locations/{location}/entryGroups/{GLOSSARY_GROUP}"
        refusal = refusal_of(partial(dataplex.list_entries, group, ""))
        yield refusal is None or refusal.status in unverified.UNLISTED_GROUP_STATUSES


PROBES = {
    "UPDATE_TIME_FOLLOWS_ASPECTS": _update_time,
    "EMPTY_PATH_MEANS_THE_ENTRY": _empty_path,
    "UNLISTED_LOCATIONS": _unlisted_locations,
    "DOUBTFUL_LOCATIONS": _doubtful_locations,
    "UNSERVED_LOCATION_STATUSES": _unserved_location,
    "FALLBACK_LOCATIONS": _fallback_locations,
    "EXPIRED_PAGE_TOKEN_STATUS": _page_token,
    "QUOTED_IN_NAMES": _quoted_names,
    "AND_BINDS_TIGHTER_THAN_OR": _precedence,
    "USAGE_MONTH": _usage_month,
    "UNLISTED_GROUP_STATUSES": _group_of_terms,
}
