"""Serves plotly.js from the plotly package: compressed once, and cached for as long as its version lasts."""

import functools
import gzip
import importlib.util
import re
from pathlib import Path

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role


def _script() -> bytes:
    # Found without importing the package, which would cost memory for nothing.
    package = importlib.util.find_spec("plotly")
    return (
        Path(str(package and package.origin)).with_name("package_data").joinpath("plotly.min.js").read_bytes()
    )


@functools.cache
def _compressed_script() -> bytes:
    return gzip.compress(_script(), 6)


@functools.cache
def inline_style_ids() -> list[str]:
    """Plotly adds these styles unless the page has an element of that id. Our policy would refuse them."""
    hashed = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', _script())
    return ["plotly.js-style-global", *(each.decode() for each in hashed)]


@requires(Role.VIEWER)
@require_safe
def plotly_script(request: PageRequest) -> HttpResponse:
    headers = {"Cache-Control": "private, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(
            _compressed_script(), "text/javascript", headers=headers | {"Content-Encoding": "gzip"}
        )
    return HttpResponse(_script(), "text/javascript", headers=headers)
