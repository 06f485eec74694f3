"""A question is answered for the tables that it names, and for no other."""

import pytest

from tests.helpers import command, exported, load, ownership, text_of

REVENUE, ORDERS, PEOPLE = (
    "acme-marts.finance.daily_revenue",
    "acme-marts.sales.fct_orders",
    "acme-raw.crm.people",
)
JOIN = f"SELECT * FROM `{ORDERS}` o JOIN crm.people p USING (id)"


@pytest.fixture
def ask(api):
    load(
        exported(REVENUE, **ownership("Finance")),
        exported(
            ORDERS, description="Feeds acme raw finance daily revenue and salaries.", **ownership("Sales")
        ),
        exported(PEOPLE, **ownership("Growth")),
        exported("acme-raw.hr.pay_rates", **ownership("People")),
        exported("acme-raw.hr.salaries"),
        exported("acme-marts.hr.stg_pay_rates", **ownership("Core")),
    )
    command("scope", "restrict", "bigquery:acme-raw.hr")
    viewer = api("viewer")

    def answered(text):
        answered.reply = viewer.get("/api/v1/search", {"q": text}).json()
        return [each["fqn"].removeprefix("bigquery:") for each in answered.reply["answers"]]

    return answered


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("acme-raw.finance.daily_revenue", REVENUE),
        ("acme-mart.finance.daily_revenue", REVENUE),
        ("acme-marts.finance.daily_revenu", REVENUE),
        ("sales.daily_revenue", REVENUE),
        ("stg_orders", ORDERS),
        ("acme-raw.hr.pay_rates", "acme-marts.hr.stg_pay_rates"),
        ("pay_rates", "acme-marts.hr.stg_pay_rates"),
    ],
)
def test_a_table_that_is_missing_or_hidden_gets_no_answer_but_near_names(ask, name, near):
    assert ask(f"who owns {name}") == []
    assert ask.reply["corrected"] is None
    assert ask.reply["notes"][0].startswith(f"The catalog has no table {name}.")
    assert ask.reply["results"][0]["table_id"] == near
    assert not any(each["exact"] for each in ask.reply["results"])


def test_a_word_in_a_description_is_no_answer(ask):
    assert ask("who owns salaries") == []


@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        f"who owns {JOIN};",
        f"#standardSQL\n{JOIN}",
        f"-- note: a=1, don't \"quote (\n{JOIN}\n-- JOIN old.table",
        f"-- note: a=1, don't {JOIN}",
        f"/* FROM x.y */ {JOIN} WHERE a = 'from z.w' AND EXTRACT(day FROM o.at) = 1",
        f"WITH o AS (SELECT * FROM {ORDERS}) SELECT * FROM o, `acme-raw`.crm.people p, p.phones, UNNEST(p.x)",
        f"DECLARE d DATE; CREATE TEMP TABLE t AS {JOIN}; SELECT * FROM t",
        f"{JOIN} WHERE id IN (",
        JOIN.replace("*", ", ".join(f"column_{number}" for number in range(3000))),
        f"who owns {ORDERS}, crm.people?",
    ],
    ids=lambda sql: sql[:30],
)
def test_pasted_sql_is_answered_for_every_table(ask, sql):
    assert (ask(sql), ask.reply["notes"]) == ([ORDERS, PEOPLE], [])


def test_the_tables_that_could_not_be_found_are_named(ask, pages):
    sql = f"{JOIN}\nJOIN hr.pay_rates ON true -- why\nJOIN acme-raw.finance.daily_revenue ON true"
    assert ask(sql) == [ORDERS, PEOPLE]
    missing = "The catalog has no table hr.pay_rates, acme-raw.finance.daily_revenue."
    assert ask.reply["notes"] == [missing]
    page = text_of(pages("viewer").post("/search/paste", {"q": sql}, follow=True))
    assert missing in page and "is owned by Sales" in page and "is owned by Growth" in page


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{JOIN} -- {'x' * 250_000}", "and SQL 250,000"),
        ("SELECT 1 FROM " + ", ".join(f"d.t{number}" for number in range(201)), "at most 200 tables"),
        ("SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1 FROM a.b')", "names no table"),
        ("SELECT * FROM nowhere WHERE a = 1", "has no table nowhere"),
        ("word " * 500, "at most 2,000 characters"),
    ],
    ids=["long", "many", "external", "unknown", "prose"],
)
def test_what_cannot_be_answered_gets_a_message(pages, text, cause):
    load(exported("acme.d.t"))
    assert cause in text_of(pages("viewer").post("/search/paste", {"q": text}, follow=True))
