"""The precision and recall of the finder of personal data, beside Presidio's pattern recognisers."""

import csv
import gzip
import json
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measuring import Report
from benchmarks.peers import Peer
from catalog_app.entries.columns import columns_of
from lineage_app.personal_data.names import guess_from_name
from lineage_app.personal_data.values import guess_from_sample
from tests.end_to_end.running_portal import ROOT

_CORPUS = ROOT.parent / "shared/corpus"
_PRESIDIO = Peer("presidio", "Presidio", "presidio-analyzer")
_dice = random.Random(1)


def _digits(count: int) -> str:
    return "".join(_dice.choices("0123456789", k=count))


def _card() -> str:
    start = _dice.choice(["4", "51", "55"])
    start += _digits(15 - len(start))
    return start + str(
        -sum(sum(divmod(int(each) * (2 - place % 2), 10)) for place, each in enumerate(start)) % 10
    )


def _iban() -> str:
    account = _digits(18)
    return f"DE{98 - int(f'{account}131400') % 97:02}{account}"


def _of(*texts: str) -> Callable[[], str]:
    return lambda: _dice.choice(texts)


def _parts(most: int) -> Callable[[], str]:
    return lambda: ".".join(str(_dice.randint(1, most)) for _ in range(4))


# Generated columns by name. Each is tried under that name, and under one that says nothing.
_PERSONAL: dict[str, Callable[[], str]] = {
    "email": lambda: f"user{_digits(4)}@example.com",
    "phone": lambda: f"+44 20 7946 0{_digits(3)}",
    "mobile_no": lambda: f"(415) 555-01{_digits(2)}",
    "card_number": _card,
    "iban": _iban,
    "client_ip": _parts(254),
    "ssn": lambda: f"{_dice.randint(100, 665)}-{_dice.randint(10, 99)}-{_dice.randint(1000, 9999)}",
    "last_name": _of("Okafor", "Lindqvist", "Tanaka", "Silva", "Novak"),
    "date_of_birth": lambda: f"19{_dice.randint(40, 99)}-0{_dice.randint(1, 9)}-1{_digits(1)}",
    "home_address": lambda: f"{_dice.randint(1, 200)} {_dice.choice(['Mill', 'High', 'Oak'])} Street",
}
_DECOYS: dict[str, Callable[[], str]] = {
    "product_name": _of("Garden chair", "Rose", "Teak table"),
    "email_count": lambda: _digits(2),
    "app_version": _parts(25),
    "order_number": lambda: f"4{_digits(15)}",
    "created_ms": lambda: f"17{_digits(11)}",
    "sku": lambda: f"DE{_digits(20)}",
    "order_date": lambda: f"2026-0{_dice.randint(1, 9)}-1{_digits(1)}",
    "email_type": _of("welcome", "receipt", "reminder"),
    "phone": _of("yes", "no"),
    "amount": lambda: f"{_digits(4)}.{_digits(2)}",
}


def _real_columns(name: str) -> Iterator[tuple[str, str, str]]:
    if name == "questions":
        for table in json.loads(gzip.decompress((_CORPUS / "questions/tables.json.gz").read_bytes())):
            yield from ((each["name"], each["type"], each["description"] or "") for each in table["columns"])
        return
    for line in map(
        json.loads, gzip.decompress((_CORPUS / "catalog/bigquery_etl.jsonl.gz").read_bytes()).splitlines()
    ):
        for key, aspect in line.get("entry", line).get("aspects", {}).items():
            columns = columns_of(aspect["data"]) if key.endswith(".schema") else []
            yield from ((each.path, each.data_type, each.description) for each in columns)


def _show(
    report: Report, name: str, found: set[object], wanted: set[object], *, has_goals: bool = True
) -> None:
    right = 100 * len(found & wanted)
    report.figure(
        f"{name}: precision of {len(found)}", right / len(found), "%", at_least=95 if has_goals else None
    )
    report.figure(f"  recall of {len(wanted)}", right / len(wanted), "%", at_least=90 if has_goals else None)
    if has_goals:
        print("  wrong:", *sorted(map(str, found - wanted)), "\n  missed:", *sorted(map(str, wanted - found)))


def measure_personal_data(scratch: Path, tables: int, report: Report) -> None:
    for part in (
        Path(__file__).with_name("personal_columns.txt").read_text().split("\n[")[1:]
        if _CORPUS.exists()
        else ()
    ):
        name, _, labelled = part.partition("]")
        found: set[object] = {each[0] for each in _real_columns(name) if guess_from_name(*each)}
        _show(report, f"Real names in corpus/{name}", found, set(labelled.split()))
    with Path(__file__).with_name("business_columns.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = {each["name"] for each in rows if guess_from_name(each["name"], each["type"])}
    _show(report, "Business names", found, {each["name"] for each in rows if each["is_personal"] == "yes"})
    makers = [(name, make, own is _PERSONAL) for own in (_PERSONAL, _DECOYS) for name, make in own.items()]
    columns = [
        (each, [make() for _ in range(100)], is_personal)
        for name, make, is_personal in makers
        for each in (name, "field_7")
    ]
    wanted: set[object] = {place for place, each in enumerate(columns) if each[2]}
    found = {
        place
        for place, (name, values, _) in enumerate(columns)
        if guess_from_sample(name, "STRING", "", values)
    }
    _show(report, "Generated values", found, wanted)
    given = json.dumps([each[1] for each in columns])
    said = subprocess.check_output(
        _PRESIDIO.command("classify_columns.py"), input=given, env=_PRESIDIO.environment(scratch), text=True
    )
    _show(
        report,
        _PRESIDIO.name,
        {place for place, each in enumerate(json.loads(said)) if each},
        wanted,
        has_goals=False,
    )
