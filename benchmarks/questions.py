"""How well and how fast search answers questions in plain words, beside three plain baselines."""

import csv
import fnmatch
import gzip
import math
import os
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from Stemmer import Stemmer

from benchmarks import queries
from benchmarks.measuring import Report, pss_megabytes
from benchmarks.mirror import query
from benchmarks.search import Client, load_estate, p95
from catalog_app.ranking.model import Model, files_of
from catalog_app.ranking.stems import STOP_WORDS
from catalog_app.words import words_in
from portal.home import DEFAULT_SEARCH_MODEL
from tests.end_to_end.running_portal import ROOT, Portal, eventually

_CORPUS = ROOT.parent / "shared/corpus"
_OWN_QUESTIONS = Path(__file__).with_name("catalog_questions.csv")
_SCHEMA = "655216118709.global.schema"
_REALLY_EMBEDDED = 3000
_BORROW = f"""
    WITH real AS (
        SELECT row_number() OVER () - 1 AS number, * FROM catalog_app_embedding WHERE vector IS NOT NULL
    )
    UPDATE catalog_app_embedding own
    SET vector = real.vector, model = real.model, scope_id = entry.scope_id, changes = 0,
        position = 1000000000 + own.entry_id
    FROM real, catalog_app_entry entry
    WHERE own.vector IS NULL AND entry.id = own.entry_id AND real.number = own.entry_id % {_REALLY_EMBEDDED}
"""
Json = dict[str, Any]
Ranking = Callable[[str], list[str]]


def _baselines(tables: list[Json], model: Model) -> dict[str, Ranking]:
    """BM25 counts the name three times. The model reads the name, the description and the columns' names."""
    stemmer, ids = Stemmer("english"), [each["id"] for each in tables]

    def stems(text: str) -> list[str]:
        return stemmer.stemWords([each for each in words_in(text) if each not in STOP_WORDS])

    documents, vectors = [], []
    for table in tables:
        name, description = " ".join(words_in(table["id"].partition(".")[2])), table["description"] or ""
        columns = " ".join(f"{each['name']} {each['description'] or ''}" for each in table["columns"])
        documents.append(Counter(stems(f"{name} {name} {name} {description} {columns}")))
        names = ", ".join(" ".join(words_in(each["name"])) for each in table["columns"])
        vectors.append(model.vector_of(f"{name}. {description[:300]} Columns: {names}"))
    lengths = np.array([each.total() for each in documents])

    def by_bm25(question: str) -> list[str]:
        scores = np.zeros(len(ids))
        for stem in set(stems(question)):
            counts = np.array([each[stem] for each in documents])
            rarity = math.log((len(ids) + 1) / (np.count_nonzero(counts) + 0.5))
            scores += rarity * counts / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
        return [ids[each] for each in np.argsort(-scores)]

    def by_model(question: str) -> list[str]:
        return [ids[each] for each in np.argsort(-(np.array(vectors) @ model.vector_of(question)))]

    def fused(question: str) -> list[str]:
        scores = dict.fromkeys(ids, 0.0)
        for ranking in (by_bm25, by_model):
            for place, each in enumerate(ranking(question)):
                scores[each] += 1 / (60 + place)
        return sorted(ids, key=lambda each: -scores[each])

    return {"BM25": by_bm25, "the model alone": by_model, "their plain fusion": fused}


def _as_entry(table: Json) -> Json:
    project, dataset, name = table["id"].split(".", 2)
    group = f"projects/{project}/locations/us/entryGroups/@bigquery/entries"
    fields = [
        {"name": each["name"], "dataType": each["type"], "description": each["description"] or ""}
        for each in table["columns"]
    ]
    return {
        "name": f"{group}/bigquery.googleapis.com/projects/{project}/datasets/{dataset}/tables/{name}",
        "fullyQualifiedName": f"bigquery:{table['id']}",
        "entryType": "projects/655216118709/locations/global/entryTypes/bigquery-table",
        "entrySource": {"system": "BIGQUERY", "displayName": name, "description": table["description"] or ""},
        "aspects": {_SCHEMA: {"data": {"fields": fields}}},
    }


def _as_table(entry: Json) -> Json:
    fields = entry["aspects"].get(_SCHEMA, {}).get("data", {}).get("fields", [])
    return {
        "id": entry["fullyQualifiedName"].partition(":")[2],
        "description": entry["entrySource"].get("description"),
        "columns": [{"name": each["name"], "description": each.get("description")} for each in fields],
    }


def wait_until_indexed(portal: Portal) -> None:
    def is_indexed() -> bool:
        findings = orjson.loads(portal.command("doctor", "--json").stdout)["findings"]
        return all(each["level"] == "ok" for each in findings if each["subject"] == "search")

    while not is_indexed():
        time.sleep(5)
    # The last vectors become a segment at the next tick.
    time.sleep(2)


def _ours(home: Path, export: Path, questions: list[str]) -> dict[str, Ranking]:
    rankings: dict[str, Ranking] = {}
    for name, model in (("ours without the model", "none"), ("ours", "")):
        with Portal(home, PORTAL_SEARCH_MODEL=model).start() as portal:
            portal.command("import_entries", str(export))
            wait_until_indexed(portal)
            client = Client(portal)
            replies = {
                each: orjson.loads(client.get("/api/v1/search", q=each, page_size=10)[1])
                for each in questions
            }
        found = {text: [hit["table_id"] or "" for hit in reply["results"]] for text, reply in replies.items()}
        rankings[name] = found.__getitem__
    return rankings


def _spider() -> tuple[list[Json], dict[str, list[str]]]:
    """Returns the tables, and the right ones for each question."""
    tables = orjson.loads(gzip.decompress((_CORPUS / "questions/tables.json.gz").read_bytes()))
    questions = orjson.loads((_CORPUS / "questions/questions.json").read_bytes())
    return tables, {each["question"]: each["gold"] for each in questions}


def _recall(ranking: Ranking, gold: dict[str, list[str]]) -> float:
    shares = (len({*ranking(text)[:10]} & {*wanted}) / len(wanted) for text, wanted in gold.items())
    return 100 * statistics.mean(shares)


def _judge_long_questions(scratch: Path, model: Model, report: Report) -> None:
    tables, gold = _spider()
    (export := scratch / "spider.jsonl").write_bytes(
        b"\n".join(orjson.dumps({"entry": _as_entry(each)}) for each in tables)
    )
    recalls: dict[str, float] = {}
    for name, ranking in (_baselines(tables, model) | _ours(scratch / "spider", export, list(gold))).items():
        recalls[name] = _recall(ranking, gold)
        goals = {"ours": recalls.get("their plain fusion", 0) + 5, "ours without the model": recalls["BM25"]}
        report.figure(
            f"Recall at 10, {name}",
            recalls[name],
            "%",
            at_least=round(goals[name], 1) if name in goals else None,
        )


def _is_right(table_id: str, patterns: str) -> bool:
    """A view, the table behind it and that table's versions count as one."""
    plain = re.sub(r"_(derived|external)(?=\.)|_v\d+$", "", table_id.partition(".")[2])
    return any(fnmatch.fnmatch(plain, each) for each in patterns.split())


def _mozilla() -> tuple[bytes, list[Json], list[Json]]:
    """Returns the export, its tables and the questions."""
    export = gzip.decompress((_CORPUS / "catalog/bigquery_etl.jsonl.gz").read_bytes())
    entries = [orjson.loads(line)["entry"] for line in export.splitlines()]
    tables = [_as_table(each) for each in entries if "/tables/" in each["name"]]
    return export, tables, list(csv.DictReader(_OWN_QUESTIONS.read_text().splitlines()))


def _share_right(ranking: Ranking, rows: list[Json], places: int) -> float:
    right = (any(_is_right(hit, row["tables"]) for hit in ranking(row["question"])[:places]) for row in rows)
    return 100 * statistics.mean(right)


def _judge_short_questions(scratch: Path, model: Model, report: Report) -> None:
    lines, tables, rows = _mozilla()
    (export := scratch / "catalog.jsonl").write_bytes(lines)
    ours = _ours(scratch / "catalog", export, [each["question"] for each in rows])
    rankings = _baselines(tables, model) | ours
    for half in ("tuning", "kept back"):
        for kind, places, goal in (("plain", 5, 80), ("keyword", 1, 90)):
            own = [each for each in rows if (each["half"], each["kind"]) == (half, kind)]
            print(f"{len(own)} {kind} questions of the {half} half, right in the first {places}:")
            for name, ranking in rankings.items():
                share = _share_right(ranking, own, places)
                report.figure(f"  {name}", share, "%", at_least=goal if name == "ours" else None)


def measure_questions(scratch: Path, tables: int, report: Report) -> None:
    if not _CORPUS.exists():
        raise SystemExit(f"This benchmark needs the corpus in {_CORPUS}.")
    model = Model(DEFAULT_SEARCH_MODEL)
    _judge_long_questions(scratch, model, report)
    _judge_short_questions(scratch, model, report)


def measure_models(scratch: Path, tables: int, report: Report) -> None:
    """Compares the default with the models that `MODELS` names. No weight that was tuned takes part."""
    (spider, gold), (_, mozilla, rows) = _spider(), _mozilla()
    plain = [each for each in rows if each["kind"] == "plain"]
    for name in (DEFAULT_SEARCH_MODEL, *os.environ.get("MODELS", "").split()):
        model, started = Model(name), time.process_time()
        on_spider, on_mozilla = _baselines(spider, model), _baselines(mozilla, model)
        each_table = 1000 * (time.process_time() - started) / (len(spider) + len(mozilla))
        report.figure(name, files_of(name)[0].stat().st_size / 1e6, "MB")
        report.figure("  CPU time for a table", each_table, "ms")
        for way in ("the model alone", "their plain fusion"):
            report.figure(f"  Spider, {way}", _recall(on_spider[way], gold), "%")
            report.figure(f"  Mozilla, {way}", _share_right(on_mozilla[way], plain, 5), "%")


def _borrow_vectors(portal: Portal) -> None:
    """Gives the entries that wait for the model the vectors of others, since their values cost no time."""
    eventually(
        lambda: query(portal, "SELECT count(vector) FROM catalog_app_embedding")[0][0] >= _REALLY_EMBEDDED,
        3600,
    )
    query(portal, _BORROW)


def _stores_segments(portal: Portal) -> bool:
    time.sleep(6)
    return bool(query(portal, "SELECT 1 FROM portal_job WHERE kind = 'catalog.store_segments'"))


def measure_question_speed(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="", PORTAL_SEARCH_MODEL="").start() as portal:
        load_estate(portal, scratch, tables, report)
        _borrow_vectors(portal)
        wait_until_indexed(portal)
        while _stores_segments(portal):
            pass
        client, dice = Client(portal), random.Random(3)
        forms = {
            "a short question": "which table has the {} of each {} by {}?",
            "a long question": (
                "For each {} that had a {} in 2025, what is the average {} per {}, and how does it "
                "compare with "
                "the {} of the top five {} records? Include the {}, the {} and the {}, sorted by {}."
            ),
        }
        for name, form in forms.items():
            times = [
                client.get("/api/v1/search", q=form.format(*dice.sample(queries.NOUNS, 10)))[0]
                for _ in range(220)
            ]
            report.figure(f"p95 of {name}", p95(times[20:]), "ms", at_most=60 if tables <= 100_000 else 200)
            report.figure("  median", statistics.median(times), "ms")
        report.figure("PSS of all processes", pss_megabytes(portal.processes()), "MB")
