"""Reads links from the Data Lineage API, a table at a time and in each location."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.mirror.dataplex import as_json, check_is_whole
from catalog_app.mirror.snapshots import read_time, tidied
from lineage_app.google import polls
from lineage_app.google.models import Poll
from lineage_app.graph import names, services
from lineage_app.graph.facts import Claim, Columns, Pair, ProcessFacts
from lineage_app.graph.lookup import fqn_of_entry
from lineage_app.graph.models import Origin, Process
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.google.calls import call
from portal.google.clients import lineage_client
from portal.google.errors import GoogleRefusal
from portal.google.limiter import Quota
from portal.work.jobs import JobContext

JOB = "lineage.read_links"
ROLE = "roles/datalineage.viewer"
# BigQuery's links can come a day late.
_TRUSTED_FOR = timedelta(hours=24)
_TABLES_AT_ONCE = 20
_PAGE = 100
_MOST_PAGES = 100
_MOST_PROCESSES_A_LINK = 3
_MOST_TEMPORARY_HOPS = 5
Json = dict[str, Any]


class Found(NamedTuple):
    name: str
    pair: Pair
    first: datetime
    last: datetime


def read_links(context: JobContext) -> Iterator[None]:
    source, state = context.run.source, context.checkpoint
    if "left" not in state and settings.PORTAL_LINEAGE_CALLS:
        trusted_for = timedelta() if context.run.full else _TRUSTED_FOR
        state["calls"], state["locations"] = settings.PORTAL_LINEAGE_CALLS, polls.locations_of(source)
        state["left"] = polls.due(
            polls.tables_of(source), Poll.About.LINKS, trusted_for, state["calls"] // 2 + 1
        )
    while state.get("left") and state["calls"] > 0:
        size = max(1, min(_TABLES_AT_ONCE, state["calls"] // (2 * len(state["locations"]) + 1)))
        tables, claims = list(Entry.objects.filter(pk__any=state["left"][:size])), []
        for location in list(state["locations"]):
            reader = _Reader(source.name, location)
            try:
                claims += reader.claims_about(tables)
            except PortalError as error:
                if isinstance(error, GoogleRefusal) and error.is_unserved_location:
                    state["locations"].remove(location)
                else:
                    polls.warn(context, "Dataplex's lineage was not read.", error)
                    state["calls"], tables = 0, []
                    break
            state["calls"] -= reader.calls
        state["left"] = state["left"][size:] if state["locations"] else []
        with context.commit():
            services.record(claims)
            polls.note_polled(tables, Poll.About.LINKS)
        yield


def _is_scratch(fqn: str) -> bool:
    return not names.canonical(fqn) or "__dbt_tmp" in fqn


def _keys(pair: Pair) -> tuple[UUID, ...]:
    """Google may name shards with or without their last underscore, and both have one key."""
    return tuple(names.key_for(names.canonical(each)) for each in pair)


class _Reader:
    def __init__(self, project: str, location: str) -> None:
        self._location, self._parent = location, f"projects/{project}/locations/{location}"
        self.calls = 0

    @property
    def _client(self) -> Any:
        return lineage_client(self._parent)

    def _call(self, method: Any, request: Json) -> Any:
        self.calls += 1
        return call(method, request, resource=self._parent, quota=Quota.LINEAGE_READS, role=ROLE)

    def _pages(self, method: Any, collection: str, **request: Any) -> Iterator[Json]:
        request |= {"parent": self._parent, "page_size": _PAGE}
        for _ in range(_MOST_PAGES):
            page = self._call(method, request)
            check_is_whole(page)
            yield from map(as_json, getattr(page, collection))
            if not page.next_page_token:
                return
            request["page_token"] = page.next_page_token

    def _neighbours(self, fqn: str, end: str, seen: frozenset[str]) -> Iterator[tuple[str, Json]]:
        """Yields neighbours through temporary tables, each with the link nearest to the written table."""
        other_end = "source" if end == "target" else "target"
        for link in self._pages(self._client.search_links, "links", **{end: {"fully_qualified_name": fqn}}):
            other = link.get(other_end, {}).get("fullyQualifiedName", "")
            if not _is_scratch(other):
                yield other, link
            elif other not in seen and len(seen) <= _MOST_TEMPORARY_HOPS and ".anon" not in other:
                for beyond, further in self._neighbours(other, end, seen | {other}):
                    yield beyond, link if end == "target" else further

    def _links_of(self, table: Entry) -> Iterator[Found]:
        own = fqn_of_entry(table)
        for spelling in dict.fromkeys([table.fqn, own]):
            for end in ("target", "source"):
                for other, link in self._neighbours(spelling, end, frozenset([spelling])):
                    last = read_time(link, "endTime") or timezone.now()
                    other = names.canonical(tidied(other))
                    pair = (other, own) if end == "target" else (own, other)
                    if other and own and names.key_for(other) != names.key_for(own):
                        yield Found(link["name"], pair, read_time(link, "startTime") or last, last)

    def _columns_into(self, tables: list[Entry]) -> dict[tuple[UUID, ...], Columns]:
        def ask(**options: Any) -> list[Json]:
            replies = list(self._client.search_lineage_streaming(**options))
            for each in replies:
                check_is_whole(each)
            return list(map(as_json, replies))

        roots = [{"fully_qualified_name": each.fqn, "field": ["*"]} for each in tables]
        request: Json = {"parent": self._parent, "locations": [self._location], "direction": "UPSTREAM"}
        request |= {
            "root_criteria": {"entities": {"entities": roots}},
            "limits": {"max_depth": 1, "max_results": 10_000},
        }
        columns: dict[tuple[UUID, ...], Columns] = defaultdict(Columns)
        for link in (
            each for reply in (self._call(ask, request) if roots else ()) for each in reply.get("links", [])
        ):
            source, target = link["source"], link["target"]
            if source.get("field") and target.get("field"):
                pair = (source["fullyQualifiedName"], target["fullyQualifiedName"])
                columns[_keys(pair)].flows.add((source["field"][0].lower(), target["field"][0].lower()))
        return columns

    def _processes(self, links: set[str]) -> dict[str, list[tuple[str, Json]]]:
        """Returns the latest process of each link."""
        by_link = defaultdict(list)
        for batch in in_batches(sorted(links), _PAGE):
            for each in self._pages(self._client.batch_search_link_processes, "process_links", links=batch):
                for said in each.get("links", []):
                    by_link[said["link"]].append((each["process"], said))
        return {
            link: sorted(found, key=lambda each: each[1].get("endTime", ""))[-_MOST_PROCESSES_A_LINK:]
            for link, found in by_link.items()
        }

    def _named(self, processes: set[str]) -> dict[str, ProcessFacts]:
        facts = {name: ProcessFacts(Origin.DATAPLEX, self._location, "", name) for name in processes}
        stored = dict(
            Process.objects.filter(key__any=[each.key for each in facts.values()]).values_list("key", "name")
        )
        return {
            name: each._replace(name=stored.get(each.key) or self._title(name))
            for name, each in facts.items()
        }

    def _title(self, name: str) -> str:
        try:
            process = as_json(self._call(self._client.get_process, {"name": name}))
        except GoogleRefusal:
            # It ran in a project that the account cannot read.
            process = {}
        words = [process.get("displayName"), process.get("attributes", {}).get("bigquery_job_id")]
        return tidied(" ".join(str(each) for each in words if each)) or name.rpartition("/")[2]

    def claims_about(self, tables: list[Entry]) -> list[Claim]:
        found = [link for table in tables for link in self._links_of(table)]
        written = {each.pair[1] for each in found}
        columns = self._columns_into([each for each in tables if fqn_of_entry(each) in written])
        by_link = self._processes({each.name for each in found})
        processes = self._named({name for each in by_link.values() for name, _ in each})
        unknown = ProcessFacts(Origin.DATAPLEX, self._location, "An unknown job")
        return [
            Claim(
                processes.get(name) or unknown._replace(identity=link.pair[1]),
                read_time(said, "endTime") or link.last,
                {link.pair: columns.get(_keys(link.pair))},
                since=link.first,
            )
            for link in found
            for name, said in by_link.get(link.name) or [("", {})]
        ]
