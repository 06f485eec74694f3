"""Generates the carriers' daily files. Ever more parcels lack a postcode, and one bill breaks a check."""

import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

DAYS, PARCELS = 30, 2000
# On this day a carrier billed for no parcels, and a rule divides by them.
BROKEN_DAY = DAYS - 1


def main(zone: str) -> None:
    chance, now = random.Random(8), datetime.now(UTC).replace(microsecond=0)
    for day in range(DAYS):
        arrived = now - timedelta(days=DAYS - 1 - day, minutes=5)
        lacking = set(chance.sample(range(PARCELS), 2 + max(0, day - 10) * 2))
        tables = {
            "deliveries": {
                "parcel_id": [day * PARCELS + number for number in range(PARCELS)],
                "postcode": [
                    None if each in lacking else f"{chance.randrange(99999):05}" for each in range(PARCELS)
                ],
                "loaded_at": [arrived] * PARCELS,
            },
            "freight_bills": {
                "carrier": ["Heron", "Kestrel", "Swift"],
                "parcels": [
                    chance.randrange(500, 800),
                    chance.randrange(500, 800),
                    0 if day == BROKEN_DAY else 600,
                ],
                "billed_minor": [chance.randrange(200_000, 280_000) for _ in range(3)],
                "loaded_at": [arrived] * 3,
            },
        }
        for name, columns in tables.items():
            Path(zone, name).mkdir(parents=True, exist_ok=True)
            parquet.write_table(pa.table(columns), Path(zone, name, f"part-{day:02}.parquet"))


if __name__ == "__main__":
    main(sys.argv[1])
