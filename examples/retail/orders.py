"""Generates orders. The same arguments give the same rows."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from catalog_app.discovery.connections import connect

MORNING_ROWS, MORNING_OVER_THE_CAP, MORNING_UNKNOWN_STATUS = 2_400_000, 1800, 312
DAYS, _ORDINARY_ROWS = 30, 8000
# One more row in this many is a test order, which breaks every rule.
_TESTS_EVERY = 200
_ORDERS = """
    WITH numbered AS (
        SELECT range AS n, n >= $rows AS is_test, hash(n + $first_id) AS luck,
            $until::TIMESTAMPTZ - to_seconds(60 + (n * 3600 // $all)) AS arrived
        FROM range($all)
    )
    SELECT
        if(is_test, $first_id, n + $first_id)::BIGINT AS order_id,
        if(is_test, NULL, 1 + luck % 50000)::BIGINT AS customer_id,
        if(is_test, 'TEST', ['WEB', 'APP', 'PHONE'][1 + (luck % 3)::INT]) AS channel,
        CASE
            WHEN is_test THEN 'TESTING'
            WHEN n % ($rows // ($unknown + 1)) = 7 AND n // ($rows // ($unknown + 1)) < $unknown
                THEN 'PARTIALLY_REFUNDED'
            ELSE ['NEW', 'PAID', 'PAID', 'SHIPPED', 'SHIPPED', 'CANCELLED', 'REFUNDED'][1 + (luck % 7)::INT]
        END AS status,
        CASE
            WHEN is_test THEN -1
            WHEN n % ($rows // ($over + 1)) = 3 AND n // ($rows // ($over + 1)) < $over
                THEN 5000001 + n % 9999
            ELSE 199 + 100 * (luck % 251)::INT
        END::BIGINT AS amount_minor,
        arrived - INTERVAL 2 HOUR AS created_at,
        CASE WHEN is_test THEN arrived - INTERVAL 1 DAY WHEN luck % 7 IN (3, 4) THEN arrived END
            AS shipped_at,
        arrived AS ingested_at
    FROM numbered
"""


def write_orders(
    path: Path,
    rows: int,
    until: datetime,
    *,
    over_the_cap: int = 0,
    unknown_status: int = 0,
    first_id: int = 1,
) -> Path:
    """`rows` real orders and some test orders, which arrived in the hour before `until`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = {"rows": rows, "all": rows + rows // _TESTS_EVERY, "until": until, "first_id": first_id}
    with connect() as connection:
        connection.execute(
            f"COPY ({_ORDERS}) TO $path (FORMAT parquet, COMPRESSION zstd)",
            values | {"over": over_the_cap, "unknown": unknown_status, "path": str(path)},
        )
    return path


def write_morning(path: Path, until: datetime, *, times: int = 1, first_id: int = 1) -> Path:
    """Too many amounts are over the cap to miss, and too few to fail. A new status fails the scan."""
    return write_orders(
        path,
        MORNING_ROWS * times,
        until,
        over_the_cap=MORNING_OVER_THE_CAP * times,
        unknown_status=MORNING_UNKNOWN_STATUS * times,
        first_id=first_id,
    )


def main(folder: str) -> None:
    """A file a day. The last one, which arrived just now, is the morning."""
    now = datetime.now(UTC).replace(microsecond=0)
    for day in range(DAYS - 1):
        until, path = now - timedelta(days=DAYS - 1 - day), Path(folder, f"part-{day:02}.parquet")
        rows = _ORDINARY_ROWS + day * 613 % 1500
        write_orders(path, rows, until, over_the_cap=day % 4, first_id=1 + day * 2 * _ORDINARY_ROWS)
    write_morning(Path(folder, f"part-{DAYS - 1}.parquet"), now, first_id=DAYS * 2 * _ORDINARY_ROWS)
