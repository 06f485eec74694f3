"""Runs a scan in a portal elsewhere."""

import time

from portal.errors import PassingError
from portal.remote import PortalApi
from quality_app.specs.shapes import Json

# A portal that restarts during a run is back within this time.
_PATIENCE_SECONDS = 120
_OF_A_RUN = {"id", "state"}


class RemotePortal:
    def __init__(self, url: str, token: str) -> None:
        self._api, self._last_answer = PortalApi(url, token), time.monotonic()

    def start(self, scan: str, as_of: str) -> Json:
        return self._api.call("gate", {"scan": scan} | ({"as_of": as_of} if as_of else {}), needs=_OF_A_RUN)

    def check_fresh(self, table: str, most_hours: float | None) -> Json:
        body: Json = {"table": table, **({"max_age_hours": most_hours} if most_hours else {})}
        return self._api.call("freshness", body, needs={"table", "status", "message"})

    def follow(self, run: Json) -> Json:
        try:
            run = self._api.call(f"scan-runs/{int(run['id'])}", needs=_OF_A_RUN)
            self._last_answer = time.monotonic()
        except PassingError:
            if time.monotonic() - self._last_answer > _PATIENCE_SECONDS:
                raise
        return run

    def abandon(self, run: Json) -> None:
        if not run.get("job_name"):
            self._api.call(f"scan-runs/{int(run['id'])}/cancel", {}, needs=_OF_A_RUN, seconds=3)
