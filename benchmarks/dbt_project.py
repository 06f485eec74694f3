"""A generated dbt project: its manifest, its catalog and the results of a build."""

from pathlib import Path
from typing import Any

import orjson

_COLUMNS = ["id", "customer_id", "amount", "status", "created_at", "region", "channel", "quantity"]
_TESTS = ("not_null", "unique")
_FAILING_EVERY = 200


def _relation(number: int) -> str:
    return f"shop.d{number // 100}.m{number}"


def _model(number: int, raw_code: str) -> dict[str, Any]:
    selected = ", ".join("amount * 2 AS amount" if each == "amount" else each for each in _COLUMNS)
    return {
        "resource_type": "model",
        "name": f"m{number}",
        "database": "shop",
        "schema": f"d{number // 100}",
        "description": f"Step {number} of the shop's pipeline.",
        "config": {"materialized": "table", "meta": {"owner": f"team {number % 20}"}},
        "columns": {each: {"name": each, "description": f"The {each}."} for each in _COLUMNS},
        "depends_on": {"nodes": [f"model.shop.m{number // 2}"] if number else []},
        "raw_code": raw_code,
        "compiled_code": f"SELECT {selected} FROM {_relation(number // 2)} WHERE id > 0" if number else "",
    }


def _test(number: int, kind: str) -> dict[str, Any]:
    return {
        "resource_type": "test",
        "name": f"{kind}_m{number}_id",
        "column_name": "id",
        "test_metadata": {"name": kind},
        "attached_node": f"model.shop.m{number}",
        "depends_on": {"nodes": [f"model.shop.m{number}"]},
    }


def write_dbt_project(folder: Path, models: int, *, day: int = 1, megabytes: int = 0) -> None:
    """Each model has two tests. Macros pad the manifest to its size, as packages do in real ones."""
    at = f"2026-03-{day:02}T00:00:00Z"

    def write(file: str, kind: str, **content: Any) -> None:
        about = {
            "dbt_schema_version": f"https://example.com/dbt/{kind}/v12.json",
            "project_name": "shop",
            "invocation_id": f"build-{day}",
            "generated_at": at,
        }
        (folder / "target" / file).write_bytes(orjson.dumps({"metadata": about, **content}))

    (folder / "target").mkdir(parents=True, exist_ok=True)
    built = {f"model.shop.m{number}": _model(number, "-- A comment.\n" * 50) for number in range(models)}
    tests = {f"test.shop.{kind}_{number}": _test(number, kind) for number in range(models) for kind in _TESTS}
    macro = {"macro_sql": "{{ x }} " * 40, "depends_on": {"macros": ["a", "b"]}, "meta": {}, "docs": {}}
    macro |= {f"setting_{number}": {"on": True} for number in range(10)}
    padding = max(0, megabytes * 1_000_000 - len(orjson.dumps(built | tests))) // (
        len(orjson.dumps(macro)) + 20
    )
    macros = {f"macro.shop.x{number}": macro for number in range(padding)}
    write("manifest.json", "manifest", nodes=built | tests, macros=macros)
    columns = {each: {"type": "STRING", "index": place} for place, each in enumerate(_COLUMNS)}
    write("catalog.json", "catalog", nodes={key: {"columns": columns} for key in built})
    results: list[dict[str, Any]] = [{"unique_id": key, "status": "success"} for key in built]
    for place, key in enumerate(tests, 1):
        failures = 0 if place % _FAILING_EVERY else 3
        results.append({"unique_id": key, "status": "fail" if failures else "pass", "failures": failures})
    write("run_results.json", "run-results", results=results)
