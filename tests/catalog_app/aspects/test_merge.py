import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_app.aspects.fields import Field, fields_of, fitted
from catalog_app.aspects.merge import applied, combined, compare_changes
from tests.google_stand_in.templates import field, record

changes = st.dictionaries(st.sampled_from(["a", "b", "r.x", "r.y"]), st.sampled_from([None, "1", "2"]))
whole_record = st.fixed_dictionaries({"r": st.sampled_from([None, {"x": "3"}, {"x": "3", "y": "4"}])})
data = changes.map(lambda each: applied({}, each))


def conflicting_fields(base, changes, theirs):
    return compare_changes(base, changes, theirs).disputed


@given(data, changes | whole_record, changes | whole_record)
def test_combined_changes_do_what_both_do_in_any_key_order(base, earlier, later):
    both = combined(earlier, later)
    assert (
        applied(base, both)
        == applied(base, dict(reversed(both.items())))
        == applied(applied(base, earlier), later)
    )


@given(data, changes)
def test_no_conflict_with_an_untouched_or_an_equal_remote(base, ours):
    assert conflicting_fields(base, ours, base) == conflicting_fields(base, ours, applied(base, ours)) == []


def test_members_of_a_record_merge_one_by_one():
    base = {"r": {"x": "1", "y": "1"}}
    assert conflicting_fields(base, {"r.x": "2"}, {"r": {"x": "1", "y": "3"}}) == []
    assert conflicting_fields(base, {"r.x": "2"}, {"r": {"x": "3", "y": "1"}}) == ["r.x"]


def test_a_member_is_required_only_if_its_record_is():
    members = [field("x", required=True)]
    template = record(
        field("a", "record", fields=members, required=True), field("b", "record", fields=members)
    )
    assert {name: each.required for name, each in fields_of(template).items()} == {"a.x": True, "b.x": False}


@pytest.mark.parametrize(
    ("kind", "typed", "stored"),
    [
        ("string", "  billing ", "billing"),
        ("string", "", None),
        ("int", "30", 30),
        ("double", 2.5, 2.5),
        ("bool", "Yes", True),
        ("enum", "gold", "GOLD"),
        ("datetime", "2026-03-01T10:00+01:00", "2026-03-01T09:00:00Z"),
    ],
)
def test_values_that_fit(kind, typed, stored):
    assert fitted(Field("f", "F", kind, choices=("GOLD",)), typed) == stored


@pytest.mark.parametrize(
    ("kind", "typed", "cause"),
    [
        ("int", "1.5", "not a whole number"),
        ("double", "nan", "not a number"),
        ("bool", "maybe", "not true or false"),
        ("enum", "tin", "not one of GOLD"),
        ("datetime", "01/02/2026", "not a date"),
        ("string", ["a"], "one value"),
        ("string", "x" * 1001, "at most 1,000"),
        ("map", "x", "cannot be edited"),
    ],
    ids=range(8),
)
def test_values_that_do_not(kind, typed, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(Field("f", "F", kind, choices=("GOLD",)), typed)
