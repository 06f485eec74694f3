"""python -m tests.google_stand_in: serves an export as if it were Dataplex."""

import argparse
import contextlib
import gc
import json
import threading
from pathlib import Path

from tests.google_stand_in import StandIn

RETAIL = Path(__file__).resolve().parents[2] / "examples/retail/export/entries.jsonl"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8123)
    parser.add_argument(
        "--export", type=Path, default=RETAIL, help="JSON Lines to serve (the retail example)"
    )
    parser.add_argument("--no-quotas", action="store_true")
    parser.add_argument("--fail", choices=["403", "429", "503", "drop"], action="append", default=[])
    parser.add_argument("--chance", type=float, default=0.2, help="the share of calls that each --fail hits")
    parser.add_argument("--route", help="fail only this call, such as UpdateEntry")
    parser.add_argument("--delay", type=float, default=0, help="seconds before every other answer")
    options = parser.parse_args()

    stand_in = StandIn(options.port)
    with options.export.open() as lines:
        stand_in.estate.load_export([json.loads(line)["entry"] for line in lines if line.strip()])
    # A large estate would otherwise stall the server on every garbage collection.
    gc.freeze()
    if options.no_quotas:
        stand_in.quotas.clear()
    for failure in options.fail:
        how = {"drop": "before"} if failure == "drop" else {"status": int(failure)}
        stand_in.inject(options.route, chance=options.chance, **how)
    stand_in.inject(delay=options.delay)
    with stand_in, contextlib.suppress(KeyboardInterrupt):
        projects = sorted({name.split("/")[1] for name in stand_in.estate.entries})
        print(f"Projects: {' '.join(projects)}\nPORTAL_GOOGLE_ENDPOINT={stand_in.url}", flush=True)
        threading.Event().wait()


main()
