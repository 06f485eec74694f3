"""`portal mcp`, for an agent that starts its servers itself. It needs no Django."""

import asyncio
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from portal.remote import Json, PortalApi, add_remote_arguments

HELP = "Serve the catalog to an agent over standard input and output, with the Model Context Protocol."


def add_arguments(parser: ArgumentParser) -> None:
    add_remote_arguments(parser)


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    from portal.agents.tools import server_for

    portal = PortalApi(options["url"] or "http://127.0.0.1:8000", options["token"])

    async def api(path: str, body: Json | None) -> Json:
        return await asyncio.to_thread(portal.call, path, body, needs=set())

    server_for(api).run("stdio")
    return 0
