"""Walks every route with every role. A new route fails here until it is listed with the role it needs."""

import re

import pytest
from django.db import transaction
from django.http import HttpResponse
from django.test import Client
from django.urls import URLResolver, get_resolver, path, reverse
from rest_framework.views import APIView

from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.bulk.drafts import draft_for_entries
from catalog_app.bulk.jobs import apply_change
from catalog_app.conversations.requests import ask
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.glossary.files.imports import keep_preview, read_import
from catalog_app.glossary.links import link_term
from catalog_app.glossary.proposals import propose_change
from catalog_app.glossary.targets import Target
from catalog_app.lakes.models import Asset, Entity, Lake, Zone
from catalog_app.products.services import save_product
from catalog_app.suggestions.services import suggest_owner
from catalog_app.terms.models import Proposal, Term
from catalog_app.types.services import open_write_of, save_type
from lineage_app.graph.models import Process
from lineage_app.personal_data.models import Suspect
from portal import urls
from portal.accounts.models import ApiToken, Role, User, rank
from portal.accounts.viewer import SYSTEM
from portal.work.runs import SyncRun
from quality_app.alerts.routing import add_channel
from quality_app.bulk_rules.models import RuleBatch
from quality_app.incidents.models import Incident
from quality_app.monitors.models import Finding
from quality_app.monitors.settings import save_setting
from quality_app.runs.services import start_run
from quality_app.scans.models import Scan
from tests.helpers import OWNERSHIP, command, edit_owner, entry, sync
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import apply, scan_file
from tests.quality_app.watched import counted, report

ANYONE = "anyone"
SCOPED = ("entry", "aspect", "edit", "team", "suggestion", "change", "link", "entity", "entity's entry")
SCOPED += (
    "scan",
    "scan run",
    "job",
    "rule result",
    "rule",
    "incident",
    "finding",
    "setting",
    "batch",
    "request",
)
METHODS = ("get", "post", "put", "patch", "delete")
# By route name: the least role for each method, and which object its address names.
# Members of a team may also do a steward's work on its entries: see test_teams.py.
ROUTES = {
    "sign-in": {"get": ANYONE, "post": ANYONE, "put": ANYONE},
    "sign-in-link": {"get": ANYONE},
    "openid_connect_login": {"get": ANYONE, "of": "provider"},
    "openid_connect_callback": {"get": ANYONE, "of": "provider"},
    "people": {"get": "admin"},
    "add-person": {"get": "admin", "post": "admin"},
    "person": {"get": "admin", "post": "admin", "of": "person"},
    "access": {"get": "admin", "post": "admin"},
    "failed-jobs": {"get": "admin", "post": "admin"},
    "audit": {"get": "admin"},
    "api-audit-list": {"get": "admin"},
    "api-mcp": {"post": "viewer"},
    "api-metrics": {"get": "viewer"},
    "sign-out": {"post": "viewer"},
    "account": {"get": "viewer", "post": "viewer"},
    "revoke-token": {"post": "viewer", "of": "token"},
    "home": {"get": "viewer"},
    "search": {"get": "viewer"},
    "entry": {"get": "viewer", "of": "entry"},
    "owner-card": {"get": "viewer", "of": "entry"},
    "edit-owner": {"get": "steward", "post": "steward", "of": "entry"},
    "lost-aspects": {"post": "steward", "of": "entry"},
    "edits": {"get": "steward"},
    "settle-edit": {"post": "steward", "of": "edit"},
    "inbox": {"get": "viewer", "post": "viewer"},
    "inbox-count": {"get": "viewer"},
    "plotly": {"get": "viewer"},
    "suggest": {"get": "viewer"},
    "search-paste": {"post": "viewer"},
    "api-team-people": {"get": "viewer"},
    "search-export": {"get": "viewer"},
    "search-help": {"get": "viewer"},
    "assign-results": {"get": "steward", "post": "steward"},
    "add-entry": {"get": "steward", "post": "steward"},
    "delete-entry": {"post": "steward", "of": "entry"},
    "suggest-owner": {"get": "viewer", "post": "viewer", "of": "entry"},
    "confirm-owner": {"post": "steward", "of": "entry"},
    "edit-aspect": {"get": "steward", "post": "steward", "of": "entry"},
    "check-access": {"post": "viewer", "of": "entry"},
    "decide-suggestion": {"post": "steward", "of": "suggestion"},
    "teams": {"get": "viewer"},
    "team": {"get": "viewer", "of": "team"},
    "add-team": {"get": "steward", "post": "steward"},
    "edit-team": {"get": "steward", "post": "steward", "of": "team"},
    "merge-team": {"post": "steward", "of": "team"},
    "review-team": {"get": "steward", "post": "steward", "of": "team"},
    "reviews": {"get": "viewer"},
    "evidence": {"get": "viewer"},
    "coverage": {"get": "viewer"},
    "bulk-changes": {"get": "steward", "post": "steward"},
    "bulk-change": {"get": "steward", "post": "steward", "of": "change"},
    "settle-write": {"post": "steward", "of": "write"},
    "types": {"get": "admin"},
    "add-aspect-type": {"get": "admin", "post": "admin"},
    "aspect-type": {"get": "admin", "post": "admin", "of": "aspect type"},
    "add-entry-type": {"get": "admin", "post": "admin"},
    "entry-type": {"get": "admin", "post": "admin", "of": "entry type"},
    "to-admin": {"get": "steward"},
    "admin:index": {"get": "steward"},
    "admin:jsi18n": {"get": "steward"},
    "admin:app_list": {"get": "steward", "of": "app"},
    "admin:catalog_app_entry_changelist": {"get": "steward", "post": "steward"},
    "admin:catalog_app_entry_change": {"get": "steward", "post": "steward", "of": "entry"},
    "sources": {"get": "viewer"},
    "source": {"get": "viewer", "of": "source"},
    "add-sources": {"get": "admin", "post": "admin"},
    "change-source": {"post": "admin", "of": "source"},
    "sync-source": {"post": "steward", "of": "source"},
    "cancel-sync": {"post": "admin", "of": "source"},
    "approve-deletions": {"post": "admin", "of": "source"},
    "remove-source": {"get": "admin", "post": "admin", "of": "source"},
    "api-source-contents": {"get": "admin", "of": "source"},
    "recheck-scan": {"post": "oncall", "of": "scan"},
    "api-scan-recheck": {"post": "oncall", "of": "scan"},
    "accept-failures": {"post": "oncall", "of": "scan"},
    "upstream-cause": {"get": "viewer", "of": "entry"},
    "ownership-setup": {"get": "admin", "post": "admin"},
    "create-ownership-type": {"post": "admin"},
    "glossary": {"get": "viewer"},
    "add-glossary": {"get": "steward", "post": "steward"},
    "edit-glossary": {"get": "steward", "post": "steward", "of": "glossary"},
    "export-glossary": {"get": "viewer", "of": "glossary"},
    "add-category": {"get": "steward", "post": "steward", "of": "glossary"},
    "edit-category": {"get": "steward", "post": "steward", "of": "category"},
    "add-term": {"get": "viewer", "post": "viewer"},
    "term": {"get": "viewer", "of": "term"},
    "edit-term": {"get": "viewer", "post": "viewer", "of": "term"},
    "delete-term": {"post": "steward", "of": "term"},
    "restore-term": {"post": "steward", "of": "term"},
    "term-options": {"get": "viewer"},
    "target-options": {"get": "viewer"},
    "link-from-term": {"post": "steward", "of": "term"},
    "link-from-entry": {"post": "steward", "of": "entry"},
    "unlink": {"post": "steward", "of": "link"},
    "suggested-links": {"get": "steward", "post": "steward"},
    "proposals": {"get": "viewer"},
    "proposal": {"get": "viewer", "post": "viewer", "of": "proposal"},
    "glossary-imports": {"get": "steward", "post": "steward"},
    "glossary-import": {"get": "steward", "post": "steward", "of": "import"},
    "api-glossary-list": {"get": "viewer", "post": "steward"},
    "api-glossary-detail": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "glossary"},
    "api-glossary-export": {"get": "viewer", "of": "glossary"},
    "api-category-list": {"get": "viewer", "post": "steward"},
    "api-category-detail": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "category"},
    "api-term-list": {"get": "viewer", "post": "steward"},
    "api-term-detail": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "term"},
    "api-term-history": {"get": "viewer", "of": "term"},
    "api-term-restore": {"post": "steward", "of": "term"},
    "api-term-link-list": {"get": "viewer", "post": "steward"},
    "api-term-link-detail": {"delete": "steward", "of": "link"},
    "api-term-link-suggestions": {"get": "steward"},
    "api-term-link-decide": {"post": "steward"},
    "api-proposal-list": {"get": "viewer", "post": "viewer"},
    "api-proposal-detail": {"get": "viewer", "of": "proposal"},
    "api-proposal-decide": {"post": "steward", "of": "proposal"},
    "api-proposal-withdraw": {"post": "viewer", "of": "proposal"},
    "api-glossary-import-list": {"get": "steward", "post": "steward"},
    "api-glossary-import-detail": {"get": "steward", "of": "import"},
    "api-glossary-import-apply": {"post": "steward", "of": "import"},
    "api-glossary-import-undo": {"post": "steward", "of": "import"},
    "api-docs": {"get": "viewer"},
    "api-schema": {"get": "viewer"},
    "api-me": {"get": "viewer"},
    "api-answer": {"get": "viewer", "of": "source"},
    "api-token-list": {"get": "viewer", "post": "viewer"},
    "api-token-detail": {"delete": "viewer", "of": "token"},
    "api-overview": {"get": "viewer"},
    "api-search": {"get": "viewer"},
    "api-owner": {"get": "viewer"},
    "api-entry-list": {"get": "viewer", "post": "steward"},
    "api-entry-detail": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "entry"},
    "api-entry-history": {"get": "viewer", "of": "entry"},
    "api-entry-owner": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "entry"},
    "api-lost-aspects": {"get": "viewer", "post": "steward", "of": "entry"},
    "api-entry-group-list": {"get": "viewer"},
    "api-entry-type-list": {"get": "viewer", "post": "admin"},
    "api-aspect-type-list": {"get": "viewer", "post": "admin"},
    "api-inbox": {"get": "viewer", "patch": "viewer"},
    "api-suggest": {"get": "viewer"},
    "api-search-export": {"get": "viewer"},
    "api-coverage": {"get": "viewer"},
    "api-gaps": {"get": "viewer"},
    "api-evidence": {"get": "viewer"},
    "api-access": {"get": "viewer", "post": "viewer", "of": "entry"},
    "api-entry-aspect": {
        "get": "steward",
        "put": "steward",
        "patch": "steward",
        "delete": "steward",
        "of": "aspect",
    },
    "api-entry-type-detail": {"get": "viewer", "patch": "admin", "of": "type key"},
    "api-aspect-type-detail": {"get": "viewer", "patch": "admin", "of": "type key"},
    "api-write-list": {"get": "steward"},
    "api-write-settle": {"post": "steward", "of": "write"},
    "api-team-list": {"get": "viewer", "post": "steward"},
    "api-team-detail": {"get": "viewer", "patch": "steward", "of": "team"},
    "api-team-due": {"get": "viewer", "of": "team"},
    "api-team-confirm": {"post": "steward", "of": "team"},
    "api-team-merge": {"post": "steward", "of": "team"},
    "api-team-separate": {"post": "steward", "of": "team"},
    "api-suggestion-list": {"get": "viewer", "post": "viewer"},
    "api-suggestion-decide": {"post": "steward", "of": "suggestion"},
    "api-bulk-change-list": {"get": "steward", "post": "steward"},
    "api-bulk-change-handover": {"post": "steward"},
    "api-bulk-change-upload": {"post": "steward"},
    "api-bulk-change-detail": {"get": "steward", "of": "change"},
    "api-bulk-change-rows": {"get": "steward", "of": "change"},
    "api-bulk-change-apply": {"post": "steward", "of": "change"},
    "api-bulk-change-undo": {"post": "steward", "of": "change"},
    "api-edit-list": {"get": "steward"},
    "api-edit-detail": {"get": "steward", "of": "edit"},
    "api-edit-settle": {"post": "steward", "of": "edit"},
    "api-policy": {"get": "admin", "patch": "admin"},
    "api-policy-preview": {"post": "admin"},
    "api-ownership-type": {"get": "admin", "post": "admin"},
    "api-source-list": {"get": "viewer", "post": "admin"},
    "api-source-detail": {"get": "viewer", "patch": "admin", "delete": "admin", "of": "source"},
    "api-source-sync": {"post": "steward", "of": "source"},
    "api-source-approve-deletions": {"post": "admin", "of": "source"},
    "lakes": {"get": "viewer"},
    "add-folder": {"get": "admin", "post": "admin"},
    "zone": {"get": "viewer", "of": "zone"},
    "zone-settings": {"get": "admin", "post": "admin", "of": "zone"},
    "add-asset": {"post": "admin", "of": "zone"},
    "asset-settings": {"get": "admin", "post": "admin", "of": "asset"},
    "manage-entity": {"post": "steward", "of": "entity's entry"},
    "api-lake-list": {"get": "viewer", "post": "admin"},
    "api-lake-detail": {"get": "viewer", "of": "lake"},
    "api-zone-list": {"get": "viewer"},
    "api-zone-detail": {"get": "viewer", "patch": "admin", "delete": "admin", "of": "zone"},
    "api-asset-list": {"get": "viewer", "post": "admin"},
    "api-asset-detail": {"get": "viewer", "patch": "admin", "delete": "admin", "of": "asset"},
    "regroup-files": {"post": "steward", "of": "entity's entry"},
    "api-entity-join": {"post": "steward", "of": "entity"},
    "api-entity-split": {"post": "steward", "of": "entity"},
    "api-entity-keep": {"post": "steward", "of": "entity"},
    "search-gaps": {"get": "admin"},
    "api-search-gaps": {"get": "admin"},
    "api-trust": {"get": "viewer", "of": "entry"},
    "api-entity-list": {"get": "viewer"},
    "api-entity-detail": {"get": "viewer", "patch": "steward", "delete": "steward", "of": "entity"},
    "api-action-list": {"get": "viewer"},
    "api-discovery-scan-list": {"get": "viewer"},
    "lineage": {"get": "viewer"},
    "lineage-drawer": {"get": "viewer"},
    "impact": {"get": "viewer"},
    "personal-data": {"get": "viewer"},
    "decide-personal-data": {"post": "steward"},
    "upload-dbt": {"get": "steward", "post": "steward"},
    "lineage-job": {"get": "viewer", "of": "job"},
    "remove-lineage-job": {"post": "steward", "of": "job"},
    "api-lineage": {"post": "oncall"},
    "api-lineage-graph": {"get": "viewer"},
    "api-impact": {"get": "viewer"},
    "api-lineage-check": {"post": "viewer"},
    "api-assertions": {"get": "viewer"},
    "api-personal-data": {"get": "viewer", "post": "steward"},
    "api-dbt": {"post": "steward"},
    "api-lineage-job-list": {"get": "viewer"},
    "api-lineage-job-detail": {"get": "viewer", "delete": "steward", "of": "job"},
    "scans": {"get": "viewer"},
    "scan": {"get": "viewer", "of": "scan"},
    "run-scan": {"post": "oncall", "of": "scan"},
    "scan-run": {"get": "viewer", "of": "scan run"},
    "cancel-scan-run": {"post": "oncall", "of": "scan run"},
    "quality": {"get": "viewer"},
    "rule-rows": {"get": "oncall", "post": "oncall", "of": "rule result"},
    "mute-rule": {"post": "oncall", "of": "rule"},
    "rule-editor": {"get": "oncall", "post": "oncall", "of": "entry"},
    "profile-table": {"post": "oncall", "of": "entry"},
    "incidents": {"get": "viewer"},
    "incident": {"get": "viewer", "of": "incident"},
    "act-on-incident": {"post": "oncall", "of": "incident"},
    "alerts": {"get": "oncall"},
    "add-channel": {"post": "admin"},
    "change-channel": {"post": "admin", "of": "channel"},
    "api-scores": {"get": "viewer"},
    "api-rows": {"post": "oncall", "of": "rule result"},
    "api-mute": {"get": "oncall", "put": "oncall", "delete": "oncall", "of": "rule"},
    "api-incident-list": {"get": "viewer"},
    "api-incident-detail": {"get": "viewer", "of": "incident"},
    "api-incident-acknowledge": {"post": "oncall", "of": "incident"},
    "api-incident-assign": {"post": "oncall", "of": "incident"},
    "api-incident-comment": {"post": "oncall", "of": "incident"},
    "api-incident-resolve": {"post": "oncall", "of": "incident"},
    "api-incident-answer": {"post": "oncall", "of": "incident"},
    "answer-finding": {"post": "oncall", "of": "incident"},
    "finding-incident": {"get": "viewer", "of": "finding"},
    "monitors": {"get": "viewer", "post": "viewer"},
    "api-freshness": {"post": "oncall"},
    "api-loads": {"get": "viewer", "of": "entry"},
    "api-monitor-setting-list": {"get": "viewer", "post": "viewer"},
    "api-monitor-setting-detail": {"delete": "steward", "of": "setting"},
    "bulk-rules": {"post": "steward"},
    "rule-batch": {"get": "steward", "post": "steward", "of": "batch"},
    "api-rule-batch-list": {"post": "steward"},
    "api-rule-batch-detail": {"get": "steward", "of": "batch"},
    "api-rule-batch-apply": {"post": "steward", "of": "batch"},
    "api-rule-batch-undo": {"post": "steward", "of": "batch"},
    "entry-by-name": {"get": "viewer", "of": "name"},
    "edit-description": {"get": "viewer", "post": "viewer", "of": "entry"},
    "edit-status": {"get": "steward", "post": "steward", "of": "entry"},
    "follow": {"post": "viewer", "of": "entry"},
    "ask": {"post": "viewer", "of": "entry"},
    "decide-request": {"post": "steward", "of": "request"},
    "products": {"get": "viewer"},
    "add-product": {"get": "steward", "post": "steward"},
    "edit-product": {"get": "steward", "post": "steward", "of": "product"},
    "sample": {"get": "steward", "post": "steward", "of": "entry"},
    "suspects": {"get": "viewer"},
    "decide-suspects": {"post": "steward"},
    "unused": {"get": "steward"},
    "api-description": {"get": "viewer", "put": "steward", "of": "entry"},
    "api-status": {"get": "viewer", "put": "steward", "of": "entry"},
    "api-follow": {"put": "viewer", "delete": "viewer", "of": "entry"},
    "api-follows": {"get": "viewer"},
    "api-request-list": {"get": "viewer", "post": "viewer"},
    "api-request-decide": {"post": "steward", "of": "request"},
    "api-product-list": {"get": "viewer", "post": "steward"},
    "api-product-detail": {"get": "viewer", "put": "steward", "of": "product"},
    "api-sample": {"post": "steward", "of": "entry"},
    "api-suspects": {"get": "viewer", "post": "steward"},
    "api-unused": {"get": "steward"},
    "api-usage": {"get": "viewer", "of": "entry"},
    "api-alert-list": {"get": "oncall"},
    "api-alert-silent": {"get": "oncall"},
    "api-channel-list": {"get": "admin", "post": "admin"},
    "api-channel-detail": {"delete": "admin", "of": "channel"},
    "api-channel-test": {"post": "admin", "of": "channel"},
    "api-gate": {"post": "oncall"},
    "api-scan-list": {"get": "viewer"},
    "api-scan-detail": {"get": "viewer", "delete": "steward", "of": "scan"},
    "api-scan-run": {"post": "oncall", "of": "scan"},
    "api-scan-run-list": {"get": "viewer"},
    "api-scan-run-detail": {"get": "viewer", "of": "scan run"},
    "api-scan-run-cancel": {"post": "oncall", "of": "scan run"},
    "api-sync-run-list": {"get": "viewer"},
    "api-sync-run-detail": {"get": "viewer", "of": "run"},
    "api-sync-run-cancel": {"post": "admin", "of": "run"},
}


def route_names(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from route_names(
                pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else prefix
            )
        else:
            yield f"{prefix}{pattern.name}"


@pytest.fixture
def address(estate, api):
    """A catalog whose every name holds the word classified, and the address of a route in it."""
    estate.add_aspect_type("classified.global.classified", {"type": "record"})
    estate.add_table("classified.classified.classified", aspects={OWNERSHIP: {"team": "classified"}})
    estate.add_table("classified.classified.classified_unowned")
    estate.add_entry_type("classified.global.classified")
    category = estate.add_category(
        estate.add_glossary("shared", project="classified", displayName="Shared"), "Shared"
    )
    estate.add_term(category, "Shared")
    zone = estate.add_zone(estate.add_lake("shared", project="classified"), "shared")
    estate.add_asset(zone, "shared")
    estate.add_entity(
        zone,
        "classified",
        system="BIGQUERY",
        dataPath="projects/classified/datasets/classified/tables/classified",
    )
    sync("classified")
    edit_owner("classified.classified.classified", on_call="classified")
    api("admin", name="somebody")
    somebody, table = User.objects.get(username="somebody"), entry("classified.classified.classified")
    edit = AspectEdit.objects.get()
    change = apply_change(
        draft_for_entries([table.pk], {"retention": "classified"}, actor=somebody), actor=somebody
    )
    aspect_type = save_type(
        AspectType, TypeName("classified", "global", "classified"), actor=SYSTEM, description="x"
    )
    shared = Term.objects.get()
    sheet = read_import(
        b"term,links\nOther,classified.classified.classified", "terms.csv", "", actor=somebody
    )
    apply(scan_file(not_null("classified"), name="classified", table=table.table_id))
    trace_and_save(f"CREATE VIEW acme.open.copy AS SELECT id FROM {table.table_id}")
    failed = report(Scan.objects.get(), counted(not_null("classified"), 1))
    objects = {
        "rule result": [failed.pk, 1],
        "finding": Finding.objects.create(entry=table, incident=Incident.objects.get(), kind="late").pk,
        "setting": save_setting("table", table.table_id, {}, actor=somebody)[1].pk,
        "batch": RuleBatch.objects.create(author=somebody, query="classified", state="undone", rows=[]).pk,
        "request": ask(table, "question", "classified", actor=somebody).pk,
        "product": save_product(None, "Shared", "", "daily", [table.table_id], actor=somebody).pk,
        "suspect": Suspect.objects.create(entry=table, column="classified", is_sure=False).pk,
        "name": "open.copy",
        "provider": "none",
        "person": somebody.pk,
        "rule": failed.tracks[0],
        "incident": Incident.objects.get().pk,
        "channel": add_channel(table.team, "", "json://127.0.0.1:1", actor=SYSTEM).pk,
        "job": Process.objects.get().pk,
        "scan": Scan.objects.get().pk,
        "scan run": start_run(Scan.objects.get()).pk,
        "glossary": shared.glossary_id,
        "category": shared.category_id,
        "term": shared.pk,
        **{model.__name__.lower(): model.objects.get().pk for model in (Lake, Zone, Asset, Entity)},
        "entity's entry": table.pk,
        "link": link_term(shared, Target(table, "id"), actor=somebody).pk,
        "proposal": propose_change(shared, {"definition": "Another"}, actor=somebody).pk,
        "import": keep_preview(sheet, actor=somebody).pk,
        "aspect": [table.pk, OWNERSHIP],
        "team": table.team_id,
        "suggestion": suggest_owner(
            entry("classified.classified.classified_unowned"), "classified", actor=somebody
        ).pk,
        "change": change.pk,
        "write": open_write_of(aspect_type).pk,
        "aspect type": aspect_type.pk,
        "entry type": EntryType.objects.get(project="classified").pk,
        "type key": "classified.global.classified",
        "app": "catalog_app",
        "entry": entry("classified.classified.classified").pk,
        "edit": edit.pk,
        "source": "classified",
        "run": SyncRun.objects.get().pk,
        "token": ApiToken.objects.get().pk,
    }

    def address_of(name):
        arguments = objects.get(ROUTES[name].get("of"), [])
        return reverse(name, args=arguments if isinstance(arguments, list) else [arguments])

    return address_of


def attempt(client, method, url):
    cookies = client.cookies.output(header="")
    with transaction.atomic():
        response = client.generic(method.upper(), url)
        response.body = response.getvalue().decode()
        transaction.set_rollback(True)
    client.cookies.load(cookies)
    return response


def test_every_route_is_listed():
    assert sorted(route_names(get_resolver().url_patterns), key=str) == sorted(ROUTES)


def test_nobody_gets_in_without_signing_in(address):
    for name, roles in ROUTES.items():
        for method in METHODS if ANYONE not in roles.values() else ():
            response = attempt(Client(), method, address(name))
            sent_away = response.status_code == 302 and response.url.startswith("/sign-in")
            assert sent_away or response.status_code == 401, (name, method)


@pytest.mark.parametrize("role", Role.values)
def test_each_role_gets_exactly_its_routes(address, pages, api, role):
    with_session, with_token = pages(role), api(role)
    Proposal.objects.update(author=User.objects.get(username=role))
    for name, roles in ROUTES.items():
        clients = (
            [with_session, with_token] if name.startswith("api-") and name != "api-docs" else [with_session]
        )
        clients = [with_token] if name == "api-mcp" else clients
        for method, client in ((method, client) for method in METHODS for client in clients):
            status = attempt(client, method, address(name)).status_code
            if method not in roles:
                assert status in (403, 405), (name, method, status)
            elif roles[method] == ANYONE or rank(role) >= rank(roles[method]):
                assert status in (200, 201, 202, 204, 302, 400, 404, 409), (name, method, status)
            else:
                assert status == 403, (name, method, status)


def test_whatever_a_program_can_replace_has_an_etag_that_guards_it(address, api):
    admin = api("admin")
    # These two replace nothing.
    for name in ROUTES.keys() - {"api-follow", "sign-in"}:
        for method in ROUTES[name].keys() & {"put", "patch"}:
            send = getattr(admin, method)
            url = address(name).replace(OWNERSHIP, "ownership")
            current = {"If-Match": admin.get(url)["ETag"]}
            assert send(url, {}, headers={"If-Match": '"older"'}).status_code == 412, name
            assert send(url, {}, headers=current).status_code != 412, name


def test_a_route_that_declares_no_role_is_closed_even_to_admins(pages, settings):
    class Forgotten(APIView):
        def get(self, request):
            return HttpResponse()

    class Urls:
        urlpatterns = [
            path("page", lambda request: HttpResponse()),
            path("api", Forgotten.as_view()),
            *urls.urlpatterns,
        ]

    settings.ROOT_URLCONF = Urls
    assert [pages("admin").get(each).status_code for each in ("/page", "/api")] == [403, 403]


@pytest.mark.parametrize("scope", ["source:classified", "bigquery:classified.classified"])
def test_a_restricted_scope_shows_on_no_route(address, pages, scope):
    def showing(client):
        """The routes that give the word away, or that admit to an entry or an edit."""
        found = set()
        for name, roles in ROUTES.items():
            for method in roles.keys() & set(METHODS):
                query = (
                    "?q=clas"
                    if "suggest" in name or "options" in name
                    else ""
                    if "admin" in name
                    else "?node=acme.open.copy"
                    if re.search("lineage|impact", name) and "job" not in name
                    else "?table=classified.classified"
                )
                response = attempt(client, method, address(name) + query)
                text = re.sub(r'(href|action)="[\w/-]*\?table[^"]*"', "", response.body)
                text = text.replace(address(name), "")
                admits = roles.get("of") in SCOPED and response.status_code != 404
                if admits or "classified" in text:
                    found.add(name)
        return found

    everywhere = showing(pages("steward"))
    assert {
        "home",
        "search",
        "edits",
        "sources",
        "api-search",
        "api-overview",
        "api-entry-list",
    } <= everywhere
    command("scope", "restrict", scope, "--group", "insiders")

    # A dataset's restriction leaves the name of its source, and of the project's groups and types, in view.
    of_source = {
        name for name in everywhere if re.search("metrics|source|sync-run|-group|-type-|add-entry", name)
    }
    # A glossary's key and a lake have the name of their project.
    keyed = (
        "glossary add-glossary glossary-imports term api-glossary-list api-glossary-detail api-category-list"
    )
    of_source |= {
        *keyed.split(),
        "api-category-detail",
        "api-term-list",
        "api-term-detail",
        "api-term-restore",
        *("lakes", "api-lake-list", "api-lake-detail"),
    } & everywhere
    assert showing(pages("steward")) == (set() if scope.startswith("source") else of_source)
    command("user", "set", "steward", "--group", "insiders")
    assert showing(pages("steward")) == everywhere
