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
LAYERS = ("raw", "stg", "int", "fct", "dim")
_SYSTEM = "655216118709"
NOUNS = """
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


_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def rare_word(dice: random.Random) -> str:
    """One of 343,000 made-up words, which stand for product names and a company's own jargon."""
    return "".join(dice.choices(_SYLLABLES, k=3)) + "x"


def _table_name(dice: random.Random) -> str:
    words = dice.sample(NOUNS, dice.randint(1, 3)) + ([rare_word(dice)] if dice.random() < 0.2 else [])
    if dice.random() < 0.1:
        return words[0] + "".join(word.capitalize() for word in words[1:])
    return "_".join([dice.choice(LAYERS), *words])


def _number(project: str) -> str:
    return str(500_000_000_000 + PROJECTS.index(project))


def _sentence(dice: random.Random) -> str:
    return "The {} of each {}, by {} and {}.".format(*dice.sample(NOUNS, 4))


def _schema(dice: random.Random) -> Json:
    fields = []
    for noun in dice.sample(NOUNS, COLUMNS_PER_TABLE):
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
    aspects: Json = {f"{_SYSTEM}.global.bigquery-{kind}": {"type": kind.upper()}}
    if table:
        aspects[f"{_SYSTEM}.global.schema"] = _schema(dice)
    if dice.random() < (0.2 if table else 0.8):
        team = f"{dice.choice(NOUNS)} team"
        aspects[f"{_number(PROJECTS[0])}.global.ownership"] = {"team": team, "on_call": f"#{team.split()[0]}"}
    if dice.random() < 0.1:
        aspects[f"{_SYSTEM}.global.overview"] = {"content": f"<p>{_sentence(dice)} {_sentence(dice)}</p>"}
    if table and dice.random() < 0.5:
        queries = [{"value": int(dice.paretovariate(0.6))}]
        aspects[f"{_SYSTEM}.global.usage"] = {"metrics": [{"name": "total_queries", "timeSeries": queries}]}
    created = f"{dice.randint(2021, 2025)}-{dice.randint(1, 12):02}-05T08:00:00Z"
    times = {"createTime": created, "updateTime": "2026-03-01T08:00:00Z"}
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
            "labels": {"env": dice.choice(["prod", "dev"]), "domain": dice.choice(NOUNS)},
        },
        "aspects": {key: {"data": data} for key, data in aspects.items()},
    }


def entries(tables: int) -> Iterator[Json]:
    dice = random.Random(tables)
    for number, first in enumerate(range(0, tables, TABLES_PER_DATASET)):
        project, dataset = PROJECTS[number % len(PROJECTS)], f"{dice.choice(NOUNS)}_{number}"
        yield _entry(dice, project, dataset, "")
        names: dict[str, None] = {}
        while len(names) < min(TABLES_PER_DATASET, tables - first):
            names[_table_name(dice)] = None
        yield from (_entry(dice, project, dataset, name) for name in names)


def wide_table(columns: int) -> Json:
    dice = random.Random(columns)
    entry = _entry(dice, PROJECTS[0], "wide", "wide")
    fields = [field for _ in range(columns) for field in _schema(dice)["fields"][:1]]
    numbered = [field | {"name": f"{field['name']}_{number}"} for number, field in enumerate(fields)]
    entry["aspects"][f"{_SYSTEM}.global.schema"]["data"] = {"fields": numbered}
    return entry


def write_export(path: Path, tables: int) -> int:
    """Returns the number of entries."""
    with path.open("wb") as file:
        return sum(1 for entry in entries(tables) if file.write(orjson.dumps({"entry": entry}) + b"\n"))


def write_numbered_tables(path: Path, project: str, tables: int) -> None:
    """Writes an export of one dataset `d`, with the tables t0, t1 and so on."""
    dice = random.Random(tables)
    names = ["", *(f"t{number}" for number in range(tables))]
    lines = (orjson.dumps({"entry": _entry(dice, PROJECTS[0], "d", name)}) for name in names)
    path.write_bytes(b"\n".join(lines).replace(PROJECTS[0].encode(), project.encode()))
