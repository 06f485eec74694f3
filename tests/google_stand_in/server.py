"""The HTTP side: routing, permissions, quotas, faults, and checking messages against their types."""

import json
import re
import select
import sys
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from google.protobuf import json_format

from tests.google_stand_in import (
    bigquery,
    catalog,
    discovery,
    glossary_service,
    lake_service,
    lineage_service,
    pubsub_service,
    queries,
    resource_manager,
    scan_service,
)
from tests.google_stand_in.errors import Refusal, api_disabled
from tests.google_stand_in.estate import Estate, Project
from tests.google_stand_in.faults import Fault

LARGEST_REQUEST = 2_000_000
_SERVICES = (
    catalog,
    glossary_service,
    lake_service,
    scan_service,
    lineage_service,
    pubsub_service,
    resource_manager,
)


@dataclass
class Call:
    route: catalog.Route
    asked_name: str
    query: dict
    body: dict
    path: str
    endpoint: str  # SERVICE.LOCATION, or empty for the global one
    name: str = ""  # with the project's id
    project: Project | None = None
    etag: str | None = None

    def one(self, parameter, default=""):
        return self.query.get(parameter, [default])[0]


def _without(names, value):
    if isinstance(value, dict):
        return {key: _without(names, member) for key, member in value.items() if key not in names}
    return [_without(names, item) for item in value] if isinstance(value, list) else value


def check_message(message_type, body):
    # Any object is a valid Struct, and parsing one is slow, so aspect data is checked only for being one.
    def slim(value, name=""):
        if isinstance(value, dict):
            is_struct = name == "data" and not value.keys() <= {"resource", "entity"}
            return {} if is_struct else {key: slim(member, key) for key, member in value.items()}
        return [slim(item) for item in value] if isinstance(value, list) else value

    json_format.ParseDict(slim(body), message_type.pb()() if hasattr(message_type, "pb") else message_type())


class StandIn:
    def __init__(self, port=0, *, checks_discovery=False):
        self.checks_discovery = checks_discovery
        self._lock = threading.Lock()
        self.reset()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def reset(self):
        self.estate = Estate()
        self.faults = []
        self.calls = Counter()
        self.refusals = Counter()
        self.quotas = catalog.QUOTAS | glossary_service.QUOTAS
        self.own_errors = []
        self.only_regional, self.endpoints = False, set()
        self._recent = defaultdict(deque)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def inject(self, route=None, **how):
        self.faults.append(Fault(route, **how))
        return self.faults[-1]

    def answer(self, method, target, content, has_hung_up=lambda: False, etag=None):
        """A status and a body, or None to drop the connection."""
        fault = Fault()
        try:
            call = _parse(method, target, content, self.estate.newer_fields)
            call.etag = etag
            self._check_endpoint(call)
            with self._lock:
                self.calls[call.route.name] += 1
                fault = next((each for each in self.faults if each.strikes(call)), fault)
            time.sleep(fault.delay)
            answer = self._answer(call, fault, has_hung_up)
        except Refusal as refusal:
            self.refusals[refusal.code] += 1
            answer = refusal.code, json.dumps(refusal.body)
        except Exception:
            self.own_errors.append(traceback.format_exc())
            print(self.own_errors[-1], file=sys.stderr)
            answer = 500, json.dumps(Refusal(500, "The stand-in failed.").body)
        if fault.before_reply:
            fault.before_reply()
        return None if fault.drop else answer

    def _check_endpoint(self, call):
        location = re.search(r"/locations/([^/:]+)", call.asked_name)
        if location and location[1] != (call.endpoint.partition(".")[2] or "global") and self.only_regional:
            raise Refusal(403, f"The endpoint {call.endpoint or 'global'} may not serve {location[1]}.")
        self.endpoints.add(call.endpoint)

    def _answer(self, call, fault, has_hung_up):
        if fault.drop == "before":
            return None
        if fault.status and fault.reply:
            return fault.status, json.dumps(fault.reply)
        if fault.status:
            raise Refusal(fault.status, f"Injected {fault.status} on {call.asked_name}.")
        if call.route.name == "Pull":
            pubsub_service.hold_until_there_is_news(self.estate, call, has_hung_up)
            if has_hung_up():
                return None
        with self._lock:
            self._admit(call)
            reply = fault.reply or call.route.handler(self.estate, call)
            known = _without(self.estate.newer_fields, reply) if self.estate.newer_fields else reply
            if call.route.reply_type:
                check_message(call.route.reply_type, known)
            if self.checks_discovery and not fault.reply:
                body = _without(self.estate.newer_fields, call.body)
                discovery.check_call(call.route.method, call.path, call.query, body, known)
            return 200, json.dumps(reply)

    def _admit(self, call):
        _, project, _, location, *_ = [
            *(name := call.asked_name.removesuffix(":testIamPermissions")).split("/"),
            "global",
            "global",
        ]
        call.project, call.name = self.estate.project(project), self.estate.with_id(name)
        if refusal := self.estate.forbidden_locations.get(location.partition(":")[0]):
            raise refusal
        if not call.project.api_enabled and call.route.permission:
            raise api_disabled(call.project.number)
        if call.route.permission and call.route.permission not in call.project.permissions:
            raise Refusal(403, f"Permission for {call.route.name} denied on '{call.asked_name}'")
        if limit := self.quotas.get(call.route.quota):
            recent, now = self._recent[call.route.quota, call.project.id, location], time.monotonic()
            while recent and recent[0] < now - 60:
                recent.popleft()
            if len(recent) >= limit:
                raise Refusal(429, f"Quota exceeded for {call.route.quota} per minute per user per region.")
            recent.append(now)


def _parse(method, target, content, newer_fields):
    endpoint, target = re.fullmatch(r"(?:/regional/([^/]+))?(.*)", target).groups("")
    url = urlsplit(target)
    name = re.sub(r"^/(bigquery/v2|v1|v3)/", "", unquote(url.path))
    routes = (
        bigquery.ROUTES + queries.ROUTES
        if url.path.startswith("/bigquery/")
        else [route for service in _SERVICES for route in service.ROUTES]
    )
    route = next(
        (each for each in routes if each.method == method and re.fullmatch(each.pattern, name)), None
    )
    if route is None:
        raise Refusal(404, f"The stand-in has no route for {method} {url.path}.")
    query = parse_qs(url.query, keep_blank_values=True)
    for parameter in query.keys() - {"$alt", *route.parameters}:
        raise Refusal(400, f"Unknown name {parameter!r}: cannot bind query parameter.")
    if len(content) > LARGEST_REQUEST:
        raise Refusal(400, "The request is larger than 2 MB.")
    try:
        body = json.loads(content or "{}")
        if route.body_type:
            check_message(route.body_type, _without(newer_fields, body))
    except (ValueError, json_format.ParseError) as error:
        raise Refusal(400, f"Invalid JSON payload received. {error}") from error
    return Call(route, name, query, body, url.path, endpoint)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        # Clients time out and get killed here on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def _has_hung_up(self):
        """A client that waits for its reply sends nothing, so all there can be to read is the end."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def _serve(self):
        stand_in = self.server.stand_in
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/calls":
            answer = 200, json.dumps(stand_in.calls)
        else:
            answer = stand_in.answer(
                self.command, self.path, content, self._has_hung_up, self.headers.get("If-Match")
            )
        if answer is None:
            self.close_connection = True
            return
        body = answer[1].encode()
        self.send_response(answer[0])
        self.send_header("Content-Type", "application/json; charset=UTF-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass
