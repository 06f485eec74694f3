from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_app.search.periods import period_of
from catalog_app.search.syntax import (
    KEYS,
    And,
    Not,
    Or,
    Phrase,
    Predicate,
    QueryError,
    Word,
    leaves_of,
    parse,
)
from catalog_app.words import forms_of, one_slip_from, slips_between, split_into, words_in

a, b, c = map(Word, "abc")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("  ", None),
        ("a b OR c", Or((And((a, b)), c))),
        ("a AND (b or c)", And((a, Or((b, c))))),
        ("-a NOT (b c)", And((Not(a), Not(And((b, c)))))),
        ("not a", And((Word("not"), a))),
        ("not type=view", Not(Predicate("type", "=", "view"))),
        ("a or", And((a, Word("or")))),
        ("“net revenue”", Phrase("net revenue")),
        ("data-platform", Word("data-platform")),
        ("acme:eu.invoices", Word("acme:eu.invoices")),
        ("Error: a", And((Word("Error:"), a))),
        ('displayName:"net revenue"', Predicate("displayname", ":", "net revenue")),
        ("column:(a,b)", And((Predicate("column", ":", "a"), Predicate("column", ":", "b")))),
        ("column=(a | b)", Or((Predicate("column", "=", "a"), Predicate("column", "=", "b")))),
        ("label:k", Predicate("label", ":", "k")),
        ("label.k", Predicate("label", "=", "k")),
        ("label:k:v", Predicate("label", ":", "v", "k", member_is_exact=False)),
        ("label=k:v", Predicate("label", ":", "v", "k")),
        ("labels.k=v", Predicate("label", "=", "v", "k")),
        ("createtime=>2025/01/15", Predicate("createtime", ">=", "2025/01/15")),
        ("updatetime<2025-01-15T05:30", Predicate("updatetime", "<", "2025-01-15T05:30")),
        ("has=p.global.t", Predicate("aspect", "=", "p.global.t")),
        ("aspect:t.days=<7", Predicate("aspect", "<=", "7", "t.days")),
        ("aspect:t.link:https://x.example", Predicate("aspect", ":", "https://x.example", "t.link")),
        ('p.t.team="a b"', Predicate("aspect", "=", "a b", "p.t.team")),
        ("aspect:t.tier=(a|b)", Or(tuple(Predicate("aspect", "=", each, "t.tier") for each in "ab"))),
        ("is:Unowned", Predicate("is", ":", "unowned")),
    ],
)
def test_what_a_search_means(text, tree):
    assert parse(text) == tree


@pytest.mark.parametrize(
    ("text", "cause", "position"),
    [
        ("a (b", "( is never closed", 2),
        ("a b)", ") closes nothing", 3),
        ("()", "( needs something after it", 0),
        ('a "b', "quotation mark is never closed", 2),
        ("a OR", "OR needs something after it", 2),
        ("AND a", "AND needs something before it", 0),
        ("a ownr:b", "Did you mean owner:?", 2),
        ("owner: b", "needs a value right after it", 0),
        ("is:lost", "is: takes owned, unowned", 0),
        ("name>a", "takes : or =", 0),
        ("name:a*", "no wildcards", 0),
        ("createtime>2025-13", "takes a time such as", 0),
        ("updatetime>-3h", "takes a time such as", 0),
        ("column:(a,b|c)", "not both", 7),
        ("column:a|b", "go in parentheses", 0),
        ("column:(a OR b)", "commas (all) or bars (any)", 7),
        ("column:(a,b", "never closed", 7),
        ("(" * 13 + "a" + ")" * 13, "at most 12 deep", 12),
    ],
)
def test_a_mistake_is_pointed_at(text, cause, position):
    with pytest.raises(QueryError) as raised:
        parse(text)
    assert (cause in str(raised.value), raised.value.position) == (True, position), raised.value


PIECES = [*KEYS, *'()"`-:=<>,|.* ', "AND", "OR", "not", " ", " ", "a", "2025", "label.", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=30))
def test_any_text_parses_or_is_refused_at_a_place_in_it(text):
    try:
        tree = parse(text)
    except QueryError as error:
        assert 0 <= error.position < len(text)
    else:
        assert bool(tree and leaves_of(tree)) == bool(text.strip())


values = st.text("xyz_é", min_size=1, max_size=4)
leaves = (
    values.map(Word)
    | values.map(lambda text: Phrase(f"{text} OR (x"))
    | st.builds(
        Predicate,
        st.sampled_from(["name", "column", "owner"]),
        st.sampled_from(":="),
        values,
        st.just(""),
        st.just(True),
    )
)
trees = st.recursive(
    leaves,
    lambda inner: (
        inner.map(Not)
        | st.builds(
            lambda kind, parts: kind(tuple(parts)),
            st.sampled_from([And, Or]),
            st.lists(inner, min_size=2, max_size=3),
        )
    ),
    max_leaves=6,
)


def written(node, joiner, negation):
    if isinstance(node, And | Or):
        parts = (written(part, joiner, negation) for part in node.parts)
        return f"({(joiner if isinstance(node, And) else ' OR ').join(parts)})"
    if isinstance(node, Not):
        return f"{negation}({written(node.part, joiner, negation)})"
    if isinstance(node, Predicate):
        return f"{node.key}{node.operator}{node.value}"
    return node.text if isinstance(node, Word) else f'"{node.text}"'


@given(trees, st.sampled_from([" ", " AND ", " and "]), st.sampled_from(["-", "NOT ", "not "]))
def test_a_tree_written_in_either_dialect_reads_back(tree, joiner, negation):
    assert parse(written(tree, joiner, negation)) == tree


def test_a_time_stands_for_its_whole_period():
    assert period_of("2024-12") == (datetime(2024, 12, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC))
    start, end = period_of("-30d")
    assert ((datetime.now(UTC) - start).days, (end - start).days) == (30, 1)
    assert period_of("9999") is None


def test_words():
    assert words_in("fct_Größe2024 customerID HTTPServer") == [
        "fct",
        "grosse2024",
        "customer",
        "id",
        "http",
        "server",
    ]
    assert {"category", "address", "person"} <= {
        *forms_of("categories"),
        *forms_of("addresses"),
        *forms_of("people"),
    }
    assert split_into("orderlineid", {"or", "der", "order", "line", "id"}) == ["order", "line", "id"]


@given(st.text("abc", min_size=2, max_size=5))
def test_every_slip_is_one_away(word):
    assert {slips_between(word, other) for other in one_slip_from(word)} == {1}
