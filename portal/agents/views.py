"""The MCP server over HTTP. It keeps no session, so any web process can answer."""

import asyncio
import io
from typing import Any

import orjson
from asgiref.sync import async_to_sync, sync_to_async
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse, JsonResponse
from django.urls import resolve
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.api.access import BearerAuthentication
from portal.api.conventions import AnyAccept
from portal.errors import PortalError
from portal.remote import Json, cause_in

_METHOD_NOT_FOUND = -32601


class McpView(APIView):
    roles = {"post": Role.VIEWER}
    authentication_classes = [BearerAuthentication]
    content_negotiation_class = AnyAccept

    @extend_schema(exclude=True)
    def post(self, request: Request) -> HttpResponse:
        message = request.data
        try:
            body = orjson.dumps(message)
        except orjson.JSONEncodeError as error:
            raise ParseError("The body is nested too deeply.") from error
        if isinstance(message, dict) and message.get("method") == "subscriptions/listen":
            # It would hold a thread for good, and the tools never change.
            refusal = {"code": _METHOD_NOT_FOUND, "message": "There is nothing to subscribe to."}
            return JsonResponse({"jsonrpc": "2.0", "id": message.get("id"), "error": refusal})
        return async_to_sync(_answer)(request, body)


def _call_api(outer: Request, path: str, body: Json | None) -> Json:
    route, _, query = f"/api/v1/{path}".partition("?")
    content = b"" if body is None else orjson.dumps(body)
    if "%00" in query:
        raise PortalError("An argument holds a NUL character.")
    own = {"REQUEST_METHOD": "GET" if body is None else "POST", "PATH_INFO": route, "QUERY_STRING": query}
    own |= {"CONTENT_LENGTH": str(len(content)), "HTTP_ACCEPT": "application/json"}
    view = resolve(route)
    reply = view.func(WSGIRequest(outer.META | own | {"wsgi.input": io.BytesIO(content)}), **view.kwargs)
    said = orjson.loads(reply.render().content if hasattr(reply, "render") else reply.content)
    if reply.status_code >= 400:
        raise PortalError(cause_in(said))
    return said


async def _answer(request: Request, body: bytes) -> HttpResponse:
    from mcp.server.transport_security import TransportSecuritySettings

    from portal.agents.tools import server_for

    async def api(path: str, body: Json | None) -> Json:
        return await sync_to_async(_call_api)(request, path, body)

    server, response = server_for(api), HttpResponse()
    # Django has checked the host, and no cookie is taken.
    checks = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(json_response=True, stateless_http=True, transport_security=checks)
    incoming: asyncio.Queue[Any] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message: Any) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            response[name.decode()] = value.decode()
        response.write(message.get("body", b""))

    headers = [(name.lower().encode(), value.encode()) for name, value in request.headers.items()]
    scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
    async with server.session_manager.run():
        await server.session_manager.handle_request(scope, incoming.get, send)
    return response
