"""Writes export/entries.jsonl from tables.yaml and columns.yaml."""

import json
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent
ESTATE = yaml.safe_load((HERE / "tables.yaml").read_text())
COLUMNS = yaml.safe_load((HERE / "columns.yaml").read_text())
NUMBERS = {
    "larkspur-raw": "400100200301",
    "larkspur-analytics": "400100200302",
    "dataplex-types": "655216118709",
}
METADATA_TYPES = {
    "BOOL": "BOOLEAN",
    "DATE": "DATETIME",
    "RECORD": "STRUCT",
    "STRING": "STRING",
    "TIMESTAMP": "TIMESTAMP",
}
EXPORTED_AT = datetime(2026, 12, 20, 5, tzinfo=UTC)


def column(name: str) -> Json:
    data_type, description, *members = COLUMNS[name]
    plain_type = data_type.removesuffix("[]")
    field = {
        "name": name,
        "dataType": plain_type,
        "metadataType": METADATA_TYPES.get(plain_type, "NUMBER"),
        "mode": "REPEATED" if data_type.endswith("[]") else "NULLABLE",
        "description": description,
    }
    return field | ({"fields": [column(member) for member in members[0]]} if members else {})


def aspect(project: str, type_id: str, data: Json, path: str = "") -> Json:
    """Keyed by project number, as Google's exports are."""
    key = f"{NUMBERS[project]}.global.{type_id}" + (f"@{path}" if path else "")
    aspect_type = f"projects/{NUMBERS[project]}/locations/global/aspectTypes/{type_id}"
    return {key: {"aspectType": aspect_type, "data": data} | ({"path": path} if path else {})}


def curated_aspects(spec: Json, dataset: Json) -> Json:
    aspects: Json = {}
    if team := spec.get("team"):
        terms = {name: dataset[name] for name in ("classification", "retention") if name in dataset}
        owner = {"team": team, "on_call": ESTATE["teams"][team]}
        aspects |= aspect("larkspur-analytics", "ownership", owner | terms)
    if contacts := spec.get("contacts"):
        identities = [dict(zip(("role", "name", "id"), contact, strict=True)) for contact in contacts]
        aspects |= aspect("dataplex-types", "contacts", {"identities": identities})
    if overview := spec.get("overview"):
        aspects |= aspect("dataplex-types", "overview", {"content": overview})
    return aspects


def system_aspects(table: str, spec: Json, dataset: Json) -> Json:
    usual = {"mart": 900, "staging": 120, "raw": 40}.get(dataset["layer"], 8)
    queries = ESTATE["queries"].get(table, 1 + zlib.crc32(table.encode()) % usual)
    metrics = [{"name": "total_queries", "timeSeries": [{"value": queries}]}]
    aspects = aspect("dataplex-types", "usage", {"metrics": metrics})
    if "refresh" in dataset and not spec.get("view"):
        aspects |= aspect("dataplex-types", "refresh-cadence", dataset["refresh"])
    return aspects


def entry(path: list[str], location: str, kind: str, description: str, labels: Json, aspects: Json) -> Json:
    def name(project: str, resource: str) -> str:
        group = f"projects/{project}/locations/{location}/entryGroups/@bigquery"
        return f"{group}/entries/bigquery.googleapis.com/{resource}"

    def days_before_export(most: int, least: int = 0) -> str:
        days = least + zlib.crc32(".".join(path).encode()) % most
        return f"{EXPORTED_AT - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"

    dataset = f"projects/{path[0]}/datasets/{path[1]}"
    resource = dataset if kind == "dataset" else f"{dataset}/tables/{path[2]}"
    idle = 200 if path[1] == "sandbox" else 0
    times = {"createTime": days_before_export(700, 300), "updateTime": days_before_export(3, idle)}
    source = {"resource": resource, "system": "BIGQUERY", "displayName": path[-1], "description": description}
    return {
        "name": name(NUMBERS[path[0]], resource),
        "entryType": f"projects/{NUMBERS['dataplex-types']}/locations/global/entryTypes/bigquery-{kind}",
        **({} if kind == "dataset" else {"parentEntry": name(path[0], dataset)}),
        "fullyQualifiedName": "bigquery:" + ".".join(path),
        **times,
        "entrySource": source | times | {"labels": labels, "location": location},
        "aspects": aspects,
    }


def tables_of(dataset: Json) -> Iterator[tuple[str, str, list[str], Json]]:
    for name, (description, columns, *options) in dataset.get("tables", {}).items():
        spec = options[0] if options else {}
        days = [f"_{EXPORTED_AT - timedelta(days=ago):%Y%m%d}" for ago in range(spec.get("shards", 0), 0, -1)]
        for suffix in days or [""]:
            yield name + suffix, description, columns.split(), spec
    for raw in dataset.get("staged", []):
        raw_dataset, raw_table = raw.split(".")
        columns = ESTATE["datasets"][f"larkspur-raw.{raw_dataset}"]["tables"][raw_table][1].split()
        description = f"{raw}, typed and without duplicates."
        yield (
            f"stg_{raw_dataset}__{raw_table}",
            description,
            [c for c in columns if c != "_loaded_at"],
            {"view": True},
        )


def entries() -> Iterator[Json]:
    for name, dataset in ESTATE["datasets"].items():
        path, location, layer = name.split("."), dataset.get("location", "eu"), {"layer": dataset["layer"]}
        yield entry(
            path, location, "dataset", dataset["description"], layer, curated_aspects(dataset, dataset)
        )
        for table, description, columns, options in tables_of(dataset):
            bare = {"description": ""} if options.get("bare") else {}
            fields = [column(each) | bare for each in columns]
            aspects = aspect("dataplex-types", "schema", {"fields": fields})
            aspects |= curated_aspects(options, dataset) | system_aspects(table, options, dataset)
            for column_path, category in ESTATE["personal_data"].items():
                if column_path.partition(".")[0] in columns:
                    data = {"category": category, "erase_on_request": True}
                    aspects |= aspect("larkspur-analytics", "personal-data", data, f"Schema.{column_path}")
            kind = "view" if options.get("view") else "table"
            yield entry(
                [*path, table], location, kind, description, layer | options.get("labels", {}), aspects
            )


def export_text() -> str:
    return "".join(json.dumps({"entry": each}, separators=(",", ":")) + "\n" for each in entries())


if __name__ == "__main__":
    (HERE / "export" / "entries.jsonl").write_text(export_text())
