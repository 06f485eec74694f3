"""Google's own clients against the stand-in, in both directions."""

import pytest
from django.db import connection

from catalog_app.entries.models import Entry
from catalog_app.glossary import links, proposals, services
from catalog_app.glossary.suggestions import suggested_links
from catalog_app.glossary.sync import link_mirror, wire
from catalog_app.terms.models import Category, Glossary, Link, Term
from portal.accounts.viewer import SYSTEM
from portal.errors import InvalidFields
from portal.outbox import decisions
from portal.outbox.delivery import deliver_one
from portal.outbox.models import OutboxItem
from portal.sources.follow import follow
from portal.sources.models import Source
from portal.sources.runs import approve_deletions
from portal.sources.services import change_source
from tests.catalog_app.glossary.helpers import (
    add,
    change,
    import_file,
    link,
    names,
    send,
    targets,
    term,
    waiting,
    words,
)
from tests.google_stand_in.estate import READ_GLOSSARY, WRITE
from tests.helpers import (
    CONTACTS,
    OVERVIEW,
    deliver,
    edit_owner,
    entry,
    load,
    recorded,
    row_versions,
    sync,
    text_of,
)

GLOSSARY = "projects/acme/locations/global/glossaries/business"
REFUND = f"{GLOSSARY}/terms/refund"


@pytest.fixture
def orders(estate):
    """The table's name in Dataplex, after a sync of a glossary with two terms."""
    table = estate.add_table("acme.sales.orders", columns=["id", "refunds"])
    estate.add_glossary("business", displayName="Business")
    estate.add_term(GLOSSARY, "Refund", "Money paid back", labels={"theirs": "stays"})
    estate.add_term(GLOSSARY, "Return")
    assert sync().state == "succeeded"
    return table


def overview_in(estate, name):
    return (estate.aspect_data(estate.term_entry(name), OVERVIEW) or {}).get("content")


def settle(choice):
    decisions.settle(OutboxItem.objects.get(closed_at=None), choice, actor=SYSTEM)


@pytest.mark.parametrize("lists_term_entries", [True, False])
def test_everything_comes_from_dataplex_and_follows_its_changes(estate, lists_term_entries):
    estate.lists_term_entries = lists_term_entries
    table = estate.add_table("acme.sales.orders", columns=["refunds"])
    parent = estate.add_glossary("business", displayName="Business", description="Ours")
    for title in ("Finance", "Revenue", "Deductions"):
        parent = estate.add_category(parent, title)
    refund, payback, back = (
        estate.add_term(parent, title, "Text") for title in ("Refund", "Payback", "Return")
    )
    estate.set_aspect(
        estate.term_entry(refund), OVERVIEW, {"content": "<p>Not <b>tax</b></p><ul><li>one</li></ul>"}
    )
    contact = {"role": "Steward", "name": "Finance", "id": "finance@acme.example"}
    estate.set_aspect(estate.term_entry(refund), CONTACTS, {"identities": [contact]})
    estate.add_link("synonym", refund, payback)
    related, on_column = (
        estate.add_link("related", back, refund),
        estate.add_link("definition", table, refund, "refunds"),
    )
    estate.add_link("definition", table, back)

    assert sync().state == "succeeded"
    assert words("Refund") == {
        "name": "Refund",
        "definition": "Text",
        "category": "Finance > Revenue > Deductions",
        "synonyms": ["Payback"],
        "related": ["Return"],
        "contacts": [contact],
        "overview": "Not **tax**\n\n- one",
        "status": "approved",
        "replacement": "",
    }
    assert (targets("Refund"), targets("Return")) == (["acme.sales.orders.refunds"], ["acme.sales.orders"])
    assert (Entry.objects.assets().count(), Glossary.objects.get().definition, waiting()) == (2, "Ours", [])

    estate.change_node(refund, description="Newer")
    estate.set_aspect(estate.term_entry(refund), OVERVIEW, None)
    estate.delete_node(payback), estate.delete_node(parent)
    del estate.links[related], estate.links[on_column]
    assert sync().counts["deleted"] == 1
    now = words("Refund")
    assert [now[name] for name in ("definition", "category", "overview", "synonyms", "related")] == [
        "Newer",
        "Finance > Revenue",
        "",
        [],
        [],
    ]
    assert (names(), targets("Refund"), waiting()) == (["Refund", "Return"], [], [])


def test_everything_goes_to_dataplex_and_reads_back_the_same(estate, google):
    table = estate.add_table("acme.sales.orders", columns=["refunds"])
    sync()
    services.add_glossary("Business", project="acme", definition="Ours", actor=SYSTEM)
    add("Return"), add("Payback")
    contact = {"role": "Steward", "name": "", "id": "finance@acme.example"}
    more = {"synonyms": ["R&R <credit>", "Payback"], "related": ["Return"], "contacts": [contact]}
    add(
        "Refund",
        "Money paid back",
        category="Finance > Revenue > Deductions",
        overview="Not __tax__\n* one",
        **more,
    )
    add("Rebate", status="deprecated", replacement="Refund")
    link("Refund", "acme.sales.orders.refunds")
    before = {name: words(name) for name in names()}
    send()

    sent = estate.glossaries[REFUND]
    assert (sent["description"], sent["parent"]) == ("Money paid back", f"{GLOSSARY}/categories/deductions")
    assert estate.glossaries[sent["parent"]]["parent"] == f"{GLOSSARY}/categories/revenue"
    assert overview_in(estate, REFUND).startswith("<p>Not <strong>tax</strong></p>\n<ul>")
    assert estate.aspect_data(estate.term_entry(REFUND), CONTACTS)["identities"][0]["id"] == contact["id"]
    assert estate.glossaries[f"{GLOSSARY}/terms/rebate"]["labels"] == {
        "portal-status": "deprecated",
        "portal-replaced-by": "refund",
    }
    assert estate.links_between("synonym", REFUND, f"{GLOSSARY}/terms/payback")
    assert estate.links_between("related", REFUND, f"{GLOSSARY}/terms/return")
    assert estate.links_between("definition", table, REFUND, "refunds")
    assert len(estate.links) == 3

    versions = dict(Term.objects.values_list("name", "version"))
    sync(full=True)
    assert ({name: words(name) for name in names()}, dict(Term.objects.values_list("name", "version"))) == (
        before,
        versions,
    )

    # As another portal would read it.
    Term.objects.update(
        remote=None,
        remote_updated_at=None,
        unsent={"name": None},
        synonyms=[],
        status="approved",
        replacement=None,
        contacts=[],
    )
    sync(full=True)
    before["Refund"]["overview"] = "Not **tax**\n\n- one"
    assert {name: words(name) for name in names()} == before


def test_changes_and_deletions_go_to_dataplex(orders, estate):
    made = link("Refund", "acme.sales.orders")
    change("Refund", name="Repayment", category="Finance", related=["Return"], status="deprecated")
    services.change_node(Glossary.objects.get(), {"definition": "New"}, actor=SYSTEM)
    send()
    assert (estate.glossaries[REFUND]["displayName"], estate.glossaries[GLOSSARY]["description"]) == (
        "Repayment",
        "New",
    )
    assert (estate.glossaries[REFUND]["labels"], len(estate.links)) == (
        {"theirs": "stays", "portal-status": "deprecated"},
        2,
    )

    links.unlink(made, actor=SYSTEM)
    services.delete_node(Category.objects.get(), actor=SYSTEM)
    services.delete_node(term("Return"), actor=SYSTEM)
    send()
    assert (set(estate.glossaries), estate.glossaries[REFUND]["parent"], estate.links) == (
        {GLOSSARY, REFUND},
        GLOSSARY,
        {},
    )

    services.restore_term(term("Return"), term("Return").version, actor=SYSTEM)
    send()
    assert estate.links_between("related", REFUND, f"{GLOSSARY}/terms/return")

    for node in [*Term.objects.all(), Glossary.objects.get()]:
        services.delete_node(node, actor=SYSTEM)
    send()
    sync()
    assert (estate.glossaries, names()) == ({}, [])


def test_only_approved_text_goes_to_google(orders, estate, google, person):
    changed = proposals.propose_change(term("Refund"), {"definition": "Proposed"}, actor=person("viewer"))
    new = proposals.propose_term(Glossary.objects.get(), {"name": "Rebate"}, actor=person("viewer"))
    add("Voucher", status="draft", related=["Refund"])
    link("Voucher", "acme.sales.orders")
    sync(), send()
    assert (len(estate.glossaries), estate.glossaries[REFUND]["description"], estate.links) == (
        3,
        "Money paid back",
        {},
    )

    for proposal in (changed, new):
        proposals.decide(proposal, approve=True, actor=person("steward"))
    change("Voucher", status="approved")
    send()
    assert (len(estate.glossaries), estate.glossaries[REFUND]["description"], len(estate.links)) == (
        5,
        "Proposed",
        2,
    )


def test_a_sync_with_nothing_changed_reads_no_entry_and_rewrites_nothing(orders, estate, google):
    estate.add_link("definition", orders, REFUND)
    sync()
    before, rows = (
        dict(Term.objects.extra(select={"place": "ctid::text"}).values_list("pk", "place")),
        row_versions(),
    )
    google.calls.clear()
    assert sync().summary == "4 unchanged"
    assert (google.calls["GetEntry"], google.calls["GetGlossaryTerm"], google.calls["GetEntryLink"]) == (
        0,
        0,
        0,
    )
    assert (
        dict(Term.objects.extra(select={"place": "ctid::text"}).values_list("pk", "place")),
        row_versions(),
    ) == (before, rows)


def test_different_fields_merge_and_a_sync_never_overwrites_an_unsent_edit(orders, estate):
    change("Refund", definition="Ours", synonyms=["Payback"])
    estate.change_node(REFUND, displayName="Repayment")
    theirs = '<p>See <img src="data:image/png;base64,AAAA"> <u>this</u></p>'
    estate.set_aspect(estate.term_entry(REFUND), OVERVIEW, {"content": theirs})
    sync()
    assert words("Repayment")["definition"] == "Ours"
    send()
    assert (estate.glossaries[REFUND]["displayName"], estate.glossaries[REFUND]["description"]) == (
        "Repayment",
        "Ours",
    )
    assert overview_in(estate, REFUND) == f"{theirs}\n<p><em>Also known as:</em> Payback</p>"


@pytest.mark.parametrize(
    ("choice", "kept"), [("ours", "Paid back in 60 days"), ("discard", "Paid back in 30 days")]
)
def test_a_conflict_shows_both_texts_and_a_steward_decides(orders, estate, pages, choice, kept):
    change("Refund", definition="Paid back in 60 days", overview="Ours alone")
    estate.change_node(REFUND, description="Paid back in 30 days")
    deliver(), sync()
    assert (waiting(), overview_in(estate, REFUND), words("Refund")["definition"]) == (
        ["conflict"],
        None,
        "Paid back in 60 days",
    )
    for address in ("/inbox", term("Refund").get_absolute_url()):
        page = pages("steward").get(address).content.decode()
        assert all(f"Paid back in <mark>{days}</mark> days" in page for days in (30, 60))

    pages("steward").post(f"/writes/{OutboxItem.objects.get().pk}/settle", {"choice": choice})
    send()
    assert (words("Refund")["definition"], estate.glossaries[REFUND]["description"]) == (kept, kept)
    assert (overview_in(estate, REFUND), term("Refund").unsent) == ("<p>Ours alone</p>", {})


def test_keeping_ours_does_not_overwrite_a_third_change(orders, estate):
    change("Refund", definition="Ours")
    estate.change_node(REFUND, description="Theirs")
    deliver()
    estate.change_node(REFUND, description="Theirs again")
    sync(), settle("ours"), deliver()
    assert (waiting(), estate.glossaries[REFUND]["description"]) == (["conflict"], "Theirs again")


@pytest.mark.parametrize("choice", ["ours", "discard"])
def test_changed_here_and_deleted_there(orders, estate, choice):
    link("Refund", "acme.sales.orders"), send()
    change("Refund", definition="Ours")
    estate.delete_node(REFUND)
    sync(), deliver()
    assert (waiting(), "Refund" in names()) == (["conflict"], True)
    settle(choice), send()
    assert ("Refund" in names()) == (REFUND in estate.glossaries) == (choice == "ours")


@pytest.mark.parametrize("choice", ["ours", "discard"])
def test_deleted_here_and_changed_there(orders, estate, choice):
    services.delete_node(term("Refund"), actor=SYSTEM)
    estate.change_node(REFUND, description="Theirs")
    sync(), deliver()
    assert (waiting(), "Refund" in names(), REFUND in estate.glossaries) == (["conflict"], False, True)
    settle(choice), send()
    assert ("Refund" in names()) == (REFUND in estate.glossaries) == (choice == "discard")
    assert choice == "ours" or words("Refund")["definition"] == "Theirs"


@pytest.mark.parametrize("route", ["CreateGlossaryTerm", "UpdateEntry", "CreateEntryLink"])
def test_a_write_that_arrives_unanswered_is_made_once(orders, estate, google, route):
    google.inject(route, drop="after", times=1)
    add("Rebate", "First", overview="More")
    link("Rebate", "acme.sales.orders")
    deliver()
    change("Rebate", definition="Second", overview="Still more")
    send()
    rebate = f"{GLOSSARY}/terms/rebate"
    assert (estate.glossaries[rebate]["description"], overview_in(estate, rebate)) == (
        "Second",
        "<p>Still more</p>",
    )
    assert (len(estate.glossaries), list(estate.links)) == (4, Link.objects.get().remote_names)


def test_a_new_terms_entry_may_come_late(orders, estate, google):
    google.inject("GetEntry", status=404, times=2)
    add("Rebate", overview="More")
    send()
    assert overview_in(estate, f"{GLOSSARY}/terms/rebate") == "<p>More</p>"


def test_a_term_whose_overview_was_refused_can_still_be_deleted_there(orders, estate, google):
    google.inject("UpdateEntry", status=403)
    add("Rebate", overview="More")
    deliver()
    assert (waiting(), f"{GLOSSARY}/terms/rebate" in estate.glossaries) == (["refused"], True)
    services.delete_node(term("Rebate"), actor=SYSTEM)
    send()
    assert f"{GLOSSARY}/terms/rebate" not in estate.glossaries


def test_a_term_that_may_not_be_deleted_keeps_its_links_there(orders, estate, google):
    link("Refund", "acme.sales.orders")
    send()
    google.inject("DeleteGlossaryTerm", status=403)
    services.delete_node(term("Refund"), actor=SYSTEM)
    deliver()
    assert (waiting(), len(estate.links)) == (["refused"], 1)


@pytest.mark.django_db(transaction=True)
def test_an_edit_during_a_write_follows_it(orders, estate, google):
    change("Refund", definition="First")
    google.inject(
        "UpdateGlossaryTerm",
        times=1,
        before_reply=lambda: in_own_connection(change, "Refund", definition="Second"),
    )
    send()
    assert estate.glossaries[REFUND]["description"] == words("Refund")["definition"] == "Second"


def in_own_connection(function, *arguments, **more):
    try:
        function(*arguments, **more)
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("route", ["ListGlossaryTerms", "GetEntry", "LookupEntryLinks"])
def test_a_read_that_began_before_our_write_does_not_revert_it(orders, estate, google, route):
    estate.add_link("related", REFUND, f"{GLOSSARY}/terms/return")
    sync()

    def write():
        change("Refund", definition="Ours", overview="Ours", related=[])
        services.delete_node(term("Return"), actor=SYSTEM)
        send()

    fault = google.inject(
        route,
        times=1,
        name_has="refund" if route == "GetEntry" else "",
        before_reply=lambda: in_own_connection(write),
    )
    assert (sync(full=True).state, fault.hits) == ("succeeded", 1)
    assert (words("Refund")["definition"], words("Refund")["overview"], names()) == (
        "Ours",
        "Ours",
        ["Refund"],
    )
    assert not Link.objects.filter(state="linked").exists()


def test_a_refusal_shows_googles_reason_and_keeps_the_text(orders, estate, pages):
    estate.project("acme").permissions.remove(WRITE)
    add("Rebate", "Ours")
    deliver()
    assert "roles/dataplex.catalogEditor" in text_of(pages("steward").get("/inbox"))
    settle("discard")
    assert (waiting(), words("Rebate")["definition"], words("Rebate")["status"]) == ([], "Ours", "draft")

    link("Refund", "acme.sales.orders"), deliver()
    assert waiting() == ["refused"]
    settle("discard")
    assert targets("Refund") == []


def test_edits_are_kept_until_write_back_is_on(orders, estate):
    source = change_source(Source.objects.get(), actor=SYSTEM, write_back=False)
    change("Refund", definition="First"), change("Refund", definition="Second")
    link("Refund", "acme.sales.orders")
    add("Passing"), services.delete_node(term("Passing"), actor=SYSTEM)
    sync(write_back=False), deliver()
    assert (waiting(), words("Refund")["definition"], targets("Refund")) == (
        ["kept"] * 2,
        "Second",
        ["acme.sales.orders"],
    )
    change_source(source, actor=SYSTEM, write_back=True)
    send()
    assert (estate.glossaries[REFUND]["description"], len(estate.links), len(estate.glossaries)) == (
        "Second",
        1,
        3,
    )


def test_a_glossary_of_the_portal_alone_sends_nothing_and_a_sync_leaves_it(orders, estate):
    own = services.add_glossary("Own", actor=SYSTEM)
    add("Long", "x" * 5000, glossary=own, related=["Refund @business"])
    link("Long", "acme.sales.orders")
    sync(full=True)
    assert (OutboxItem.objects.count(), targets("Long"), words("Refund")["related"]) == (
        0,
        ["acme.sales.orders"],
        ["Long @own"],
    )


def test_googles_limits_are_checked_before_anything_is_sent(orders, tmp_path, monkeypatch):
    with pytest.raises(InvalidFields, match="takes 1,024 bytes, and this has 1,026"):
        change("Refund", definition="é" * 513)
    with pytest.raises(InvalidFields, match="120 KB"):
        change("Refund", overview="<" * 40_000)
    rows = "".join(f"Term {number},Category {number}\n" for number in range(201))
    assert import_file(tmp_path / "terms.csv", f"term,category\n{rows}")["errors"] == [
        "Row 202, column B (category): Category 200: A glossary in Dataplex has at most 200 categories."
    ]
    monkeypatch.setattr("portal.google.unverified.MOST_TERMS", 2)
    with pytest.raises(InvalidFields, match="at most 2 terms"):
        add("Third")
    assert waiting() == []


def test_links_are_read_from_the_end_that_costs_the_fewest_calls(estate, google):
    home = estate.add_glossary("business")
    terms = [estate.add_term(home, f"Term {number}") for number in range(5)]
    tables = {
        place: [estate.add_table(f"acme.{place}.t{n}", location=place) for n in range(count)]
        for place, count in (("eu", 25), ("us", 30), ("asia", 1))
    }
    for table in tables["eu"]:
        estate.add_link("definition", table, terms[0])
    (
        estate.add_link("definition", tables["us"][0], terms[1]),
        estate.add_link("definition", tables["asia"][0], terms[1]),
    )
    sync()
    # At home 5 terms. In eu the same, one with 3 pages. In us 5 terms, not 31 entries, and in asia 2 entries.
    assert google.calls["LookupEntryLinks"] == 5 + (5 + 2) + 5 + 2
    assert (len(targets("Term 0")), targets("Term 1")) == (25, ["acme.asia.t0", "acme.us.t0"])


def test_a_run_checks_the_oldest_links_within_its_budget(orders, estate, google, monkeypatch):
    monkeypatch.setattr(link_mirror, "CHECKS_IN_A_RUN", 1)
    for name in ("refund", "return"):
        estate.add_link("definition", orders, f"{GLOSSARY}/terms/{name}")
    google.calls.clear()
    for _ in range(4):
        sync()
    assert (google.calls["LookupEntryLinks"], Link.objects.definitions().count()) == (4, 2)


def test_a_link_stays_unless_a_get_says_that_it_is_gone(orders, estate, google):
    estate.add_link("definition", orders, REFUND)
    sync()
    estate.unreadable.add(orders)
    sync()
    google.inject("LookupEntryLinks", reply={"entryLinks": []}, times=4)
    sync()
    google.inject("LookupEntryLinks", status=403)
    run = sync()
    assert (targets("Refund"), run.state) == (["acme.sales.orders"], "succeeded")
    assert "bigquery.metadataViewer" in run.problems.get().remedy


def test_a_link_made_on_both_sides_is_one_link(orders, estate):
    theirs, made = (
        estate.add_link("definition", orders, REFUND, "refunds"),
        link("Refund", "acme.sales.orders.refunds"),
    )
    send()
    assert list(estate.links) == [theirs]
    links.unlink(made, actor=SYSTEM), send()
    assert estate.links == {}


def test_the_links_of_a_table_that_was_created_again_are_offered(orders, estate, person):
    link("Refund", "acme.sales.orders.id"), send()
    estate.delete_entry(orders), estate.add_table("acme.sales.orders")
    sync()
    [offered] = suggested_links(person("steward"))
    assert (targets("Refund"), offered.target.label, offered.reason) == (
        [],
        "acme.sales.orders.id",
        "This link vanished in Dataplex.",
    )
    edit_owner("acme.sales.orders", team="first@acme.example, second@acme.example")
    assert suggested_links(person("viewer", email="second@acme.example")) == [offered]
    links.decide_links([offered.key], accept=True, actor=SYSTEM), send()
    assert estate.links_between("definition", orders, REFUND, "id")


def test_a_listing_that_fails_deletes_nothing_and_a_mass_deletion_waits(orders, estate, google):
    more = [estate.add_term(GLOSSARY, f"Term {number}") for number in range(12)]
    sync()
    for name in more:
        estate.delete_node(name)
    google.inject("ListGlossaryTerms", status=403, times=1)
    assert (sync().state, len(names())) == ("failed", 14)
    assert (sync().held_deletions, len(names())) == (12, 14)
    follow([approve_deletions(Source.objects.get(), actor=SYSTEM)])
    assert names() == ["Refund", "Return"]
    estate.add_term(GLOSSARY, "Term 3", "Back")
    sync()
    assert (term("Term 3").version, term("Term 3").definition, Term.objects.count()) == (3, "Back", 14)


def test_an_account_that_may_not_read_glossaries_still_syncs_the_catalog(estate):
    estate.add_table("acme.sales.orders")
    estate.project("acme").permissions.remove(READ_GLOSSARY)
    run = sync()
    assert (run.state, run.problems.get().message) == ("succeeded", "Glossaries could not be listed.")


def test_a_project_with_nothing_but_a_glossary_gives_its_number_away(estate):
    estate.lists_term_entries = False
    estate.add_term(estate.add_glossary("business"), "Refund")
    estate.set_aspect(estate.term_entry(REFUND), OVERVIEW, {"content": "Plain text"})
    sync()
    assert words("Refund")["overview"] == "Plain text"


def test_a_draft_keeps_its_text_when_dataplex_takes_its_id(orders, estate):
    add("Rebate", "Our draft", status="draft")
    estate.add_term(GLOSSARY, "Rebate given", "Theirs", id="rebate")
    assert sync().state == "succeeded"
    assert (words("Rebate")["definition"], words("Rebate given")["definition"]) == ("Our draft", "Theirs")


def test_a_term_adopts_the_entry_that_an_export_made_for_it(estate, api):
    estate.add_term(estate.add_glossary("business"), "Refund")
    line = {"entry": {"name": estate.term_entry(REFUND), "entrySource": {"displayName": "Refund"}}}
    load(line)
    pk = Entry.objects.get().pk
    sync(), load(line)
    results = api("viewer").get("/api/v1/search?q=refund").json()["results"]
    assert [(each["id"], each["kind"]) for each in results] == [(pk, "term")]


def test_other_edits_do_not_wait_behind_the_glossarys(orders, estate):
    add("Rebate"), add("Voucher")
    edit_owner("acme.sales.orders", team="billing")
    deliver_one()
    assert [
        each.partition(":")[0]
        for each in OutboxItem.objects.filter(closed_at=None).values_list("lane", flat=True)
    ] == ["term"] * 2
    assert entry("acme.sales.orders").team.name == "billing"


def test_recorded_replies_are_read(estate, google):
    reply, operation = recorded("glossary-term.json"), recorded("operation-done-glossary.json")
    estate.add_project("example-project")
    glossary = {key: value for key, value in operation["response"].items() if key != "@type"}
    google.estate.regions.append("us-central1")
    google.inject("ListGlossaries", reply={"glossaries": [glossary]}, name_has="us-central1")
    google.inject("ListGlossaryCategories", reply={"categories": []})
    google.inject("ListGlossaryTerms", reply={"terms": [reply]})
    google.inject("GetGlossaryTerm", status=404, reply=recorded("error-term-404.json"))
    estate.add_project("example-project").number, estate.projects["123456789012"] = (
        "123456789012",
        estate.project("example-project"),
    )
    assert sync("example-project").state == "succeeded"
    stored = Term.objects.get()
    assert (stored.name, stored.definition, stored.resource) == (
        reply["displayName"],
        reply["description"],
        reply["name"],
    )
    assert "/entries/projects/123456789012/" in stored.entry.name
    assert wire.read_resource(Glossary, glossary)["name"] == stored.glossary.name


def test_html_that_markdown_cannot_hold_survives_an_edit_of_the_synonyms(estate, orders):
    theirs = '<p><u>Net</u> of <span style="color:red">tax</span></p>'
    estate.set_aspect(estate.term_entry(REFUND), OVERVIEW, {"content": theirs})
    sync()
    change("Refund", overview="Other"), change("Refund", overview="Net of tax", synonyms=["Payback"])
    send()
    assert overview_in(estate, REFUND).startswith(theirs)


def test_a_term_that_dataplex_deletes_closes_its_proposals(estate, orders, person):
    proposal = proposals.propose_change(term("Refund"), {"definition": "New"}, actor=person("viewer"))
    estate.delete_node(REFUND)
    sync()
    proposal.refresh_from_db()
    assert (proposal.state, proposal.comment) == ("rejected", "The term was deleted.")


def test_a_term_that_returns_without_its_overview_shows_none(estate, orders):
    estate.set_aspect(estate.term_entry(REFUND), OVERVIEW, {"content": "Old"})
    sync(), estate.delete_node(REFUND), sync()
    estate.add_term(GLOSSARY, "Refund", "Again")
    sync()
    assert (words("Refund")["definition"], words("Refund")["overview"]) == ("Again", "")


def test_keeping_a_term_brings_back_its_glossary(estate, orders):
    change("Refund", definition="Ours")
    for name in (REFUND, f"{GLOSSARY}/terms/return", GLOSSARY):
        estate.delete_node(name)
    sync(), deliver()
    settle("ours")
    send()
    assert estate.glossaries[REFUND]["description"] == "Ours"
