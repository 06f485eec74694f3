"""Calls the API of a portal elsewhere. It needs no Django."""

import json
import os
import re
from argparse import ArgumentParser
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from portal.errors import PassingError, PortalError

Json = dict[str, Any]
_CALL_SECONDS = 30


def add_remote_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--url", default=os.environ.get("PORTAL_URL", ""), help="of a portal elsewhere; by default PORTAL_URL"
    )
    parser.add_argument(
        "--token", default="", help="for --url; PORTAL_TOKEN keeps it out of the process list"
    )


class _NoRedirects(HTTPRedirectHandler):
    """One would carry the token to another host."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


class PortalApi:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = (
            url.strip().rstrip("/"),
            (token or os.environ.get("PORTAL_TOKEN", "")).strip(),
        )
        if not re.fullmatch(r"https?://[^\s/@?#]+[^\s?#]*", self._url):
            raise PortalError("The portal's URL must start with http:// or https://, and hold no password.")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise PortalError(
                "A token is needed, in PORTAL_TOKEN or --token.",
                remedy="`portal token --role oncall` makes one.",
            )

    def call(
        self, path: str, body: Json | None = None, *, needs: set[str], seconds: float = _CALL_SECONDS
    ) -> Json:
        """`needs` has keys that the answer must have."""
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
        if not needs <= (said := _parsed(answer)).keys():
            raise PortalError(f"{self._url} does not answer as a portal does.")
        return said

    def _refusal(self, error: HTTPError) -> PortalError:
        said = _parsed(error.read())
        cause = cause_in(said) or (f"It redirects to {to}." if (to := error.headers["Location"]) else "")
        kind = PassingError if error.code in (408, 429) or error.code >= 500 else PortalError
        return kind(f"{self._url} answered {error.code}. {str(cause)[:2000]}".strip())


def cause_in(refusal: Json) -> str:
    by_field = (
        f"{key}: {' '.join(map(str, each))}" for key, each in refusal.items() if isinstance(each, list)
    )
    return str(refusal.get("detail") or " ".join(by_field))


def _parsed(content: bytes) -> Json:
    try:
        parsed = json.loads(content)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
