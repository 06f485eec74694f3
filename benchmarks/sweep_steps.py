"""The sweep's requests that need something to exist first, such as a suggestion to decide."""

import copy
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from django.contrib import messages
from django.db.models import Count
from django.urls import reverse

from benchmarks.route_costs import TWINS, Request, undone
from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry, EntryType
from catalog_app.lakes.models import Entity
from catalog_app.ownership.models import Owner
from catalog_app.terms.models import Term
from portal.accounts.models import User
from portal.home import current_home
from quality_app.incidents.models import Incident
from quality_app.monitors.models import Finding
from quality_app.scans.models import Scan
from tests.end_to_end.running_portal import ROOT
from tests.helpers import form_in

_LOOPBACK_CHANNEL = "json://127.0.0.1:1"


class Steps:
    """`time` gets the name of each step and its request. A step that is refused stops the sweep."""

    def __init__(self, client: Any, time: Callable[[str, Request], None]) -> None:
        self._client, self._time = client, time
        self.headers = {"owner-card": {"HX-Request": "true"}}

    def sent_by(self, client: Any) -> "Steps":
        return Steps(client, self._time)

    def tried(
        self, route: str, /, *arguments: object, verb: str = "post", about: str = "", **values: Any
    ) -> Request:
        """Times the request, and leaves no trace of it. `about` tells several of one route apart."""
        has_file = any(isinstance(each, Path) for each in values.values())
        is_json = route.startswith("api-") and verb != "get" and not has_file
        options: dict[str, Any] = {"content_type": "application/json"} if is_json else {}
        options["headers"] = self.headers.get(route, {})

        def send() -> Any:
            given = {name: _opened(each) if isinstance(each, Path) else each for name, each in values.items()}
            # The client keeps no message, and stays signed in or out.
            self._client.cookies = copy.deepcopy(cookies := self._client.cookies)
            self._client.cookies.pop("messages", None)
            reply = getattr(self._client, verb)(reverse(route, args=arguments), given, **options)
            self._client.cookies = cookies
            return reply

        reply = undone(send)
        errors = [each for each in messages.get_messages(reply.wsgi_request) if each.level == messages.ERROR]
        if errors or reply.status_code >= 400:
            raise SystemExit(f"{route} was refused: {errors or reply.getvalue()[:300]!r}")
        self._time(
            (route if verb == "get" else f"{route} {verb.upper()} {about}").strip(), lambda: undone(send)
        )
        return send

    def form_on(self, route: str, /, *arguments: object, marker: str) -> dict[str, Any]:
        return form_in(self._client.get(reverse(route, args=arguments)), marker)

    def done(self, route: str, /, *arguments: object, **values: Any) -> Any:
        """Times the request, and then keeps its change for the next steps. Returns its answer."""
        return orjson.loads(self.tried(route, *arguments, **values)().getvalue() or "{}")


def _opened(path: Path) -> io.BytesIO:
    file = io.BytesIO(path.read_bytes())
    file.name = path.name
    return file


def _written(name: str, text: str) -> Path:
    (path := current_home() / name).write_text(text)
    return path


def _entries(steps: Steps, table: Entry) -> None:
    steps.tried("entry-by-name", table.table_id, verb="get")
    steps.tried("owner-card", table.pk, verb="get")
    for route, model in (("api-aspect-type-detail", AspectType), ("api-entry-type-detail", EntryType)):
        steps.tried(route, str(model.objects.all()[0].name), verb="get")
    edit = steps.done("api-entry-aspect", table.pk, "portal-description", verb="put", data={"text": "New"})
    steps.tried("api-edit-settle", edit["edit"]["id"], choice="discard")
    steps.tried("lost-aspects", table.pk, choice="dismiss")
    kind = steps.done("api-entry-type-list", key="_portal.global.sweep")["key"]
    steps.tried("delete-entry", steps.done("api-entry-list", entry_type=kind, entry_id="sweep")["id"])
    asked = steps.done("api-request-list", entry=table.pk, kind="question", text="Why?")["id"]
    steps.tried("api-request-decide", asked, accept=True, answer="Because.")
    steps.tried("decide-request", asked, choice="accept", answer="Because.")
    product = steps.done("api-product-list", name="Sweep", tables=[table.table_id])["id"]
    steps.tried("api-product-detail", product, verb="put", name="Swept", tables=[table.table_id])
    steps.tried("edit-product", product, verb="get")


def _owners(steps: Steps, table: Entry) -> None:
    largest, second = Owner.objects.filter(address="").annotate(size=Count("entries")).order_by("-size")[:2]
    steps.tried("api-policy-preview", order=["labels", "aspect"])
    steps.tried("api-team-confirm", table.team_id, entries=[table.pk])
    steps.tried("api-bulk-change-handover", giver=largest.name, successor=second.name)
    person = Owner.objects.people().annotate(size=Count("entries")).order_by("-size")[0]
    leaver = User.objects.create(username="leaver", email=person.address, role="viewer")
    steps.tried("api-bulk-change-handover", about="a person", giver=person.address, successor=second.name)
    shown = steps.form_on("person", leaver.pk, marker='name="role"')
    steps.tried("person", leaver.pk, about="deactivating", **shown | {"is_active": ""})
    file = _written("owners.csv", f"table,team\n{table.table_id},Sweep\n")
    steps.tried("api-bulk-change-apply", steps.done("api-bulk-change-upload", file=file)["id"])
    unowned = Entry.objects.tables().filter(team=None)[0]
    suggestion = steps.done("api-suggestion-list", entry=unowned.pk, team=largest.name)["id"]
    steps.tried("api-suggestion-decide", suggestion, accept=True)
    steps.tried("decide-suggestion", suggestion, choice="accept")
    steps.done("api-team-merge", largest.pk, team=second.pk)
    steps.tried("api-team-separate", largest.pk, team=second.pk)


def _glossary(steps: Steps, table: Entry) -> None:
    term = Term.objects.filter(status="approved")[0]
    file = _written("terms.csv", "term,definition\nSweep,A timing of everything\n")
    preview = steps.done("api-glossary-import-list", file=file, glossary="retail")["id"]
    steps.tried("api-glossary-import-apply", preview)
    proposal = steps.done("api-proposal-list", term=term.pk, definition="Another")["id"]
    steps.tried("api-proposal-withdraw", proposal)
    steps.done("api-proposal-decide", proposal, approve=True)
    for route in ("api-term-restore", "restore-term"):
        steps.tried(route, term.pk, version=term.version)
    links = [{"term": term.pk, "entry": table.pk, "column": ""}]
    steps.tried("api-term-link-decide", accept=False, links=links)


def _lakes(steps: Steps, table: Entry) -> None:
    entity = Entity.objects.get(entry__short_name="deliveries")
    (current_home() / "lake/curated/sweep").mkdir(exist_ok=True)
    steps.tried("add-asset", entity.zone_id, folder="sweep")
    steps.tried("manage-entity", entity.entry_id, name="swept")
    first, second = Entity.objects.filter(entry__short_name__in=TWINS)
    steps.done("api-entity-join", first.pk, entities=[second.pk])
    # The next run would find this.
    Entity.objects.filter(pk=first.pk).update(families=[*first.families, *second.families])
    for route in ("api-entity-keep", "api-entity-split"):
        steps.tried(route, first.pk)
    steps.tried("regroup-files", first.entry_id, keep="")
    for route in ("api-sample", "sample"):
        steps.tried(route, entity.entry_id)
    steps.done("api-source-sync", "lake")
    steps.tried("cancel-sync", "lake")


def _lineage(steps: Steps, table: Entry) -> None:
    event: dict[str, Any] = {
        "eventType": "COMPLETE",
        "eventTime": "2026-03-01T05:00:00Z",
        "run": {"runId": "1"},
    }
    names = {"inputs": table.table_id, "outputs": "sweep.sweep.sweep"}
    event |= {side: [{"namespace": "bigquery", "name": name}] for side, name in names.items()}
    steps.tried("api-lineage", **event, job={"namespace": "sweep", "name": "sweep"})
    steps.tried("api-lineage-check", gone={table.table_id: ["order_id"]})
    steps.tried("api-dbt", manifest=ROOT.parent / "shared/corpus/dbt/v12_dbt1.9_elementary/manifest.json.gz")
    token = steps.done("api-token-list", role="viewer")["token"]
    steps.headers["api-mcp"] = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
    call = {"name": "describe_table", "arguments": {"table": table.table_id}}
    steps.tried("api-mcp", jsonrpc="2.0", id=1, method="tools/call", params=call)


def _quality(steps: Steps, table: Entry) -> None:
    incident = Incident.objects.unresolved().filter(scan__name="orders-dq")[0]
    finding = Finding.objects.exclude(incident=None).filter(incident__resolved_at=None)[0]
    scan = Scan.objects.get(pk=incident.scan_id)
    steps.tried("api-rows", incident.run_id, 1)
    steps.tried("upstream-cause", table.pk, verb="get")
    steps.tried("finding-incident", finding.pk, verb="get")
    for route in ("api-incident-answer", "answer-finding"):
        steps.tried(route, finding.incident_id, answer="expected")
    steps.tried("api-incident-assign", incident.pk, assignee="admin")
    for route in ("api-incident-comment", "api-incident-resolve"):
        steps.tried(route, incident.pk, text="Seen.")
    steps.tried("api-freshness", table=table.table_id)
    steps.tried("api-gate", scan=scan.name)
    steps.tried("api-scan-recheck", scan.pk)
    steps.tried("accept-failures", Scan.objects.get(name="deliveries-dq").pk)
    run = steps.done("api-scan-run", scan.pk)["id"]
    for route in ("api-scan-run-cancel", "cancel-scan-run"):
        steps.tried(route, run)
    setting = steps.done("api-monitor-setting-list", target="table", name=table.table_id)["id"]
    steps.tried("api-monitor-setting-detail", setting, verb="delete")
    batch = steps.done("api-rule-batch-list", lake="lake")["id"]
    for route in ("api-rule-batch-detail", "rule-batch"):
        steps.tried(route, batch, verb="get")
    steps.done("api-rule-batch-apply", batch)
    steps.tried("api-rule-batch-undo", batch)


def _set_up(steps: Steps, table: Entry) -> None:
    steps.tried("add-channel", url=_LOOPBACK_CHANNEL)
    channel = steps.done("api-channel-list", url=_LOOPBACK_CHANNEL)["id"]
    for route in ("api-channel-test", "change-channel"):
        steps.tried(route, channel)
    steps.tried("api-channel-detail", channel, verb="delete")
    token = steps.done("api-token-list", role="viewer")["id"]
    steps.tried("revoke-token", token)
    steps.tried("api-token-detail", token, verb="delete")
    steps.tried("to-admin", verb="get")


SUBJECTS = (_entries, _owners, _glossary, _lakes, _lineage, _quality, _set_up)
