import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_app.entries.owner_names import Named, Spellings, owners_in, written

ADA = Spellings.of(["ada@x.example", "lovelace", "Ada Lovelace"])


@pytest.mark.parametrize(
    ("text", "owners"),
    [
        ("Risk, Fraud & Abuse", ["Risk, Fraud & Abuse"]),
        ("Ada@X.example", ["ada@x.example"]),
        ("a@x, b@x;c@x\nd@x", ["a@x", "b@x", "c@x", "d@x"]),
        ("a@x b@x", ["a@x", "b@x"]),
        ("a@x, Billing, #billing", ["Billing", "a@x"]),
        ('"Lovelace, Ada" <a@x>, Bob <b@x> and Cy (c@x)', ['"Lovelace, Ada" <a@x>', "Bob <b@x>", "Cy <c@x>"]),
        ("'a@x', \"b@x\", <c@x>, user:d@x, mailto:e@x", ["a@x", "b@x", "c@x", "d@x", "e@x"]),
        ("o'neil@x.example.", ["o'neil@x.example"]),
        ("a@x, A@x", ["a@x"]),
        *((placeholder, []) for placeholder in ("", "-", " — ", "?", "N/A", "tbd", "None")),
    ],
)
def test_who_a_text_names(text, owners):
    assert list(map(written, owners_in(text))) == owners


@pytest.mark.parametrize(
    ("text", "handed_over", "removed"),
    [
        ("Ada Lovelace <Ada@x.example>", "heir@x", ""),
        ('"Lovelace, A." <ada@x.example>, b@x', "heir@x, b@x", "b@x"),
        ("'ada@x.example'", "heir@x", ""),
        ('"ada@x.example"', "heir@x", ""),
        ("ada@x.example, #channel", "heir@x, #channel", "#channel"),
        ("#channel ada@x.example", "#channel heir@x", "#channel"),
        ("primary: ada@x.example; backup: b@x", "primary: heir@x, backup: b@x", "backup: b@x"),
        ("ada@x.example or b@x", "heir@x or b@x", "b@x"),
        ("Heir <heir@x>, ada@x.example", "Heir <heir@x>", "Heir <heir@x>"),
        ("@lovelace, ada, #ada", "heir@x, #ada", "#ada"),
        ("ada_x_example", "heir@x", ""),
        *((text, text, text) for text in ("nada@x.example", "ada@x.example.org", "Ada Team", "a;b")),
    ],
)
def test_a_person_is_replaced_or_removed(text, handed_over, removed):
    assert (ADA.replaced_in(text, "heir@x"), ADA.replaced_in(text, "")) == (handed_over, removed)


@given(st.lists(st.text("ab ,.'-<>(é", min_size=1, max_size=9).map(str.strip), min_size=1, max_size=3))
def test_people_read_back_as_they_were_written(names):
    people = [Named(name=f"N{name}z", address=f"p{number}@x.example") for number, name in enumerate(names)]
    assert owners_in(", ".join(map(written, people))) == people
