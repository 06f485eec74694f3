"""Generates a small lake of files. The same seed gives the same rows."""

import csv
import gzip
import json
import random
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
from pyarrow import orc, parquet

Rows = list[dict[str, Any]]
DAYS = [date(2026, 12, 14) + timedelta(days=number) for number in range(7)]
GOODS = ["Trowel", "Watering can", "Planter", "Secateurs", "Lantern", "Doormat", "Bird feeder", "Hose"]
TOWNS = {"01067": "Dresden", "04109": "Leipzig", "50667": "Köln", "80331": "München"}
LABEL = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 60"><text x="10" y="35">{}</text></svg>'


def made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_csv(
    path: Path, rows: Rows, *, title: str = "", delimiter: str = ",", encoding: str = "utf-8"
) -> None:
    with made(path).open("w", encoding=encoding, newline="") as file:
        file.write(f"{title}\r\n\r\n" if title else "")
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def moment_in(day: date, chance: random.Random) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(seconds=chance.randrange(86_400))


def write_landing(zone: Path, chance: random.Random) -> None:
    stores = [
        {
            "Filiale": number,
            "PLZ": code,
            "Ort": town,
            "Fläche": f"{chance.uniform(300, 900):.1f}".replace(".", ","),
        }
        for number, (code, town) in enumerate(TOWNS.items(), 1)
    ]
    write_csv(
        zone / "store_list.csv", stores, title="Filialen, Dezember 2026", delimiter=";", encoding="utf-8-sig"
    )
    for day in DAYS:
        clicks = [
            {
                "clicked_at": moment_in(day, chance).isoformat(),
                "page": f"/products/{chance.randrange(len(GOODS))}",
                "device": {"kind": chance.choice(["phone", "laptop"]), "width": chance.choice([390, 1440])},
            }
            for _ in range(200)
        ]
        lines = "".join(json.dumps(click) + "\n" for click in clicks)
        made(zone / f"clicks/day={day}/part-0.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    for day in DAYS[:4]:
        prices: Rows = [
            {"sku": f"G-{number}", "price": chance.randrange(300, 4000) / 100} for number in range(len(GOODS))
        ]
        # The open action: one day's file has words where the others have numbers.
        prices = [row | {"price": "on request"} for row in prices] if day == DAYS[3] else prices
        write_csv(zone / f"supplier_prices/prices_{day}.csv", prices)
    for number, name in enumerate(GOODS):
        made(zone / f"shelf_labels/G-{number}.svg").write_text(LABEL.format(name))


def write_curated(zone: Path, chance: random.Random) -> None:
    for place, day in enumerate(DAYS):
        lines = [
            {
                "receipt_id": place * 1000 + number,
                "store_id": chance.randint(1, len(TOWNS)),
                "sku": f"G-{chance.randrange(len(GOODS))}",
                "amount": Decimal(chance.randrange(300, 9000)).scaleb(-2),
                "sold_at": moment_in(day, chance),
            }
            for number in range(500)
        ]
        parquet.write_table(pa.Table.from_pylist(lines), made(zone / f"till_sales/day={day}/part-0.parquet"))
    goods = [{"sku": f"G-{number}", "name": name} for number, name in enumerate(GOODS)]
    schema = {
        "type": "record",
        "name": "Item",
        "fields": [{"name": name, "type": "string"} for name in goods[0]],
    }
    with made(zone / "assortment/part-0.avro").open("wb") as file:
        fastavro.writer(file, schema, goods)
    stock = [{"sku": each["sku"], "on_hand": chance.randrange(200)} for each in goods]
    orc.write_table(pa.Table.from_pylist(stock), made(zone / "shelf_counts/part-0.orc"))


def main(folder: str) -> None:
    chance = random.Random(5)
    write_landing(Path(folder, "landing"), chance)
    write_curated(Path(folder, "curated"), chance)


if __name__ == "__main__":
    main(sys.argv[1])
