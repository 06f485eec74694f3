"""Spreadsheets and YAML, in and out."""

import codecs
import csv
import io
import re

import openpyxl
import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from catalog_app.glossary import links, proposals, services
from catalog_app.glossary.files.sheet import glossary_as_sheet
from catalog_app.terms.models import Category, Glossary, GlossaryImport, Proposal, Term
from portal.accounts.viewer import SYSTEM
from portal.as_code.kinds import apply_files
from portal.audit.models import AuditRecord
from portal.errors import PortalError
from tests.catalog_app.glossary.helpers import (
    add,
    change,
    changes_in,
    import_file,
    link,
    names,
    send,
    targets,
    term,
    words,
)
from tests.helpers import columns, command, exported, load, sync, text_of
from tests.quality_app.saved import outcome_of

pytestmark = pytest.mark.django_db
CLEAN = """term,definition,category,synonyms,steward
Réfund,"Money, paid back",Finance > Tax,"Payback; Credit",fin@acme.example
Order,A sale,,,
"""
SEMICOLONS = """Business Term;Definition;Category;Subcategory;Also known as;Steward
Réfund ;Money, paid back;Finance;Tax;Payback, Credit;<fin@acme.example>
Order;A sale
Order;A sale
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "terms.csv"


@pytest.fixture
def full():
    """A glossary that uses every field."""
    load(exported("acme.sales.orders", aspects=columns("refunds")))
    add("Return", category="Sales"), add("Pay, back", status="draft")
    contacts = [
        {"role": "Steward", "name": "Finance, EU", "id": "eu@acme.example"},
        {"role": "", "name": "Tax desk", "id": ""},
    ]
    more = {"synonyms": ["Credit, given", "Pay, back"], "related": ["Return"], "contacts": contacts}
    add("Refund", 'Money "paid"\nback', category="Finance > Tax", overview="- one\n- two", **more)
    add("Rebate", status="deprecated", replacement="Refund")
    link("Refund", "acme.sales.orders.refunds"), link("Refund", "acme.sales.orders")


def everything(glossary):
    return glossary_as_sheet(Glossary.objects.get(resource_id=glossary), "csv", SYSTEM)


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def test_an_export_with_one_more_row_adds_one_term_and_leaves_the_open_reviews(file, person):
    add("Refund", "Approved text")
    proposals.propose_change(term("Refund"), {"definition": "Proposed text"}, actor=person("viewer"))
    proposals.propose_term(
        Glossary.objects.get(), {"name": "Rebate", "synonyms": ["Kickback"]}, actor=person("viewer")
    )
    command("export_glossary", file)
    assert {
        row["term"]: row["status"] for row in csv.DictReader(io.StringIO(file.read_text("utf-8-sig")))
    } == {"Rebate": "in review", "Refund": "approved"}
    before = list(Term.objects.order_by("pk").values()), list(Proposal.objects.values())

    result = import_file(file, file.read_bytes() + b"Voucher,A gift\r\n")
    assert changes_in(result) == {"Rebate": "unchanged", "Refund": "unchanged", "Voucher": "new"}
    assert (list(Term.objects.order_by("pk").values())[:2], list(Proposal.objects.values())) == before


def test_a_file_with_only_terms_and_definitions_keeps_the_other_fields(full, file):
    before = words("Refund")
    result = import_file(file, "term,definition\nrefund,Newer\nReturn,\n")
    assert changes_in(result) == {"Refund": "changed", "Return": "unchanged"}
    assert result["terms"][0]["cells"] == [
        {"field": "definition", "before": before["definition"], "after": "Newer"}
    ]
    assert (words("Refund"), len(targets("Refund"))) == (before | {"definition": "Newer"}, 2)


def test_a_status_in_any_case_is_accepted_and_a_misspelt_one_reported(file):
    result = import_file(file, "term,status\nOne,DRAFT\nTwo,draft\nThree,drfat\n")
    assert [(each["name"], each["status"]) for each in result["terms"]] == [
        ("One", "draft"),
        ("Two", "draft"),
    ]
    assert result["errors"] == [
        "Row 4, column B (status): “drfat” is not a status. "
        "Allowed are draft, in review, approved, deprecated."
    ]
    assert (Term.objects.count(), Glossary.objects.count()) == (0, 0)


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("text", ["=SUM(A1:A9) of refunds", "+1", "@mention", "'=quoted", "#N/A", "007"])
def test_a_definition_like_a_formula_stays_text_and_comes_back_unchanged(tmp_path, kind, text):
    add("Refund", text)
    command("export_glossary", path := tmp_path / f"terms.{kind}")
    if kind == "xlsx":
        cell = openpyxl.load_workbook(path).active["B2"]
        assert (cell.data_type, cell.value.lstrip("'")) == ("s", text.lstrip("'"))
    else:
        cell = list(
            csv.reader(io.StringIO(path.read_text("utf-8-sig")), delimiter="," if kind == "csv" else "\t")
        )[1][1]
        assert cell[0] not in "=+@"
    assert changes_in(import_file(path)) == {"Refund": "unchanged"}
    assert import_file(path, None, "--glossary", "copy")["terms"][0]["definition"] == text


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx"])
def test_an_export_makes_the_same_glossary_again(full, tmp_path, kind):
    command("export_glossary", path := tmp_path / f"terms.{kind}")
    assert set(changes_in(import_file(path)).values()) == {"unchanged"}
    assert set(changes_in(import_file(path, None, "--glossary", "copy")).values()) == {"new"}
    assert everything("copy") == everything("terms")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@example("'=\u00a0é", "csv")
@given(st.text(" a,;\"'=-\n\t\u00a0é|", min_size=1, max_size=12), st.sampled_from(["csv", "tsv", "xlsx"]))
def test_no_text_changes_by_going_out_and_in(file, text, kind):
    refund = Term.objects.first() or add("Refund")
    services.change_node(refund, {"definition": text, "overview": text}, actor=SYSTEM)
    assert changes_in(import_file(file, glossary_as_sheet(refund.glossary, kind, SYSTEM))) == {
        "Refund": "unchanged"
    }


def test_a_text_that_no_cell_holds_is_marked_and_kept(file):
    glossary = add("Refund", overview="x" * 40_000).glossary
    content = glossary_as_sheet(glossary, "xlsx", SYSTEM)
    assert openpyxl.load_workbook(io.BytesIO(content)).active["J2"].value == "(too long for a cell)"
    assert changes_in(import_file(file, content)) == {"Refund": "unchanged"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("term,definition", "Name,Description")
        .replace("steward", "Data Steward")
        .encode("utf-8-sig"),
        codecs.BOM_UTF8 + f"Our glossary\n\n{CLEAN}\n,,,,\n".replace("\n", "\r\n").encode(),
        "\n".join("\t".join(row) for row in csv.reader(io.StringIO(CLEAN))).encode("utf-16"),
        SEMICOLONS.encode(),
        workbook([["Glossary"], [], *csv.reader(io.StringIO(CLEAN))]),
    ],
    ids=["windows", "title", "utf-16", "semicolons", "xlsx"],
)
def test_files_as_people_save_them_read_like_a_clean_one(file, content):
    import_file(file, CLEAN, "--glossary", "clean")
    import_file(file, content, "--glossary", "saved")
    assert everything("saved") == everything("clean")
    assert words("Réfund")["synonyms"] == ["Payback", "Credit"]


def test_every_error_is_listed_with_its_place_and_nothing_is_applied(full, file):
    before, records = everything("terms"), AuditRecord.objects.count()
    rows = [
        "Good,Fine,,,",
        ",No name,,,",
        "Good,Other,,,",
        "A,,a > b > c > d,Retrun,",
        "B,,,,sales.orders.nope",
        "C,a,b,c,d,e",
    ]
    errors = import_file(file, "\n".join(["term,definition,category,related,links", *rows]))["errors"]
    places = [
        "Row 3, column A (term)",
        "Row 4, column A (term)",
        "Row 5, column C (category)",
        "Row 5, column D (related)",
        "Row 6, column E (links)",
        "Row 7, column F",
    ]
    assert [each.partition(":")[0] for each in errors] == places
    assert "Good is in row 2 too" in errors[1] and "Did you mean Return?" in errors[3]
    assert (everything("terms"), AuditRecord.objects.count()) == (before, records)


@pytest.mark.parametrize(
    ("content", "cause"), [("", "empty"), ("a,b\n1,2", "“term”"), ("term\n", "no terms"), ("%PDF-1", "a PDF")]
)
def test_a_file_that_cannot_be_read_gives_json_too(file, content, cause):
    result = import_file(file, content, "--dry-run")
    assert (result["terms"], cause in result["errors"][0]) == ([], True)


def test_a_dry_run_shows_the_terms_and_stores_nothing(file):
    [refund, _] = import_file(file, CLEAN, "--dry-run")["terms"]
    assert [refund[key] for key in ("name", "definition", "category", "synonyms", "change")] == [
        "Réfund",
        "Money, paid back",
        "Finance > Tax",
        ["Payback", "Credit"],
        "new",
    ]
    assert (Glossary.objects.count(), GlossaryImport.objects.count(), AuditRecord.objects.count()) == (
        0,
        0,
        0,
    )


def test_with_several_glossaries_one_must_be_named(file):
    services.add_glossary("One", actor=SYSTEM), services.add_glossary("Two", actor=SYSTEM)
    assert "Name one of the glossaries: one, two" in import_file(file, CLEAN)["errors"][0]
    import_file(file, None, "--glossary", "two")
    assert term("Order").glossary.name == "Two"


def test_a_dash_clears_and_an_id_renames(full, file):
    result = import_file(file, "portal_id,term,steward,overview,links\nrefund,Repayment,-,-,-\n,Refund,,,\n")
    assert changes_in(result) == {"Repayment": "changed", "Refund": "new"}
    now = words("Repayment")
    assert ([each["name"] for each in now["contacts"]], now["overview"], targets("Repayment")) == (
        ["Tax desk"],
        "",
        [],
    )


def test_a_link_between_terms_stands_if_either_names_the_other(file):
    content = "term,related\nA,B\nB,C\nC,-\n"
    import_file(file, content)
    assert set(changes_in(import_file(file, content)).values()) == {"unchanged"}
    assert [words(name)["related"] for name in "ABC"] == [["B"], ["A", "C"], ["B"]]
    import_file(file, "term,related\nB,A\n")
    assert words("C")["related"] == []


def test_rows_in_review_become_proposals_once(file):
    add("Refund", "Approved")
    content = "term,definition,status,reason\nRefund,Proposed,In Review,Because\nRebate,New,in_review,\n"
    assert changes_in(import_file(file, content)) == {"Refund": "proposed", "Rebate": "new"}
    assert set(changes_in(import_file(file, content)).values()) == {"unchanged"}
    assert (words("Refund")["definition"], words("Rebate")["status"]) == ("Approved", "draft")
    assert list(Proposal.objects.open().values_list("reason", flat=True)) == ["", "Because"]


def test_an_undo_puts_everything_back(full, file):
    before = everything("terms")
    content = """term,definition,category,related,links,status,replaced_by
        Refund,Other,New > Deep,Voucher,sales.orders,,
        Voucher,A gift,New,Return,sales.orders.refunds,,
        Return,,,,,deprecated,Voucher
        Rebate,Proposed,,,,in review,
        "Pay, back",,,,,approved,
        Idea,,,,,in review,"""
    result = import_file(file, content)
    assert "unchanged" not in changes_in(result).values()
    command("import_glossary", "--undo", result["id"])
    assert (everything("terms"), Category.objects.live().count(), Proposal.objects.open().count()) == (
        before,
        3,
        0,
    )
    with pytest.raises(PortalError, match="only once"):
        command("import_glossary", "--undo", result["id"])


def test_an_undo_leaves_what_has_changed_since_and_says_so(full, file):
    result = import_file(
        file,
        "term,definition,overview,category\nRefund,Imported,Imported,\nEdited,,,Kept\nLinked,,,\nPlain,,,Gone\n",
    )
    change("Refund", definition="Since"), change("Edited", definition="Since"), link("Linked", "sales.orders")
    said = command("import_glossary", "--undo", result["id"])
    assert (words("Refund")["definition"], words("Refund")["overview"]) == ("Since", "- one\n- two")
    assert set(names()) & {"Edited", "Linked", "Plain"} == {"Edited", "Linked"}
    assert set(Category.objects.live().values_list("name", flat=True)) & {"Kept", "Gone"} == {"Kept"}
    assert "Refund: definition has changed since" in said and "Edited stays" in said


def test_an_import_and_its_undo_reach_dataplex(estate, file):
    estate.add_term(estate.add_glossary("business"), "Order", "Theirs")
    sync()
    result = import_file(file, CLEAN)
    send()
    assert sorted(each["displayName"] for each in estate.glossaries.values()) == [
        "Finance",
        "Order",
        "Réfund",
        "Tax",
        "business",
    ]
    command("import_glossary", "--undo", result["id"])
    send()
    assert [each.get("description") for each in estate.glossaries.values()] == [None, "Theirs"]


def test_an_upload_is_previewed_cell_by_cell_and_applied_only_as_seen(pages):
    add("Refund", "Paid within 90 days")
    steward = pages("steward")
    upload = SimpleUploadedFile(
        "terms.xlsx", workbook([["term", "definition", "notes"], ["Refund", "Paid within 60 days", "x"]])
    )
    address = steward.post("/glossary/imports", {"file": upload, "glossary": "terms"}).url
    preview = steward.get(address)
    assert "Paid within <del>90</del><ins>60</ins> days" in preview.content.decode()
    assert "These columns are not read: notes." in text_of(preview)

    change("Refund", definition="Paid within 30 days")
    renewed = steward.post(address, {"choice": "apply"}, follow=True)
    assert "changed since the preview" in text_of(renewed) and "<del>30</del>" in renewed.content.decode()
    for choice, days in (("apply", 60), ("apply", 60), ("undo", 30)):
        steward.post(address, {"choice": choice})
        assert words("Refund")["definition"] == f"Paid within {days} days"


def test_the_api_uploads_applies_and_exports(api):
    steward = api("steward")
    made = steward.post(
        "/api/v1/glossary-imports", {"file": SimpleUploadedFile("t.csv", CLEAN.encode())}, format="multipart"
    ).json()
    assert (made["counts"]["new"], made["errors"], names()) == (2, [], [])
    assert steward.post(f"/api/v1/glossary-imports/{made['id']}/apply").json()["state"] == "applied"
    download = api("viewer").get(f"/api/v1/glossaries/{Glossary.objects.get().pk}/export?type=xlsx")
    assert openpyxl.load_workbook(io.BytesIO(download.content)).active.max_row == 3
    steward.post(f"/api/v1/glossary-imports/{made['id']}/undo")
    assert (names(), Glossary.objects.live().count()) == ([], 0)


def test_yaml_applied_again_changes_nothing_and_makes_the_same_glossaries_elsewhere(full, tmp_path):
    services.change_node(Category.objects.get(name="Tax"), {"definition": "VAT"}, actor=SYSTEM)
    add(
        "Tariff",
        glossary=services.add_glossary("Other", actor=SYSTEM),
        related=["Refund @terms"],
        category="Tax",
    )
    command("export", tmp_path)
    assert command("apply", tmp_path) == "No changes.\n"

    files = sorted(tmp_path.glob("glossaries/*/*.yaml"))
    for path in files:
        text = path.read_text()
        path.write_text(text.replace("terms\n", "terms-2\n").replace("other\n", "other-2\n"))
    expected = [yaml.safe_load(path.read_text()) for path in files]
    command("apply", tmp_path), command("export", tmp_path)
    assert [yaml.safe_load(path.with_stem(f"{path.stem}-2").read_text()) for path in files] == expected
    assert expected[1]["categories"]["Finance > Tax"] == "VAT"


def test_yaml_mistakes_are_reported_by_line(tmp_path):
    path = tmp_path / "glossary.yaml"
    path.write_text(
        "kind: glossary\nid: terms\nterms:\n- name: A\n  status: drfat\n- name: B\n  related: [C]\n"
    )
    assert [each.split(": ")[:2] for each in apply_files(path, dry_run=False).problems] == [
        ["glossary.yaml, line 5", "status"],
        ["glossary.yaml, line 7", "related"],
    ]
    path.write_text("kind: glossary\nid: terms\nterms:\n- name: A\n  defintion: x\n")
    assert "Did you mean definition?" in apply_files(path, dry_run=False).problems[0]
    assert Glossary.objects.count() == 0


def test_an_undo_reopens_the_proposal_that_the_import_settled_unless_the_term_is_in_use(full, file):
    import_file(file, "term,status\nIdea,in review\nUsed,in review\n")
    result = import_file(file, "term,status\nIdea,approved\nUsed,approved\n")
    link("Used", "sales.orders")
    said = command("import_glossary", "--undo", result["id"])
    assert (words("Idea")["status"], words("Used")["status"]) == ("draft", "approved")
    assert [each.term.name for each in Proposal.objects.open()] == ["Idea"]
    assert "Used stays approved" in said


def test_an_undo_keeps_a_term_that_it_brought_back_and_that_has_changed_since(file):
    ids = [add(name, "Old").resource_id for name in ("Back", "Again")]
    services.delete_node(term("Back"), actor=SYSTEM), services.delete_node(term("Again"), actor=SYSTEM)
    result = import_file(file, f"portal_id,term,definition\n{ids[0]},Back,New\n{ids[1]},Again,New\n")
    change("Back", overview="Since")
    command("import_glossary", "--undo", result["id"])
    assert (names(), words("Back")["definition"], term("Again").definition) == (["Back"], "New", "Old")


def test_a_row_in_review_changes_nothing_that_is_live(full, file):
    errors = import_file(file, "term,status,links,category\nRebate,in review,sales.orders,New\n")["errors"]
    assert "no category New" in " ".join(errors) and "Links cannot be proposed" in " ".join(errors)


@pytest.mark.parametrize("rows", ["A,Finance > Tax\nB,Tax", "B,Tax\nA,Finance > Tax"])
def test_the_order_of_rows_does_not_change_their_categories(file, rows):
    import_file(file, f"term,category\n{rows}")
    assert (words("A")["category"], words("B")["category"]) == ("Finance > Tax", "Tax")


def test_a_draft_that_a_file_has_worked_on_outlives_its_proposal(file, person):
    proposal = proposals.propose_term(add("Order").glossary, {"name": "Basket"}, actor=person("viewer"))
    file.write_text("term,definition\nBasket,Theirs")
    assert "Basket stays a draft" in command("import_glossary", file)
    proposals.withdraw(proposal, actor=person("viewer"))
    assert (names(), words("Basket")["definition"]) == (["Basket", "Order"], "Theirs")


@pytest.mark.parametrize("cell", ["Sales, net", "Tax, Sales, net"])
def test_a_term_with_a_comma_can_be_related_to(db, tmp_path, cell):
    (file := tmp_path / "t.csv").write_text(f'term,related\nShare,"{cell}"\n"Sales, net",\nTax,\n')
    code, said = outcome_of("import_glossary", file, "--dry-run")
    assert (code, bool(re.search("related: .*Sales, net", said))) == (0, True), said


def test_one_name_may_stand_in_two_categories(file):
    def stored():
        return sorted(Term.objects.live().values_list("name", "category__name", "definition"))

    import_file(file, "term,definition,category\nLimit,A day's,Accounts\n")
    text = "term,definition,category,related\nLimit,Owed,Cards,\nLimit,Drawn,accounts,\n"
    text += "Fee,Paid,Cards,Cards > Limit\n"
    assert not import_file(file, text)["errors"]
    assert stored() == [("Fee", "Cards", "Paid"), ("Limit", "Accounts", "Drawn"), ("Limit", "Cards", "Owed")]
    assert words("Fee")["related"] == ["Cards > Limit"]
    assert links.term_called("cards > limit", SYSTEM).definition == "Owed"
    for again in (text, glossary_as_sheet(Glossary.objects.get(), "csv", SYSTEM)):
        assert {each["change"] for each in import_file(file, again)["terms"]} == {"unchanged"}

    for unclear, cause in (
        ("term,definition\nLimit,New\n", "Give its category"),
        ("term,related\nFee,Limit\n", "Several terms"),
    ):
        assert cause in str(import_file(file, unclear)["errors"])
    with pytest.raises(PortalError, match="Cards has a term called Limit already"):
        services.change_node(Term.objects.get(definition="Drawn"), {"category": "Cards"}, actor=SYSTEM)
