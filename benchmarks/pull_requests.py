"""Scores `impact --base --head` on edits of real projects, with Parrant beside it, and times it."""

import dataclasses
import gzip
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.measuring import Report, run_process
from benchmarks.peers import Peer
from catalog_app.entries.columns import columns_of
from lineage_app.comparison.changes import Comparison
from lineage_app.comparison.projects import Version, read_version
from portal.home import ASSETS

_CORPUS = ASSETS.parent / "shared/corpus"
_PARRANT = Peer("parrant", "Parrant", "parrant")
_PROJECT, _TARGETS = "moz-fx-data-shared-prod", "{project}/{dataset}/{table}/query.sql"
_HALVES = ("tuning", "kept back")
_MODELS, _COLUMNS = 2000, 30


class Edit(NamedTuple):
    half: str
    file: str
    label: str
    victim: str
    texts: list[str]

    def applied_to(self, sql: str) -> str:
        for old, new in zip(self.texts[::2], self.texts[1::2], strict=True):
            words = old.removeprefix("every ").split()
            edges = [r"\b" if each.isalnum() else "" for each in (words[0][0], words[-1][-1])]
            pattern = r"(?:\s|--.*)*".join(map(re.escape, words)).join(edges)
            sql, count = re.subn(pattern, new, sql, count=0 if old.startswith("every ") else 1)
            if not count:
                raise SystemExit(f"{self.file} has no {old!r}.")
        return sql

    def is_judged_rightly(self, said: dict[str, Any]) -> bool:
        """A harmless edit counts as flagged even if it is only called unknown."""
        if self.label == "breaks":
            return any(each.endswith(f".{self.victim}") for each in said["breaks"])
        return (
            bool(said["alters"])
            if self.label == "alters"
            else not any(said[each] for each in ("breaks", "alters", "unknown"))
        )


def _edits_of(project: str) -> list[Edit]:
    files = yaml.safe_load(Path(__file__).with_name("edits.yaml").read_text())[project]
    listed = [(file, *each[:2], each[2:]) for file, edits in files.items() for each in edits]
    return [Edit(_HALVES[number % 2], *each) for number, each in enumerate(listed)]


def _on_dbt(scratch: Path) -> Iterator[tuple[Edit, bool, bool]]:
    """Both tools get the catalog from before the edit, as they would without a warehouse."""
    files = _CORPUS / "dbt/v12_dbt1.9_elementary"
    for side in ("base", "head"):
        (scratch / side).mkdir()
        for name in ("manifest.json", "catalog.json"):
            (scratch / side / name).write_bytes(gzip.decompress((files / f"{name}.gz").read_bytes()))
    base, head = scratch / "base/manifest.json", scratch / "head/manifest.json"
    options = ["--manifest", head, "--catalog", head.with_name("catalog.json"), "--base-manifest", base]
    for edit in _edits_of("dbt"):
        manifest = json.loads(base.read_text())
        model = manifest["nodes"][f"model.jaffle_shop.{edit.file}"]
        model["compiled_code"], model["checksum"]["checksum"] = edit.applied_to(model["compiled_code"]), "new"
        head.write_text(json.dumps(manifest))
        ours = Comparison(*(read_version(each, "", [], "utf-8") for each in (base, head))).report()
        command = [*_PARRANT.command("impact.py"), "impact", *map(str, options), "--format", "json"]
        theirs = json.loads(run_process(command, environment=_PARRANT.environment(scratch)).output)
        # Parrant does not tell a break from an alteration, so any verdict but "safe" counts for it.
        yield edit, edit.is_judged_rightly(ours), (theirs["verdict"] == "safe") == (edit.label == "harmless")


def _mozillas_project(folder: Path) -> Version:
    version = read_version(folder, _PROJECT, [_TARGETS], "utf-8")
    with gzip.open(_CORPUS / "catalog/bigquery_etl.jsonl.gz") as lines:
        for entry in (each.get("entry", each) for each in map(json.loads, lines)):
            for key, aspect in entry.get("aspects", {}).items():
                if key.endswith(".schema"):
                    table = entry["fullyQualifiedName"].removeprefix("bigquery:")
                    version.schemas[table] = [each.path for each in columns_of(aspect["data"])]
    return version


def _on_bigquery_etl(folder: Path, times: list[float]) -> Iterator[tuple[Edit, bool]]:
    base = _mozillas_project(folder)
    for edit in _edits_of("bigquery-etl"):
        name = f"{_PROJECT}/{edit.file}"
        head = dataclasses.replace(base, scripts=base.scripts | {name: edit.applied_to(base.scripts[name])})
        started = time.perf_counter()
        said = Comparison(base, head).report()
        times.append(time.perf_counter() - started)
        yield edit, edit.is_judged_rightly(said)


def _score(title: str, judged: list[tuple[Edit, bool]], report: Report, *, has_goals: bool) -> None:
    print(f"{title}:")
    for label, said, goal in (("breaks", "missed", 0), ("alters", "missed", 0), ("harmless", "flagged", 3)):
        if own := [is_right for edit, is_right in judged if edit.label == label]:
            wrong = own.count(False)
            name = f"  {label}: {wrong} of {len(own)} {said}"
            report.figure(name, 100 * wrong / len(own), "%", at_most=goal if has_goals else None)
    for edit in (edit for edit, is_right in judged if has_goals and not is_right):
        print(f"    {edit.label} in {edit.file}: {edit.texts}")


def _seconds_for_a_generated_project(folder: Path) -> float:
    """Every model has a join and lies downstream of the edited one, so that all of them are traced."""
    names = [f"c{number}" for number in range(_COLUMNS)]
    items = ", ".join(f"a.{each} + b.{each} AS {each}" for each in names)
    for side, first in (("base", "1"), ("head", "2")):
        (folder / side).mkdir(parents=True)
        constants = ", ".join(f"{first} AS {each}" for each in names)
        (folder / side / "m0.sql").write_text(f"CREATE TABLE d.m0 AS SELECT 1 AS id, {constants}")
        for number in range(1, _MODELS):
            (folder / side / f"m{number}.sql").write_text(
                f"CREATE TABLE d.m{number} AS WITH a AS (SELECT * FROM d.m{number // 2} WHERE id > 0) "
                f"SELECT id, {items} FROM a JOIN d.m{number // 3} b USING (id)"
            )
    options = ["--base", str(folder / "base"), "--head", str(folder / "head"), "--project", "p", "--json"]
    ended = run_process([sys.executable, str(ASSETS / "manage.py"), "impact", *options])
    if len(json.loads(ended.output)["alters"]) != _MODELS:
        raise SystemExit("The edit of the generated project did not reach every model.")
    return ended.seconds


def measure_pull_requests(scratch: Path, tables: int, report: Report) -> None:
    if not (_CORPUS.exists() and (checkout := os.environ.get("BIGQUERY_ETL"))):
        raise SystemExit(f"This benchmark needs {_CORPUS}, and a checkout of bigquery-etl in BIGQUERY_ETL.")
    on_dbt, times = list(_on_dbt(scratch)), list[float]()
    ours = [each[:2] for each in on_dbt] + list(_on_bigquery_etl(Path(checkout, "sql"), times))
    for half in _HALVES:
        _score(f"The {half} half", [each for each in ours if each[0].half == half], report, has_goals=True)
    _score("Ours on the dbt edits", [each[:2] for each in on_dbt], report, has_goals=False)
    _score(f"{_PARRANT.name} on them", [each[::2] for each in on_dbt], report, has_goals=False)
    report.figure(
        "A comparison of bigquery-etl, once its files are read: median", statistics.median(times), "s"
    )
    report.figure("  the longest", max(times), "s", at_most=10)
    seconds = _seconds_for_a_generated_project(scratch / "generated")
    report.figure(f"The whole command, where an edit reaches {_MODELS:,} models", seconds, "s", at_most=10)
