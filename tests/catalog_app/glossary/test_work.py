"""Proposals, direct edits, history and deprecation."""

import threading

import pytest
from django.db import connection

from catalog_app.glossary import proposals, services
from catalog_app.terms.models import Category, Glossary, Proposal, Term
from portal.accounts.viewer import SYSTEM
from portal.errors import InvalidFields, NotAllowed, StateConflict
from tests.catalog_app.glossary.helpers import add, change, link, names, term, words
from tests.helpers import columns, exported, load, text_of

pytestmark = pytest.mark.django_db


def inbox(client):
    return {
        each["key"]: [item["text"] for item in each["items"]]
        for each in client.get("/api/v1/inbox").json()["sections"]
    }


def filled(response):
    """What a browser would send of the page's form."""
    return {each.name: each.value() for each in response.context["form"] if each.value()}


def found(client, text):
    return [each["display_name"] for each in client.get("/api/v1/search", {"q": text}).json()["results"]]


def test_a_rejected_proposal_leaves_the_approved_text_and_stays_in_history(api):
    analyst, steward, pk = api("viewer"), api("steward"), add("Active customer", "Ordered within 90 days").pk
    made = analyst.post("/api/v1/term-proposals", {"term": pk, "definition": "Ordered within 60 days"}).json()
    assert analyst.get(f"/api/v1/terms/{pk}").json()["definition"] == "Ordered within 90 days"
    assert inbox(steward) == {"proposals": ["viewer proposes a change to Active customer."]}
    assert inbox(analyst) == {}

    decide = f"/api/v1/term-proposals/{made['id']}/decide"
    assert "comment" in steward.post(decide, {"approve": False}).json()
    assert (
        steward.post(decide, {"approve": False, "comment": "Finance counts 90."}).json()["state"]
        == "rejected"
    )

    live = analyst.get(f"/api/v1/terms/{pk}").json()
    assert (live["definition"], live["status"], live["version"]) == ("Ordered within 90 days", "approved", 1)
    history = analyst.get(f"/api/v1/terms/{pk}/history").json()["results"]
    assert [each["action"] for each in history] == ["term.rejected", "term.proposed", "term.created"]
    assert (history[0]["changes"][0]["after"], history[0]["comment"]) == (
        "Ordered within 60 days",
        "Finance counts 90.",
    )
    assert inbox(analyst) == {
        "news": ["steward rejected your proposed change to Active customer. Finance counts 90."]
    }
    assert inbox(steward) == {}
    assert steward.post(decide, {"approve": True}).status_code == 409


def test_a_proposed_term_shows_nowhere_until_it_is_approved(api, person):
    add("Order")
    given = {
        "name": "Basket",
        "definition": "What is in a cart",
        "synonyms": ["Trolley"],
        "related": ["Order"],
    }
    proposal = proposals.propose_term(Glossary.objects.get(), given, actor=person("viewer"))
    assert (found(api("viewer"), "basket"), words("Order")["related"]) == ([], [])

    proposals.decide(proposal, approve=True, actor=person("steward"))
    assert (found(api("viewer"), "trolley"), words("Order")["related"]) == (["Basket"], ["Basket"])
    assert inbox(api("viewer")) == {"news": ["steward approved your proposed term Basket."]}


def test_a_rejected_term_frees_its_name(person):
    glossary = add("Order").glossary
    proposal = proposals.propose_term(glossary, {"name": "Basket"}, actor=person("viewer"))
    with pytest.raises(InvalidFields, match="has a term called basket already"):
        add("basket")
    proposals.decide(proposal, approve=False, actor=person("steward"), comment="We say cart.")
    add("basket")
    assert names() == ["Order", "basket"]


def test_a_steward_sees_the_words_that_change_and_the_columns_affected(pages, person):
    load(exported("acme.crm.customers", aspects=columns("is_active")))
    add("Active customer", "Ordered within 90 days")
    link("Active customer", "acme.crm.customers.is_active")
    proposal = proposals.propose_change(
        term("Active customer"), {"definition": "Ordered within 60 days"}, actor=person("viewer")
    )
    response = pages("steward").get(proposal.get_absolute_url())
    assert "Ordered within <del>90</del><ins>60</ins> days" in response.content.decode()
    assert "Tables and columns affected 1 Table Column Owner acme.crm. customers is_active" in text_of(
        response
    )
    assert pages("viewer").post(proposal.get_absolute_url(), {"choice": "approve"}).status_code == 403


def test_an_approval_never_overwrites_what_the_steward_has_not_seen(person):
    add("Refund", "Money paid back", synonyms=["Payback"])
    wanted = {"definition": "Money returned", "synonyms": ["Payback", "Credit"]}
    proposal = proposals.propose_change(term("Refund"), wanted, actor=person("viewer"))
    change("Refund", definition="Money paid back, without tax", overview="More", synonyms=["Rebate"])
    for seen in (None, 1):
        with pytest.raises(StateConflict, match="without tax"):
            proposals.decide(proposal, approve=True, actor=person("steward"), version=seen)
    [review] = proposals.reviews_of([proposal], person("steward"))
    assert [each.after for each in review.overtaken] == ["Money paid back, without tax"]

    proposals.decide(proposal, approve=True, actor=person("steward"), version=2)
    now = words("Refund")
    assert (now["definition"], now["overview"], now["synonyms"]) == (
        "Money returned",
        "More",
        ["Rebate", "Credit"],
    )


def test_a_proposal_is_closed_and_its_author_told_when_a_direct_change_settles_it(api, person):
    add("Refund"), add("Return")
    for name in ("Refund", "Return"):
        proposals.propose_change(term(name), {"definition": "New"}, actor=person("viewer"))
    change("Refund", definition="New")
    services.delete_node(term("Return"), actor=person("steward"))
    assert sorted(Proposal.objects.values_list("state", flat=True)) == ["approved", "rejected"]
    assert len(inbox(api("viewer"))["news"]) == 2


def test_only_its_author_revises_or_withdraws_a_proposal(pages, person):
    glossary, author = add("Order").glossary, pages("viewer")
    author.post(
        f"/glossary/terms/new?glossary={glossary.pk}",
        {"name": "Basket", "definition": "First", "synonyms": "Cart"},
    )
    first = Proposal.objects.get()
    with pytest.raises(NotAllowed):
        proposals.withdraw(first, actor=person("steward"))
    revise = f"/glossary/terms/{first.term_id}/edit?revises={first.pk}"
    assert author.get(revise).context["form"].initial["synonyms"] == "Cart"
    author.post(revise, {"name": "Basket", "definition": "Second", "synonyms": "Cart", "version": 1})
    second = Proposal.objects.open().get()
    assert second.changes == {"status": "approved", "definition": "Second", "synonyms": ["Cart"]}
    author.post(second.get_absolute_url(), {"choice": "withdraw"})
    assert (names(), Proposal.objects.open().count()) == (["Order"], 0)


def test_two_people_with_the_form_open_lose_nothing(pages):
    pk = add("Refund", "Money paid back", synonyms=["Payback"]).pk
    one, other, address = pages("steward"), pages("steward", name="other"), f"/glossary/terms/{pk}/edit"
    form = filled(one.get(address))
    assert (
        one.post(
            address, form | {"definition": "One's", "synonyms": "Payback; Credit", "category": "Finance"}
        ).status_code
        == 302
    )

    clash = other.post(
        address, form | {"definition": "The other's", "synonyms": "Payback; Rebate", "overview": "More"}
    )
    assert (clash.status_code, words("Refund")["definition"]) == (409, "One's")
    assert "One's" in text_of(clash)
    assert other.post(address, filled(clash)).status_code == 302
    now = words("Refund")
    assert [now[name] for name in ("definition", "synonyms", "category", "overview")] == [
        "The other's",
        ["Payback", "Credit", "Rebate"],
        "Finance",
        "More",
    ]


@pytest.mark.django_db(transaction=True)
def test_saves_at_the_same_moment_all_arrive():
    """One has the lock and four wait. A further one would wait only briefly, and might be told to retry."""
    refund, ready = add("Refund"), threading.Barrier(5)

    def save(number):
        ready.wait()
        services.change_node(refund, {"synonyms": [f"word {number}"]}, actor=SYSTEM, version=1)
        connection.close()

    threads = [threading.Thread(target=save, args=[number]) for number in range(5)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert (sorted(term("Refund").synonyms), term("Refund").version) == ([f"word {n}" for n in range(5)], 6)


def test_a_restore_brings_back_every_field_as_a_new_version(api):
    add("Return"), add("Credit note")
    pk = add("Refund", "First", category="Finance", related=["Return"], overview="*One*").pk
    first = words("Refund")
    change("Refund", name="Repayment", definition="Second", category="Sales > After", overview="")
    change("Credit note", related=["Repayment"])
    change("Return", related=[])

    restored = api("steward").post(f"/api/v1/terms/{pk}/restore", {"version": 1}).json()
    assert (words("Refund"), restored["version"], words("Credit note")["related"]) == (first, 5, [])
    assert api("steward").post(f"/api/v1/terms/{pk}/restore", {"version": 2}).json()["definition"] == "Second"
    assert api("steward").post(f"/api/v1/terms/{pk}/restore", {"version": 99}).status_code == 400


def test_a_deleted_term_comes_back_with_its_links(api, pages):
    load(exported("acme.sales.t1"))
    pk = add("Refund", category="Finance > Tax").pk
    link("Refund", "acme.sales.t1")
    services.delete_node(term("Refund"), actor=SYSTEM)
    services.delete_node(Category.objects.get(name="Tax"), actor=SYSTEM)
    assert found(api("viewer"), "refund") == []
    pages("steward").post(f"/glossary/terms/{pk}/restore", {"version": 2})
    assert (found(api("viewer"), "refund"), words("Refund")["category"]) == (["Refund", "t1"], "Finance")


def test_a_deprecated_term_points_to_its_replacement(api, pages):
    load(exported("acme.sales.t1", aspects=columns("takings")), exported("acme.sales.t2"))
    add("Net revenue"), add("Turnover", "The old figure", synonyms=["Takings"])
    link("Turnover", "acme.sales.t1.takings"), link("Net revenue", "acme.sales.t2")
    page = f"/glossary/terms/{term('Turnover').pk}"
    pages("steward").post(
        f"{page}/edit?deprecate", {"status": "deprecated", "replacement": "net revenue", "version": 1}
    )

    assert words("Turnover")["synonyms"] == ["Takings"]
    assert "This term is deprecated. Use Net revenue instead." in text_of(pages("viewer").get(page))
    assert "Deprecated The old figure Use Net revenue." in text_of(
        pages("viewer").get(term("Turnover").links.get().entry.get_absolute_url())
    )
    assert set(found(api("viewer"), "turnover")) == {"Turnover", "Net revenue", "t1", "t2"}
    with pytest.raises(InvalidFields, match="lead back"):
        change("Net revenue", status="deprecated", replacement="Turnover")
    with pytest.raises(StateConflict, match="replaces Turnover"):
        services.delete_node(term("Net revenue"), actor=SYSTEM)
    assert change("Turnover", status="approved").replacement_id is None


@pytest.mark.parametrize(
    ("changes", "field", "cause"),
    [
        ({"name": "ORDER"}, "name", "already"),
        ({"name": "x" * 257}, "name", "at most 256"),
        ({"definition": "a\x07b"}, "definition", "U+0007"),
        ({"category": "a > b > c > d"}, "category", "3 deep"),
        ({"related": ["Ordre"]}, "related", "Did you mean Order?"),
        ({"related": ["Refund"]}, "related", "itself"),
        ({"replacement": "Order"}, "replacement", "Only a deprecated"),
        ({"status": "draft"}, "status", "cannot become a draft"),
        ({"contacts": [{"role": "Steward"}]}, "contacts", "needs a name"),
    ],
)
def test_bad_values_are_refused_from_edits_and_proposals_alike(api, changes, field, cause):
    add("Order")
    pk = add("Refund").pk
    edited = api("steward").patch(f"/api/v1/terms/{pk}", changes)
    proposed = api("viewer").post("/api/v1/term-proposals", {"term": pk, **changes})
    assert cause in edited.json()[field][0]
    assert (edited.status_code, proposed.status_code, list(proposed.json())) == (400, 400, [field])
    assert (term("Refund").version, Proposal.objects.count(), Category.objects.count()) == (1, 0, 0)


def test_categories_nest_three_deep_and_a_deleted_one_lifts_what_it_held(api):
    add("Refund", category="Finance > Revenue > Deductions"), add("Parcel", category="Supply > Delivery")
    steward = api("steward")
    address = {each.name: f"/api/v1/glossary-categories/{each.pk}" for each in Category.objects.all()}
    assert "3 deep" in str(steward.patch(address["Supply"], {"category": "Revenue"}).json())
    assert "inside itself" in str(steward.patch(address["Finance"], {"category": "Deductions"}).json())
    assert steward.patch(address["Supply"], {"category": "Finance"}).status_code == 200
    assert steward.delete(address["Revenue"]).status_code == 204
    assert [words(name)["category"] for name in names()] == [
        "Finance > Supply > Delivery",
        "Finance > Deductions",
    ]
    finance = Category.objects.get(name="Finance").pk
    assert steward.get("/api/v1/terms", {"category": finance}).json()["count"] == 2


def test_only_an_empty_glossary_is_deleted(api):
    glossary = add("Refund", category="Finance").glossary
    assert api("steward").delete(f"/api/v1/glossaries/{glossary.pk}").status_code == 409
    services.delete_node(term("Refund"), actor=SYSTEM)
    assert api("steward").delete(f"/api/v1/glossaries/{glossary.pk}").status_code == 204
    assert (Category.objects.live().count(), Term.objects.count()) == (0, 1)


def test_peoples_text_stays_text_on_every_page(pages, person):
    attack = "<script>alert(1)</script>"
    load(exported("acme.sales.t1", aspects=columns("script_alert_1_script")))
    overview = f"{attack} [x](javascript:alert(1)) ![y](https://pixel.example/y.png) **bold**"
    pk = add(attack, attack, synonyms=[f"{attack}s"], overview=overview, contacts=[{"name": attack}]).pk
    made = link(attack, "acme.sales.t1")
    proposal = proposals.propose_change(
        term(attack), {"definition": f"{attack}!"}, actor=person("viewer"), reason=attack
    )
    term_page, entry_page = f"/glossary/terms/{pk}", made.entry.get_absolute_url()
    addresses = f"""/glossary /glossary/proposals {proposal.get_absolute_url()} /glossary/links/suggested
        {term_page} {term_page}?tab=history {term_page}/edit /search?q=alert /search/suggestions?q=alert
        /glossary/terms/options?q=alert {entry_page} {entry_page}?tab=terms {entry_page}?tab=history /inbox"""
    for address in addresses.split():
        markup = pages("steward").get(address).content.decode()
        assert "&lt;" in markup, address
        assert not any(each in markup for each in ("<script>alert", 'href="javascript', 'src="https')), (
            address
        )
    assert "<strong>bold</strong>" in pages("viewer").get(term_page).content.decode()


def test_a_form_that_was_open_while_other_nodes_were_renamed_changes_only_what_was_typed(pages):
    add("Return"), add("Credit")
    pk, steward = add("Refund", category="Finance", related=["Return"]).pk, pages("steward")
    form = filled(steward.get(f"/glossary/terms/{pk}/edit"))
    (
        services.change_node(Category.objects.get(), {"name": "Money"}, actor=SYSTEM),
        change("Return", name="Back"),
    )
    assert steward.post(f"/glossary/terms/{pk}/edit", form | {"related": "Return; Credit"}).status_code == 302
    assert (words("Refund")["category"], words("Refund")["related"]) == ("Money", ["Back", "Credit"])
    assert Category.objects.count() == 1


def test_a_synonym_stays_a_word_though_a_draft_has_its_name(person):
    proposal = proposals.propose_term(add("Order").glossary, {"name": "Sale"}, actor=person("viewer"))
    change("Order", synonyms=["Sale"])
    proposals.withdraw(proposal, actor=person("viewer"))
    assert words("Order")["synonyms"] == ["Sale"]


def test_no_form_takes_a_nul(pages):
    pk = add("Order").pk
    assert pages("steward").post(f"/glossary/terms/{pk}/restore", {"version": "1\x00"}).status_code == 400


def test_names_in_other_scripts_get_ids_of_their_own():
    assert add("Возврат").resource_id != services.new_id("Заказ", "term", ())
