import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_app.glossary.diffs import word_diff
from catalog_app.glossary.services import RESOURCE_ID
from catalog_app.terms.text import contacts_in, items_in, listed, new_id
from portal.stale_guard import merge


def marked(before, after):
    marks = {"same": "{}", "removed": "[-{}]", "added": "[+{}]"}
    return "".join(marks[each.how].format(each.text) for each in word_diff(before, after))


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("in the last 90 days.", "in the last 60 days.", "in the last [-90][+60] days."),
        ("a paid order", "a paid web order", "a paid [+web ]order"),
        (
            "sales less tax, in euros",
            "takings before refunds, in euros",
            "[-sales less tax][+takings before refunds], in euros",
        ),
        ("", "New", "[+New]"),
        ("Größe zählt", "Größe fehlt", "Größe [-zählt][+fehlt]"),
    ],
)
def test_a_diff_goes_by_words(before, after, shown):
    assert marked(before, after) == shown


def test_a_long_text_with_changes_far_apart_is_still_compared_by_words():
    lines = [f"line {number} of a long overview\n" for number in range(1000)]
    shown = marked(
        "".join(lines), "".join(lines).replace("line 3 of", "line 3 in").replace("line 990 ", "row 990 ")
    )
    assert (shown.count("[-"), "[-of][+in]" in shown, "[-line][+row]" in shown) == (2, True, True)


@given(st.text("ab .\n", max_size=30), st.text("ab .\n", max_size=30))
def test_a_diff_holds_both_texts(before, after):
    pieces = word_diff(before, after)
    assert "".join(each.text for each in pieces if each.how != "added") == before
    assert "".join(each.text for each in pieces if each.how != "removed") == after


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "result", "clashes"),
    [
        ("a", "b", "a", {"x": "b"}, []),
        ("a", "a", "b", {}, []),
        ("a", "b", "b", {}, []),
        ("a", "b", "c", {"x": "b"}, ["x"]),
        ([1, 2], [1, 3], [1, 2, 4], {"x": [1, 4, 3]}, []),
        ([1, 2], [2, 1], [1], {}, []),
    ],
)
def test_merging(base, ours, theirs, result, clashes):
    assert merge({"x": base}, {"x": ours}, {"x": theirs}) == (result, clashes)


@given(st.text(max_size=100))
def test_any_name_gives_an_id_that_dataplex_accepts(name):
    first = new_id(name, "term", ())
    second = new_id(name, "term", {first})
    assert first != second
    assert RESOURCE_ID.fullmatch(first) and RESOURCE_ID.fullmatch(second)


@pytest.mark.parametrize("text", ["CLV, LTV", "CLV;LTV;", "CLV | LTV", " CLV\nLTV "])
def test_lists_as_people_write_them(text):
    assert items_in(text) == ["CLV", "LTV"]


@pytest.mark.parametrize("items", [["Revenue, net"], ["Revenue, net", "Sales"], []])
def test_a_list_reads_back_as_it_was_written(items):
    assert items_in(listed(items)) == items


@pytest.mark.parametrize(
    ("text", "contacts"),
    [
        ("a@x.example, b@x.example", [("Steward", "", "a@x.example"), ("Steward", "", "b@x.example")]),
        ("Owner: Finance, EU <eu@x.example>", [("Owner", "Finance, EU", "eu@x.example")]),
        (
            "Finance (eu@x.example); Growth",
            [("Steward", "Finance", "eu@x.example"), ("Steward", "Growth", "")],
        ),
    ],
)
def test_contacts_as_people_write_them(text, contacts):
    assert [tuple(each.values()) for each in contacts_in(text, "Steward")] == contacts
