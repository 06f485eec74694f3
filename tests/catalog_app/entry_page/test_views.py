from datetime import timedelta

import pytest
from django.utils import timezone

from catalog_app.aspects.html import rich_text
from portal.sources.models import Source
from tests.google_stand_in.estate import READ
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    CONTACTS,
    OVERVIEW,
    OWNERSHIP,
    SCHEMA,
    edit_owner,
    entry,
    exported,
    load,
    page_of,
    sync,
    text_of,
)

MARKUP = '"><img src=x onerror=alert(1)>'


def test_text_from_a_source_stays_text_on_every_page(db, pages):
    aspects = {
        SCHEMA: {"fields": [{"name": MARKUP, "dataType": MARKUP, "mode": MARKUP, "description": MARKUP}]},
        OWNERSHIP: dict.fromkeys(["team", "on_call", "retention", MARKUP], MARKUP),
        f"{OWNERSHIP}@Schema.{MARKUP}": {"team": MARKUP},
        CONTACTS: {"identities": [{"role": MARKUP, "name": MARKUP, "id": "javascript:alert(1)"}]},
    }
    details = {"displayName": MARKUP, "description": MARKUP, "labels": {MARKUP: MARKUP}}
    load(exported("acme.sales", **details), exported("acme.sales.orders", aspects=aspects, **details))
    edit_owner("acme.sales.orders", team=f"2{MARKUP}")
    table, admin = entry("acme.sales.orders").get_absolute_url(), pages("admin")
    paths = [
        f"{table}{rest}" for rest in ("", "?tab=aspects", "?tab=history", "/owner/edit", f"?column={MARKUP}")
    ]

    for path in [
        "/",
        "/search",
        f"/search?q={MARKUP}",
        "/edits",
        "/setup/ownership",
        entry("acme.sales").get_absolute_url(),
        *paths,
    ]:
        markup = admin.get(path).content.decode()
        assert "&lt;img src=x" in markup, path
        assert "<img src=x" not in markup, path
        assert 'href="javascript' not in markup, path


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<p onclick=x()>a <b>b</b><script>x()</script></p>", "<p>a <b>b</b></p>"),
        ('<a href="javascript:x()">a</a>', '<a rel="noopener noreferrer nofollow">a</a>'),
        ('<h1 style="x">a</h1><img src="https://example.com/x"><form></form>', "<h3>a</h3>"),
        ("a < b and ARRAY<STRING>", "a &lt; b and ARRAY&lt;STRING&gt;"),
    ],
)
def test_rich_text_is_sanitised(written, shown):
    assert rich_text(written).partition(">")[2] == f"{shown}</div>"


def test_only_fields_that_their_type_calls_rich_are_rendered(estate, pages):
    estate.add_aspect_type("acme.global.notes", record(field("plain"), field("md", string_type="markdown")))
    notes = {"plain": "<b>plain</b>", "md": "**strong** <script>x()</script> [a](javascript:x())"}
    estate.add_table(
        "acme.sales.orders", aspects={"acme.global.notes": notes, OVERVIEW: {"content": "<i>rich</i>"}}
    )
    sync()

    markup = (
        pages("viewer").get(entry("acme.sales.orders").get_absolute_url() + "?tab=aspects").content.decode()
    )

    for shown in ("&lt;b&gt;plain", "<strong>strong</strong>", "&lt;script&gt;x()", "<i>rich</i>"):
        assert shown in markup
    assert 'href="javascript' not in markup


def test_an_aspect_that_holds_data_needs_the_right_even_for_an_admin(estate, pages, api):
    key = "acme.global.samples"
    estate.add_aspect_type(key, record(field("value")), dataClassification="METADATA_AND_DATA")
    name = estate.add_table(
        "acme.sales.orders", aspects={key: {"value": "cell-1"}, f"{key}@Schema.id": {"value": "cell-2"}}
    )
    sync()
    estate.set_aspect(name, key, None)
    sync()
    page = entry("acme.sales.orders").get_absolute_url()

    for role, allowed in (("admin", False), ("viewer", True)):
        for path in (page, f"{page}?tab=aspects", f"{page}?tab=history"):
            assert (b"cell-" in pages(role, can_see_sensitive=allowed).get(path).content) is allowed, path
        for path in (page, f"{page}/history", f"{page}/lost-aspects"):
            assert (
                b"cell-" in api(role, can_see_sensitive=allowed).get(f"/api/v1{path}").content
            ) is allowed, path


@pytest.mark.parametrize("trouble", ["stale", "failing"])
def test_a_troubled_mirror_is_said_on_the_pages_that_it_affects(estate, pages, trouble):
    for project in ("acme", "other"):
        estate.add_table(f"{project}.sales.orders")
        sync(project)
    edit_owner("acme.sales.orders", team="billing")
    admin, said = pages("admin"), f"The mirror of acme is {trouble}."
    assert "The mirror of" not in text_of(admin.get("/"))

    if trouble == "stale":
        Source.objects.filter(name="acme").update(last_success_at=timezone.now() - timedelta(hours=2))
    else:
        estate.projects["acme"].permissions.remove(READ)
        sync()

    for path in ("/", "/search?q=orders", "/search?q=nothing", "/edits", "/setup/ownership"):
        assert said in text_of(admin.get(path)), path
    assert said in page_of(admin, "acme.sales.orders")
    assert said not in page_of(admin, "other.sales.orders")


def test_a_wide_table_is_paged_and_filtered(db, pages):
    load(exported("acme.sales.wide", aspects={SCHEMA: {"fields": [{"name": f"c{n}"} for n in range(5000)]}}))
    viewer, path = pages("viewer"), entry("acme.sales.wide").get_absolute_url()
    assert "1 to 200 of 5,000" in text_of(viewer.get(path))
    assert [row["column"].name for row in viewer.get(f"{path}?column=C4999").context["rows"]] == ["c4999"]


def test_the_entry_page_links_to_googles_console(db, pages):
    load(exported("acme.sales.orders"))
    table = entry("acme.sales.orders")
    markup = pages("viewer").get(table.get_absolute_url()).content.decode()
    assert (
        "console.cloud.google.com/bigquery?project=acme&amp;ws=!1m5!1m4!4m3!1sacme!2ssales!3sorders" in markup
    )
    assert f"console.cloud.google.com/dataplex/dp-entries/{table.name}?project=acme" in markup


def test_an_empty_catalog_offers_only_steps_that_the_reader_may_take(pages):
    assert "Add projects" in text_of(pages("admin").get("/"))
    viewer_sees = text_of(pages("viewer").get("/"))
    assert "The catalog is empty" in viewer_sees
    assert "Add projects" not in viewer_sees
