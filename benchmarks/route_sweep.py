"""Times the routes of a portal in this process, and prints the costs as JSON. The sweep runs it.

Each change is made in a transaction that is rolled back, so every round does the same work.
Google and the sign-on provider are the stand-ins of the tests.
"""

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from bs4 import BeautifulSoup

from benchmarks.route_costs import TABLE, Request, cost_of, undone

_MOST_PAGES_CRAWLED = 400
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
        if undone(send).status_code < 400:
            found[name] = functools.partial(undone, send)
    return found


def _sweep_routes(google: Any, provider: Any) -> dict[str, Any]:
    from django.conf import settings
    from django.test import Client
    from django.urls import get_resolver

    from benchmarks.outside_steps import google_steps, session_steps
    from benchmarks.sweep_steps import SUBJECTS, Steps
    from catalog_app.entries.models import Entry
    from portal.people.services import local_admin

    settings.PORTAL_REQUESTS_A_MINUTE = 0
    client = Client(headers={"host": "127.0.0.1"})
    client.force_login(local_admin())
    addresses = _addresses(client)
    requests: dict[str, Request] = {
        name: functools.partial(client.get, each) for name, each in addresses.items()
    }
    requests |= _changes(client, addresses)
    costs = {name: cost_of(send) for name, send in requests.items()}
    steps = Steps(client, lambda name, send: costs.update({name: cost_of(send)}))
    for subject in (*SUBJECTS, functools.partial(google_steps, google=google)):
        undone(functools.partial(subject, steps, Entry.objects.get(table_id=TABLE)))
    undone(functools.partial(session_steps, steps, provider))
    read = {name.partition(" ")[0] for name in costs}
    unread = [each.name for each in _routes(get_resolver().url_patterns) if each.name not in read]
    return {"costs": costs, "unread": unread}


if __name__ == "__main__":
    from portal.cli import database
    from portal.db.timeouts import limit_requests
    from tests.google_stand_in import StandIn
    from tests.portal.people.provider import identity_provider

    limit_requests()
    with StandIn() as stand_in, identity_provider() as sign_on:
        stand_in.quotas.clear()
        os.environ |= {"PORTAL_GOOGLE_ENDPOINT": stand_in.url, "PORTAL_QUOTA_PERCENT": "0"}
        os.environ |= sign_on.variables
        with database():
            print(json.dumps(_sweep_routes(stand_in, sign_on)))
