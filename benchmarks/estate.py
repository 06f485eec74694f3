"""A generated estate in Dataplex's export format, the same for the same size."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

Json = dict[str, Any]
COLUMNS_PER_TABLE = 30
TABLES_PER_DATASET = 100
PROJECTS = [f"estate-{number}" for number in range(10)]
_SYSTEM = "655216118709"
_NOUNS = """
    account address adjustment agent allocation asset audience balance basket batch booking brand budget
    bundle campaign carrier cart category channel charge claim click cohort contract cost coupon courier
    credit customer delivery deposit device discount dispute employee event expense fee forecast fraud
    gift impression inventory invoice journal lead ledger licence listing loyalty margin member merchant
    message order parcel partner payment payout payroll plan policy price product promotion purchase quote
    rating receipt refund region renewal reservation return revenue review route sale segment session
    settlement shift shipment stock store subscription supplier survey target tax ticket transfer trial
    vendor visit voucher wallet warehouse warranty
""".split()  # noqa: SIM905
_SUFFIXES = {"id": "STRING", "name": "STRING", "status": "STRING", "count": "INT64", "amount": "NUMERIC"}
_SUFFIXES |= {"at": "TIMESTAMP", "date": "DATE", "code": "STRING", "rate": "FLOAT64", "flag": "BOOL"}


def _number(project: str) -> str:
    return str(500_000_000_000 + PROJECTS.index(project))


def _sentence(dice: random.Random) -> str:
    return "The {} of each {}, by {} and {}.".format(*dice.sample(_NOUNS, 4))


def _schema(dice: random.Random) -> Json:
    fields = []
    for noun in dice.sample(_NOUNS, COLUMNS_PER_TABLE):
        suffix = dice.choice(list(_SUFFIXES))
        field = {
            "name": f"{noun}_{suffix}",
            "dataType": _SUFFIXES[suffix],
            "metadataType": "OTHER",
            "mode": "NULLABLE",
        }
        fields.append(field | ({"description": _sentence(dice)} if dice.random() < 0.5 else {}))
    return {"fields": fields}


def _entry(dice: random.Random, project: str, dataset: str, table: str) -> Json:
    kind = "table" if table else "dataset"
    in_dataset = f"projects/{project}/datasets/{dataset}"
    resource = f"{in_dataset}/tables/{table}" if table else in_dataset
    group = "locations/eu/entryGroups/@bigquery/entries/bigquery.googleapis.com"
    aspects = {f"{_SYSTEM}.global.bigquery-{kind}": {"type": kind.upper()}}
    if table:
        aspects[f"{_SYSTEM}.global.schema"] = _schema(dice)
    if dice.random() < (0.2 if table else 0.8):
        team = f"{dice.choice(_NOUNS)} team"
        aspects[f"{_number(PROJECTS[0])}.global.ownership"] = {"team": team, "on_call": f"#{team.split()[0]}"}
    if dice.random() < 0.1:
        aspects[f"{_SYSTEM}.global.overview"] = {"content": f"<p>{_sentence(dice)} {_sentence(dice)}</p>"}
    times = {"createTime": "2026-01-05T08:00:00Z", "updateTime": "2026-03-01T08:00:00Z"}
    return {
        "name": f"projects/{_number(project)}/{group}/{resource}",
        "entryType": f"projects/{_SYSTEM}/locations/global/entryTypes/bigquery-{kind}",
        **({"parentEntry": f"projects/{project}/{group}/{in_dataset}"} if table else {}),
        "fullyQualifiedName": "bigquery:" + ".".join(filter(None, [project, dataset, table])),
        **times,
        "entrySource": {
            **times,
            "resource": resource,
            "system": "BIGQUERY",
            "displayName": table or dataset,
            "description": _sentence(dice) if dice.random() < 0.7 else "",
            "labels": {"env": dice.choice(["prod", "dev"]), "domain": dice.choice(_NOUNS)},
        },
        "aspects": {key: {"data": data} for key, data in aspects.items()},
    }


def entries(tables: int) -> Iterator[Json]:
    dice = random.Random(tables)
    for number, first in enumerate(range(0, tables, TABLES_PER_DATASET)):
        project, dataset = PROJECTS[number % len(PROJECTS)], f"{dice.choice(_NOUNS)}_{number}"
        yield _entry(dice, project, dataset, "")
        names: dict[str, None] = {}
        while len(names) < min(TABLES_PER_DATASET, tables - first):
            layer = dice.choice(["raw", "stg", "int", "fct", "dim"])
            names["_".join([layer, *dice.sample(_NOUNS, dice.randint(1, 3))])] = None
        yield from (_entry(dice, project, dataset, name) for name in names)


def write_export(path: Path, tables: int) -> int:
    """Returns the number of entries."""
    with path.open("wb") as file:
        return sum(1 for entry in entries(tables) if file.write(orjson.dumps({"entry": entry}) + b"\n"))
