import shlex

import pytest

from catalog_app.terms.models import Term
from portal.audit.models import AuditRecord
from tests.helpers import (
    columns,
    command,
    edit_owner,
    entry,
    exported,
    follow_changes,
    inbox,
    join,
    load,
    ownership,
    page_of,
    run_jobs,
    sync,
    text_of,
)
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import counted, report

ORDERS = "acme.sales.orders"


@pytest.fixture
def owner(api):
    load(exported(ORDERS, aspects=ownership("Billing")["aspects"] | columns("id", "total")))
    client = api("viewer", name="kim", email="kim@example.com")
    join("Billing", "kim")
    return client


def ask(client, kind, text):
    return client.post(
        "/api/v1/requests", {"entry": entry(ORDERS).pk, "kind": kind, "text": text}, format="json"
    )


def decide(client, asked, answer="", accept=True):
    return client.post(
        f"/api/v1/requests/{asked.json()['id']}/decide", {"accept": accept, "answer": answer}, format="json"
    )


def test_an_answer_stays_on_the_page_and_is_searched_until_it_is_removed(owner, api, pages):
    analyst = api("viewer")
    ask(analyst, "question", "Are refunds in it?")
    asked = ask(analyst, "question", "Are refunds in it?")
    assert len(inbox(owner)["requests"]) == 1
    assert [decide(owner, asked, each).status_code for each in ("", "Only chargebacks.")] == [400, 200]
    assert "kim answered your question" in inbox(analyst)["news"][0]
    assert "Only chargebacks." in page_of(other := pages("viewer", name="other"), ORDERS, "questions")
    assert analyst.get("/api/v1/search?q=chargebacks").json()["count"] == 1
    decide(owner, asked, accept=False)
    assert analyst.get("/api/v1/search?q=chargebacks").json()["count"] == 0
    assert "refunds" not in page_of(other, ORDERS, "questions")


def test_approved_access_gives_the_command_and_is_audited(owner, api, pages):
    assert ask(api("viewer", name="nameless"), "access", "For a report").status_code == 409
    assert decide(owner, ask(owner, "access", "For myself")).status_code == 403
    asked = ask(api("viewer", email="o'neil@example.com"), "access", "For the audit")
    assert shlex.split(decide(owner, asked).json()["command"]) == [
        *("bq", "add-iam-policy-binding", "--member=user:o'neil@example.com"),
        *("--role=roles/bigquery.dataViewer", "acme:sales.orders"),
    ]
    assert AuditRecord.objects.get(action="access.accepted").actor_name == "kim"
    other = pages("viewer", name="other")
    assert not any("audit" in page_of(other, ORDERS, tab) for tab in ("questions", "history"))


def test_a_follower_hears_of_columns_owners_and_incidents_while_they_may_see_the_table(owner, api):
    analyst = api("viewer")
    analyst.put(f"/api/v1/entries/{entry(ORDERS).pk}/follow")
    load(
        exported(
            ORDERS,
            updated="2026-04-01T00:00:00Z",
            aspects=ownership("Billing")["aspects"] | columns("id", "net"),
        )
    )
    follow_changes()
    edit_owner(ORDERS, team="Finance")
    follow_changes()
    assert inbox(analyst)["news"] == [
        f"{ORDERS}: It is now owned by Finance.",
        f"{ORDERS}: Columns dropped: total. Columns added: net.",
    ]
    command("scope", "restrict", "bigquery:acme.sales", "--group", "insiders")
    assert (inbox(analyst), analyst.get("/api/v1/follows").json()["results"]) == ({}, [])


def test_an_incident_is_news_and_is_on_the_followers_home_page(estate, api, pages):
    estate.add_table(ORDERS)
    sync()
    analyst = pages("viewer")
    analyst.post(f"/entries/{entry(ORDERS).pk}/follow", {"follows": "yes"}, follow=True)
    apply(scan_file(not_null("id"), table=ORDERS, runner="portal"))
    report(saved(), counted(not_null("id"), 3))
    run_jobs()
    follow_changes()
    assert inbox(api("viewer"))["news"] == [f"{ORDERS}: It has an incident."]
    home = text_of(analyst.get("/"))
    assert all(
        f"{title} {ORDERS}" in home for title in ("Incidents on your tables", "You follow", "You last opened")
    )


def test_a_term_is_followed(api, tmp_path):
    for definition in ("Money in", "Money in, less refunds"):
        (sheet := tmp_path / "terms.csv").write_text(f'term,definition\nRevenue,"{definition}"\n')
        command("import_glossary", sheet, "--glossary", "finance")
        api("viewer").put(f"/api/v1/entries/{Term.objects.get().pk}/follow")
        follow_changes()
    assert inbox(api("viewer"))["news"] == ["Revenue: It now means: Money in, less refunds"]


def test_a_proposal_for_a_description_that_has_changed_is_approved_at_the_second_asking(owner, api):
    asked = ask(api("viewer"), "description", "Proposed.")
    owner.put(f"/api/v1/entries/{entry(ORDERS).pk}/description", {"text": "Newer."}, format="json")
    first = decide(owner, asked)
    assert (first.status_code, "has become “Newer.”" in first.json()["detail"]) == (409, True)
    assert (decide(owner, asked).status_code, entry(ORDERS).description) == (200, "Proposed.")


def test_an_answer_to_a_replaced_request_is_not_lost(owner, api, pages):
    old = ask(api("viewer"), "description", "First.").json()["id"]
    ask(api("viewer"), "description", "Second.")
    sent = {"choice": "accept", "answer": "Thank you.", "entry": entry(ORDERS).pk}
    page = text_of(pages("steward").post(f"/requests/{old}/decide", sent, follow=True))
    assert all(each in page for each in ("replaced by a newer request", "You wrote: Thank you."))
