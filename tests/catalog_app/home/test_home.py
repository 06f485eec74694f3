from tests.helpers import command, entry, exported, load, text_of

ORDERS = "acme.sales.orders"


def test_a_new_admin_sees_the_steps_that_are_left(pages):
    load(exported(ORDERS))
    admin = pages("admin")
    assert "Add your colleagues" in text_of(admin.get("/"))
    assert "Steps" not in text_of(pages("viewer").get("/"))
    page = text_of(admin.get("/"))
    assert ("Add your colleagues" in page, "Add a channel for alerts" in page) == (False, True)


def test_an_address_by_name_opens_a_table_unless_it_is_hidden(pages):
    load(exported(ORDERS, description="Every order", labels={"certified": "yes"}))
    viewer = pages("viewer")
    assert entry(ORDERS).lasting_url == f"/catalog/{ORDERS}"
    assert "Every order" in text_of(viewer.get(f"/catalog/{ORDERS}"))
    assert text_of(viewer.get("/")).count(ORDERS) == 2
    command("scope", "restrict", "bigquery:acme.sales", "--group", "insiders")
    assert viewer.get(f"/catalog/{ORDERS}").url == f"/search?q={ORDERS}"
    assert ORDERS not in text_of(viewer.get("/"))
