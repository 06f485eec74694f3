"""The sweep's requests that need Google's stand-in, a sign-on provider, a worker's answer or a session."""

import os
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import requests
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from benchmarks.sweep_steps import Steps
from catalog_app.entries.models import Entry
from portal.accounts.viewer import SYSTEM
from portal.outbox.models import OutboxItem
from portal.people.services import local_admin
from portal.people.tokens import create_sign_in_path
from portal.sources.services import add_google_sources
from portal.work import sealed
from portal.work.runs import SyncRun
from portal.work.slow_requests import name_of

_ANSWER_BYTES = 100_000


class _LastingCodes(dict[str, Any]):
    """The provider would take a code only once, and each round sends the same."""

    def pop(self, code: str, default: Any = None) -> Any:
        return self.get(code, default)


def _query_of(address: str) -> dict[str, Any]:
    return dict(parse_qsl(urlsplit(address).query))


def google_steps(steps: Steps, table: Entry, google: Any) -> None:
    google.estate.add_project(table.project, "1234")
    google.estate.add_table(table.table_id)
    (source,) = add_google_sources(["sweep-project"], locations=[], write_back=True, actor=SYSTEM)
    Entry.objects.filter(name_key__in=[table.name_key, table.parent_key]).update(source=source)
    steps.tried("check-access", table.pk)
    steps.tried("create-ownership-type", source=source.name)
    steps.done("api-ownership-type", source=source.name)
    for route in ("settle-write", "api-write-settle"):
        steps.tried(route, OutboxItem.objects.latest("id").pk, choice="discard")
    source.last_run = SyncRun.objects.create(
        source=source, state="succeeded", counts={"held_deletions": 1000}, finished_at=timezone.now()
    )
    source.save()
    for route in ("approve-deletions", "api-source-approve-deletions"):
        steps.tried(route, source.name)


def session_steps(steps: Steps, provider: Any) -> None:
    asking: Any = SimpleNamespace(user=local_admin())
    head = {"status": 200, "headers": {}, "cookies": []}
    sealed.keep(f"{name_of(asking, 'sweep', 'answers')}:answer", head, [os.urandom(_ANSWER_BYTES)], 60)
    steps.tried("api-answer", "sweep", verb="get")
    steps.tried("sign-out")
    stranger = steps.sent_by(client := Client(headers={"host": "127.0.0.1"}))
    stranger.tried("sign-in-link", verb="get", **_query_of(create_sign_in_path(local_admin())))
    stranger.tried("openid_connect_login", "oidc", verb="get")
    provider.codes = _LastingCodes()
    provider.claims = {"sub": "sweep", "email": "sweep@example.com", "email_verified": True}
    away = client.get(reverse("openid_connect_login", args=["oidc"]))["Location"]
    back = requests.get(away, allow_redirects=False, timeout=10).headers["Location"]
    stranger.tried("openid_connect_callback", "oidc", verb="get", **_query_of(back))
