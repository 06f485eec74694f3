import csv
import gzip
import html
import io
import json
import re
import tempfile
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.db.models.functions import Now

from catalog_app.aspects.current import aspects_of
from catalog_app.edits.owners import set_owner
from catalog_app.entries.changes import start_followers
from catalog_app.entries.models import Entry
from catalog_app.ownership.selectors import owner_called
from catalog_app.teams.services import set_up_team
from portal.accounts.viewer import SYSTEM
from portal.outbox.delivery import deliver_one
from portal.outbox.models import OutboxItem
from portal.sources.follow import follow
from portal.sources.runs import start_run
from portal.sources.services import add_google_sources
from portal.work import jobs

ROOT = Path(__file__).resolve().parents[1]
OWNERSHIP = "acme.global.ownership"
CONTACTS = "dataplex-types.global.contacts"
OVERVIEW = "dataplex-types.global.overview"
SCHEMA = "dataplex-types.global.schema"
USAGE = "dataplex-types.global.usage"


def recorded(name):
    path = ROOT.parent / "shared/reference/payloads" / name
    if not path.exists():
        pytest.skip(f"the recorded body ../shared/reference/payloads/{name} is not here")
    return json.loads(path.read_text())


def sync(project="acme", *, full=False, write_back=True, locations=()):
    """Does in this process what the workers would, and returns the finished run."""
    [source] = add_google_sources([project], locations=list(locations), write_back=write_back, actor=SYSTEM)
    run, _ = start_run(source, started_by="test", full=full)
    follow([run])
    return run


def deliver(rounds=1):
    """Each round gives every waiting item one try."""
    for _ in range(rounds):
        OutboxItem.objects.update(due_at=Now())
        for _ in range(OutboxItem.objects.filter(state="sending").count()):
            deliver_one()


def entry(dotted):
    return Entry.objects.select_related("team", "source").get(
        fqn__in=[f"bigquery:{dotted}", f"files:{dotted}"]
    )


def team_of(dotted):
    team = entry(dotted).team
    return team and team.name


def aspect_data(dotted):
    return {aspect.key: aspect.data for aspect in aspects_of(entry(dotted)) if aspect.exists}


def edit_owner(dotted, **values):
    return set_owner(entry(dotted), values, actor=SYSTEM)


def state_of(edit):
    return OutboxItem.objects.get(pk=edit.item_id).state


def row_versions():
    """PostgreSQL gives a row a new place whenever it is written, even with the same values."""
    with connection.cursor() as cursor:
        tables = ("entry", "remoteaspect", "searchdocument")
        cursor.execute(
            " UNION ALL ".join(f"SELECT '{each}', ctid::text FROM catalog_app_{each}" for each in tables)
        )
        return set(cursor.fetchall())


def command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=out)
    return out.getvalue()


def exported(dotted, *, aspects=None, number=None, updated="2026-03-01T00:00:00Z", **source):
    """One line of an export, for a BigQuery table or dataset."""
    project, dataset, *table = dotted.split(".")
    resource = f"projects/{project}/datasets/{dataset}" + "".join(f"/tables/{each}" for each in table)
    group = f"projects/{number or project}/locations/eu/entryGroups/@bigquery"
    kind = "table" if table else "dataset"
    body = {
        "name": f"{group}/entries/bigquery.googleapis.com/{resource}",
        "entryType": f"projects/655216118709/locations/global/entryTypes/bigquery-{kind}",
        "fullyQualifiedName": f"bigquery:{dotted}",
        "updateTime": updated,
        "entrySource": {"system": "BIGQUERY", **source},
        "aspects": {key: {"data": data} for key, data in (aspects or {}).items()},
    }
    return {"entry": body}


def load(*lines, source="export"):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.write("".join(json.dumps(line) + "\n" for line in lines))
        file.flush()
        return command("import_entries", file.name, "--source", source)


def ownership(team, **more):
    return {"aspects": {OWNERSHIP: {"team": team, **more}}}


def used(queries):
    return {USAGE: {"metrics": [{"name": "total_queries", "timeSeries": [{"value": queries}]}]}}


def columns(*names):
    return {SCHEMA: {"fields": [{"name": name} for name in names]}}


def team(name):
    return owner_called(name)


def join(name, *usernames):
    return set_up_team(name, actor=SYSTEM, members=list(usernames))


def run_jobs():
    while jobs.work_on_one(jobs.due_jobs()):
        pass


def rows_of(response):
    """Of a CSV download."""
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def text_of(response):
    """A page as a reader sees it."""
    markup = response.content.decode().replace("<wbr>", "")
    markup = re.sub(r"</?(strong|a|code|del|time|mark)\b[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def page_of(client, dotted, tab=""):
    response = client.get(f"{entry(dotted).get_absolute_url()}?tab={tab}")
    assert response.status_code == 200
    return text_of(response)


def form_in(response, marker):
    """What a browser would send, untouched, of the form whose markup has this marker."""
    page = BeautifulSoup(response.content, "html.parser")
    [form] = [each for each in page.find_all("form") if marker in str(each)]
    return values_of(form)


def values_of(form):
    sent = {}
    for field in form.select("input[name], textarea[name]"):
        if field.get("type") not in ("checkbox", "submit") or field.has_attr("checked"):
            sent.setdefault(field["name"], []).append(field.get("value", field.text.strip()))
    for field in form.select("select[name]:has(option)"):
        sent[field["name"]] = [(field.find("option", selected=True) or field.option).get("value", "")]
    return sent


def contacts(*people):
    """Each is an owner's address, or a role, a name and an id."""
    listed = [("owner", each, each) if isinstance(each, str) else each for each in people]
    return {
        CONTACTS: {"identities": [dict(zip(("role", "name", "id"), each, strict=False)) for each in listed]}
    }


def owners_of(dotted):
    return [each["name"] for each in entry(dotted).owners]


def upload(client, text):
    """Previews a file of owners, and returns the change with its rows."""
    file = SimpleUploadedFile("o.csv", text.encode())
    change = client.post("/api/v1/bulk-changes/upload", {"file": file}, format="multipart").json()
    return change, client.get(f"/api/v1/bulk-changes/{change['id']}/rows").json()["results"]


def carry_out(client, change, step="apply"):
    response = client.post(f"/api/v1/bulk-changes/{change['id']}/{step}")
    assert response.status_code == 200, response.content
    return response.json()["counts"]


def inbox(client):
    sections = client.get("/api/v1/inbox").json()["sections"]
    return {each["key"]: [item["text"] for item in each["items"]] for each in sections}


def shared_catalog():
    """The entries of a real company's catalog."""
    path = ROOT.parent / "shared/corpus/catalog/bigquery_etl.jsonl.gz"
    if not path.exists():
        pytest.skip("the catalog in ../shared/corpus/catalog/ is not here")
    with gzip.open(path) as lines:
        return [line.get("entry", line) for line in map(json.loads, lines)]


def follow_changes():
    """Does what the workers do within a tick of a change."""
    start_followers()
    run_jobs()
