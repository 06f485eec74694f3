"""Our whole answer to a search against OpenSearch's bare query, on the same documents, in turns."""

import contextlib
import http.client
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from benchmarks import queries
from benchmarks.estate import Json, entries
from benchmarks.measuring import Report, family_of, pss_megabytes
from benchmarks.mirror import query, wait_for_workers
from benchmarks.search import Client, load_estate, p95
from catalog_app.words import words_in
from portal.db.rows import in_batches
from portal.home import is_root
from portal.runtime.programs import install
from tests.end_to_end.running_portal import Portal, eventually

_VERSION = "3.5.0"
_WARM_UP_OF_EACH_KIND, _TIMED_OF_EACH_KIND = 400, 150
_FACETS = ("project", "dataset", "kind", "team", "described", "sensitive")
_WEIGHTS = {"name": 5, "place": 3, "description": 2, "rest": 1}
_TEXT = {"type": "text", "analyzer": "english"}
_INDEX = {
    "settings": {"number_of_replicas": 0},
    "mappings": {
        "properties": {name: _TEXT | {"copy_to": "all"} for name in _WEIGHTS}
        | {"all": _TEXT}
        | {name: {"type": "keyword"} for name in _FACETS}
    },
}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class OpenSearch:
    def __init__(self, port: int, pid: int) -> None:
        self.pid, self._connection = pid, http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: bytes = b"") -> bytes:
        self._connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = self._connection.getresponse()
        if (said := reply.read()) and reply.status != 200:
            raise SystemExit(f"OpenSearch answered {reply.status}: {said[:500]!r}")
        return said

    def answers(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self.call("GET", "/"))
        self._connection.close()
        return False

    def search(self, text: str, *, has_typo: bool) -> tuple[float, bytes]:
        """It counts its facets over the best 500, as the portal does."""
        words = {"query": " ".join(words_in(text.removeprefix("who owns")))}
        fields = [f"{name}^{weight}" for name, weight in _WEIGHTS.items()]
        matching = {
            "must": {"match": {"all": words | {"operator": "and", "fuzziness": "AUTO" if has_typo else 0}}},
            "should": {"multi_match": words | {"fields": fields}},
        }
        facets = {name: {"terms": {"field": name}} for name in _FACETS}
        body = {
            "query": {"bool": matching},
            "size": 25,
            "_source": ["name", "description", *_FACETS],
            "aggs": {"best": {"sampler": {"shard_size": 500}, "aggs": facets}},
        }
        started = time.perf_counter()
        said = self.call("POST", "/estate/_search?request_cache=false", orjson.dumps(body))
        return 1000 * (time.perf_counter() - started), said


@contextlib.contextmanager
def _opensearch() -> Iterator[OpenSearch]:
    """Runs one node on the loopback address, with its default heap. This build has no plugins."""
    prefix = install(f"opensearch-{_VERSION}", f"opensearch ={_VERSION}", "It is needed only here.")
    program, port = prefix / "libexec/opensearch", _free_port()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "logs").mkdir()
        shutil.copytree(program / "config", home / "config")
        options = (home / "config/jvm.options").read_text()
        (home / "config/jvm.options").write_text(options.replace("=logs/", f"={home}/logs/"))
        (program / "plugins").mkdir(exist_ok=True)
        for path in [home, *home.rglob("*")] if is_root() else ():
            shutil.chown(path, "nobody")
        settings = {"network.host": "127.0.0.1", "http.port": port, "transport.port": _free_port()}
        settings |= {"discovery.type": "single-node", "path.data": home / "data", "path.logs": home / "logs"}
        environment = {"OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"), "PATH": os.defpath}
        with subprocess.Popen(
            [program / "bin/opensearch", "--quiet", *(f"-E{key}={value}" for key, value in settings.items())],
            env=environment | {"OPENSEARCH_PATH_CONF": str(home / "config"), "OPENSEARCH_TMPDIR": name},
            user="nobody" if is_root() else None,
        ) as process:
            try:
                peer = OpenSearch(port, process.pid)
                eventually(lambda: process.poll() is not None or peer.answers(), 300)
                yield peer
            finally:
                process.terminate()


def _document(entry: Json) -> dict[str, Any]:
    source, aspects = (
        entry["entrySource"],
        {key.rpartition(".")[2]: each["data"] for key, each in entry["aspects"].items()},
    )
    project, dataset = entry["fullyQualifiedName"].removeprefix("bigquery:").split(".")[:2]
    columns = aspects.get("schema", {}).get("fields", [])
    rest = [f"{each['name']} {each.get('description', '')}" for each in columns]
    rest += [
        *source["labels"].values(),
        *aspects.get("ownership", {}).values(),
        *aspects.get("overview", {}).values(),
    ]
    return {
        "name": " ".join(words_in(source["displayName"])),
        "place": " ".join(words_in(f"{project} {dataset}")),
        "description": source["description"],
        "rest": " ".join(rest).replace("_", " "),
        "project": project,
        "dataset": dataset,
        "kind": "table" if columns else "dataset",
        "team": aspects.get("ownership", {}).get("team"),
        "described": bool(source["description"]),
        "sensitive": False,
    }


def _load(peer: OpenSearch, tables: int) -> None:
    peer.call("PUT", "/estate", orjson.dumps(_INDEX))
    for batch in in_batches(entries(tables), 2000):
        lines = b"".join(b'{"index":{}}\n' + orjson.dumps(_document(each)) + b"\n" for each in batch)
        if orjson.loads(peer.call("POST", "/estate/_bulk", lines))["errors"]:
            raise SystemExit("OpenSearch refused a document.")
    peer.call("POST", "/estate/_forcemerge?max_num_segments=1")
    peer.call("POST", "/estate/_refresh")


def _cpu_milliseconds(pid: int) -> float:
    """Returns the processor time that a process and its children have used, the ended ones too."""
    spent = [each.cpu_times() for each in family_of(pid)]
    return 1000 * sum(each.user + each.system + each.children_user + each.children_system for each in spent)


def measure_search_peer(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal, _opensearch() as peer:
        load_estate(portal, scratch, tables, report)
        _load(peer, tables)
        wait_for_workers(portal)
        rows = query(
            portal, "SELECT id, project, dataset, short_name FROM catalog_app_entry WHERE kind = 'table'"
        )
        mix, client = (
            queries.timing_mix(random.Random(1), [queries.Table(*each) for each in rows]),
            Client(portal),
        )
        del mix["predicates"]
        times: dict[str, list[tuple[float, float]]] = defaultdict(list)
        found, database, worked_before = [0, 0], portal.pid_of("postgres"), 0.0
        for number in range(-_WARM_UP_OF_EACH_KIND, _TIMED_OF_EACH_KIND):
            if number == 0:
                worked_before = _cpu_milliseconds(database)
            for kind, make in mix.items():
                ours, our_reply = client.get("/api/v1/search", q=(text := make()))
                theirs, their_reply = peer.search(text, has_typo=kind == "a typo")
                if number >= 0:
                    times[kind].append((ours, theirs))
                    found[0] += bool(orjson.loads(our_reply)["results"])
                    found[1] += bool(orjson.loads(their_reply)["hits"]["hits"])
        worked = _cpu_milliseconds(database) - worked_before
        every = [each for own in times.values() for each in own]
        print(
            f"Of {len(every)} searches, the portal has results for {found[0]}, and OpenSearch for {found[1]}."
        )
        for kind, own in {"all": every, **times}.items():
            for title, figure in (("Median", statistics.median), ("p95", p95)):
                ours, theirs = (figure(list(side)) for side in zip(*own, strict=True))
                said = f"{title} of {kind}: {ours:.1f} ms against {theirs:.1f}"
                report.figure(f"{said:<60}", ours / theirs, "times", at_most=1.5 if kind == "all" else None)
        ours, theirs = worked / len(every), statistics.mean(each for _, each in every)
        said = f"Mean of PostgreSQL's CPU time alone: {ours:.1f} ms against {theirs:.1f}"
        report.figure(f"{said:<60}", ours / theirs, "times")
        theirs = pss_megabytes(family_of(peer.pid))
        for title, processes, goal in (
            ("the whole portal", portal.processes(), 0.2),
            ("PostgreSQL alone", family_of(database), None),
        ):
            ours = pss_megabytes(processes)
            said = f"PSS: {ours:,.0f} MB for {title} against {theirs:,.0f}"
            report.figure(f"{said:<60}", ours / theirs, "times", at_most=goal, decimals=2)
