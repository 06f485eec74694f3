"""Runs a scan in a portal elsewhere, through its API."""

import json
import re
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from portal.errors import PassingError, PortalError
from quality_app.specs.shapes import Json

_CALL_SECONDS = 30
# A portal that restarts during a run is back within this time.
_PATIENCE_SECONDS = 120


class _NoRedirects(HTTPRedirectHandler):
    """One would carry the token to another host."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


class RemotePortal:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.strip().rstrip("/"), token.strip()
        if not re.fullmatch(r"https?://[^\s/@?#]+[^\s?#]*", self._url):
            raise PortalError("The portal's URL must start with http:// or https://, and hold no password.")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise PortalError(
                "A token is needed, in PORTAL_TOKEN or --token.",
                remedy="`portal token --role oncall` makes one.",
            )
        self._last_answer = time.monotonic()

    def start(self, scan: str, as_of: str) -> Json:
        return self._call("gate", {"scan": scan} | ({"as_of": as_of} if as_of else {}))

    def follow(self, run: Json) -> Json:
        try:
            return self._call(f"scan-runs/{int(run['id'])}")
        except PassingError:
            if time.monotonic() - self._last_answer > _PATIENCE_SECONDS:
                raise
            return run

    def abandon(self, run: Json) -> None:
        self._call(f"scan-runs/{int(run['id'])}/cancel", {}, seconds=3)

    def _call(self, path: str, body: Json | None = None, seconds: float = _CALL_SECONDS) -> Json:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        try:
            request = Request(f"{self._url}/api/v1/{path}", content, headers)
            with build_opener(_NoRedirects).open(request, timeout=seconds) as reply:
                answer = reply.read()
        except HTTPError as error:
            with error:
                raise self._refusal(error) from None
        except (OSError, HTTPException, ValueError) as error:
            raise PassingError(f"{self._url} cannot be reached: {getattr(error, 'reason', error)}.") from None
        self._last_answer, run = time.monotonic(), _parsed(answer)
        if not {"id", "state"} <= run.keys():
            raise PortalError(f"{self._url} does not answer as a portal does.")
        return run

    def _refusal(self, error: HTTPError) -> PortalError:
        said = _parsed(error.read())
        cause = said.get("detail") or (f"It redirects to {to}." if (to := error.headers["Location"]) else "")
        kind = PassingError if error.code in (408, 429) or error.code >= 500 else PortalError
        return kind(f"{self._url} answered {error.code}. {str(cause)[:2000]}".strip())


def _parsed(content: bytes) -> Json:
    try:
        parsed = json.loads(content)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
