"""Times the routes of a portal in this process, and prints the costs as JSON. The sweep runs it.

Each change is made in a transaction that is rolled back, so every round does the same work.
"""

import contextlib
import functools
import json
import re
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bs4 import BeautifulSoup

TABLE = "larkspur-analytics.sales.fct_orders"
_ROUNDS, _MOST_PAGES_CRAWLED = 7, 400
# What the routes need that do nothing without a query.
_QUERIES = {"node": TABLE, "table": TABLE, "q": "customer order"}
_SEARCHES = (
    "kind=table",
    "team=-",
    "state=undescribed",
    "state=certified",
    "page=300",
    "q=models/absent.sql",
)
# A name that fits nothing is tried in every way, which makes it the slowest.
_LOOK_UPS = ("api-owner", "lineage")
# These would end the session, or name a folder or a host.
_NEVER_SENT = re.compile("sign-|token|to-admin|channel|asset|lake-list|setup$")
Request = Callable[[], Any]


class Cost(NamedTuple):
    milliseconds: float
    queries: int
    megabytes: float


def _routes(patterns: list[Any]) -> Iterator[Any]:
    for each in patterns:
        # Django's own admin pages are left out.
        if not getattr(each, "namespace", None):
            yield from _routes(each.url_patterns) if hasattr(each, "url_patterns") else [each]


def _addresses(client: Any) -> dict[str, str]:
    """Finds for each route and each tab an address that answers: by links from the pages, or else by ids."""
    from django.urls import NoReverseMatch, Resolver404, get_resolver, resolve, reverse
    from django.utils.http import urlencode

    from catalog_app.entries.models import Entry

    def answer_to(address: str) -> str | None:
        reply = client.get(address)
        return reply.getvalue().decode(errors="replace") if reply.status_code == 200 else None

    tables = Entry.objects.filter(kind="table")
    ids = [tables.filter(table_id=TABLE).first() or tables[0], tables.order_by("-column_count")[0]]
    found, waiting = dict[str, str](), [f"/entries/{each.pk}" for each in ids] + ["/", "/search"]
    crawled = set[str]()
    while waiting and len(crawled) < _MOST_PAGES_CRAWLED:
        path, _, query = (address := waiting.pop(0)).partition("?")
        try:
            variant = re.findall(r"\b(?:tab|view|by)=\w+", query) or (["q"] if "q=" in query else [])
            name = " ".join([str(resolve(path).view_name), *variant])
        except Resolver404:
            continue
        if name in crawled or name.startswith("admin"):
            continue
        crawled.add(name)
        if page := answer_to(address):
            found[name] = address
            links = re.findall(r'(?:href|hx-get)="([/?][^"#]*)', page.replace("&amp;", "&"))
            waiting += [path + each if each.startswith("?") else each for each in links]
    guesses: list[list[Any]] = [
        [],
        [ids[0].pk],
        [1],
        [1, 1],
        ["lake"],
        *([int(each)] for each in set(re.findall(r"/(\d+)", " ".join(found.values())))),
    ]
    for route in (each for each in _routes(get_resolver().url_patterns) if each.name not in found):
        for arguments in guesses:
            try:
                path = reverse(route.name, args=arguments)
            except NoReverseMatch:
                continue
            asked = (f"{path}{each}" for each in ("", f"?{urlencode(_QUERIES)}"))
            if address := next((each for each in asked if answer_to(each) is not None), ""):
                found[route.name] = address
                break
    return found | {
        "entry, the widest": f"/entries/{ids[1].pk}",
        "api-search q": "/api/v1/search?q=customer+order",
        **{f"search {query}": f"/search?{query}" for query in _SEARCHES},
        **{f"{name}, not found": f"{reverse(name)}?table=absent&node=absent" for name in _LOOK_UPS},
    }


def _undone(send: Request) -> Any:
    from django.db import transaction

    with transaction.atomic():
        reply = send()
        transaction.set_rollback(True)
    return reply


def _forms_on(client: Any, address: str) -> Iterator[tuple[str, str, Request]]:
    """Gives each form of a page with the values that it shows, and a word in each empty field it needs."""
    from tests.helpers import values_of

    for form in BeautifulSoup(client.get(address).getvalue(), "html.parser").select("form[method=post]"):
        action, values = str(form.get("action") or address), values_of(form)
        values |= {
            each["name"]: "sweep"
            for each in form.select("[name][required]")
            if not any(values.get(each["name"], ()))
        }
        values |= {each["name"]: each.get("value", "") for each in form.select("button[name]")[:1]}
        yield "POST", action, functools.partial(client.post, action, values)


def _calls_at(client: Any, address: str) -> Iterator[tuple[str, str, Request]]:
    """Gives the calls of the API that take what the address answers, or no body."""
    body = client.get(address).getvalue() if address.count("/") > 3 else b""
    for method in ("PUT", "PATCH", "POST", "DELETE"):
        yield (
            method,
            address,
            functools.partial(client.generic, method, address, body or b"{}", "application/json"),
        )


def _changes(client: Any, addresses: dict[str, str]) -> dict[str, Request]:
    """Finds a request that succeeds for each route that changes something, as far as it can."""
    from django.urls import NoReverseMatch, get_resolver, resolve, reverse

    tried: list[tuple[str, str, Request]] = []
    for address in (each for each in addresses.values() if not re.search("export|evidence", each)):
        tried += (_calls_at if address.startswith("/api/") else _forms_on)(client, address)
    for route in _routes(get_resolver().url_patterns):
        for argument in (1, addresses["entry"].rpartition("/")[2]) if route.name not in addresses else ():
            with contextlib.suppress(NoReverseMatch):
                if (path := reverse(route.name, args=[argument])).startswith("/api/"):
                    tried += _calls_at(client, path)
    found = dict[str, Request]()
    for method, address, send in tried:
        route = str(resolve(address.partition("?")[0].partition("#")[0]).url_name)
        if (name := f"{route} {method}") in found or _NEVER_SENT.search(route):
            continue
        if _undone(send).status_code < 400:
            found[name] = functools.partial(_undone, send)
    return found


def _cost_of(send: Request) -> Cost:
    """The time is the second longest of a few rounds. Memory is the peak of what Python allocates."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times: list[float] = []
    while len(times) < _ROUNDS and (len(times) < 2 or sum(times) < 3000):
        started = time.perf_counter()
        send().getvalue()
        times.append(1000 * (time.perf_counter() - started))
    if min(times) > 3000:
        return Cost(min(times), 0, 0)
    tracemalloc.start()
    with CaptureQueriesContext(connection) as queries:
        send().getvalue()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(sorted(times)[-2], len(queries), peak / 1e6)


def _sweep_routes() -> dict[str, Any]:
    from django.conf import settings
    from django.test import Client
    from django.urls import get_resolver

    from portal.people.services import local_admin

    settings.PORTAL_REQUESTS_A_MINUTE = 0
    client = Client(headers={"host": "127.0.0.1"})
    client.force_login(local_admin())
    addresses = _addresses(client)
    requests: dict[str, Request] = {
        name: functools.partial(client.get, each) for name, each in addresses.items()
    }
    requests |= _changes(client, addresses)
    read = {name.partition(" ")[0] for name in requests}
    return {
        "costs": {name: _cost_of(send) for name, send in requests.items()},
        "unread": [each.name for each in _routes(get_resolver().url_patterns) if each.name not in read],
    }


if __name__ == "__main__":
    from portal.cli import database

    with database():
        print(json.dumps(_sweep_routes()))
