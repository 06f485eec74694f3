"""One set of conflict cases, run over every kind of write that changes something in Dataplex."""

import re

import pytest
from django.db import transaction

from catalog_app.descriptions.services import describe, shown_description
from catalog_app.descriptions.writeback import OUTBOX_KIND
from catalog_app.glossary import services as glossary
from catalog_app.terms.models import Term
from portal.accounts.viewer import SYSTEM
from portal.outbox.delivery import deliver_one
from portal.outbox.models import OutboxItem
from portal.work.leases import from_now
from tests.google_stand_in.estate import SYSTEM as SYSTEM_PROJECT
from tests.google_stand_in.estate import column, type_resource
from tests.helpers import (
    OWNERSHIP,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    follow_changes,
    form_in,
    sync,
    text_of,
)
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import apply, saved, scan_file

TABLE = "acme.sales.orders"


class Aspect:
    """Each kind has two text fields, called first and second here. Both start as "old"."""

    update, fields = "UpdateEntry", ("on_call", "retention")

    def __init__(self, estate, admin):
        self.estate = estate
        data = {"team": "sales", "on_call": "old", "retention": "old"}
        self.name = estate.add_table(TABLE, aspects={OWNERSHIP: data})
        sync()

    def edit(self, **values):
        edit_owner(TABLE, **{self.fields[each == "second"]: value for each, value in values.items()})

    def change_in_dataplex(self, place, value):
        data = self.estate.aspect_data(self.name, OWNERSHIP) | {self.fields[place]: value}
        self.estate.set_aspect(self.name, OWNERSHIP, data)

    def in_dataplex(self):
        return [self.estate.aspect_data(self.name, OWNERSHIP)[each] for each in self.fields]

    def in_portal(self):
        return [aspect_data(TABLE)[OWNERSHIP][each] for each in self.fields]


class AspectType:
    update, collection, more = (
        "UpdateAspectType",
        "aspect-types",
        {"template": {"recordFields": [{"name": "days", "type": "int"}]}},
    )

    def __init__(self, estate, admin):
        estate.add_table(TABLE)
        sync()
        key, self.admin = "acme.global.terms", admin
        admin.post(
            f"/api/v1/{self.collection}",
            {"key": key, "display_name": "old", "description": "old"} | self.more,
        )
        deliver()
        self.path, self.estate = f"/api/v1/{self.collection}/{key}", estate
        [self.name] = [each for each in estate.resources if each.endswith(type_resource(key)[-6:])]

    def edit(self, **values):
        names = {"first": "display_name", "second": "description"}
        assert self.admin.patch(self.path, {names[each]: values[each] for each in values}).status_code == 200

    def change_in_dataplex(self, place, value):
        self.estate.resources[self.name][("displayName", "description")[place]] = value

    def in_dataplex(self):
        return [self.estate.resources[self.name][each] for each in ("displayName", "description")]

    def in_portal(self):
        return [self.admin.get(self.path).json()[each] for each in ("display_name", "description")]


class EntryType(AspectType):
    update, collection, more = "UpdateEntryType", "entry-types", {}


class GlossaryTerm:
    update = "UpdateGlossaryTerm"

    def __init__(self, estate, admin):
        estate.add_table(TABLE)
        self.estate, self.name = estate, estate.add_term(estate.add_glossary("business"), "old", "old")
        sync()

    def edit(self, **values):
        names = {"first": "name", "second": "definition"}
        glossary.change_node(Term.objects.get(), {names[each]: values[each] for each in values}, actor=SYSTEM)

    def change_in_dataplex(self, place, value):
        self.estate.change_node(self.name, **{("displayName", "description")[place]: value})

    def in_dataplex(self):
        return [self.estate.glossaries[self.name][each] for each in ("displayName", "description")]

    def in_portal(self):
        return list(Term.objects.values_list("name", "definition").get())


class Scan:
    update, name, fields = (
        "UpdateDataScan",
        "projects/acme/locations/eu/dataScans/orders-dq",
        ("displayName", "description"),
    )

    def __init__(self, estate, admin):
        estate.add_table(TABLE, columns=["id"])
        sync()
        self.estate, self.values = estate, {"first": "old", "second": "old"}
        self._apply()

    def _apply(self):
        apply(
            scan_file(
                not_null("id"), table=TABLE, **dict(zip(self.fields, self.values.values(), strict=True))
            )
        )

    def edit(self, **values):
        """`apply` sends at once unless write-back is off."""
        self.values |= values
        command("source", "set", "acme", "--no-write-back")
        self._apply()
        command("source", "set", "acme", "--write-back")

    def change_in_dataplex(self, place, value):
        self.estate.lakes[self.name][self.fields[place]] = value

    def in_dataplex(self):
        return [self.estate.lakes[self.name][each] for each in self.fields]

    def in_portal(self):
        return [saved().definition[each] for each in self.fields]


class BigQueryDescriptions:
    update, columns = "PatchTable", ("", "id")

    def __init__(self, estate, admin):
        schema = {"fields": [{"name": "id", "type": "STRING", "description": "old"}]}
        estate.in_bigquery[TABLE] = {"table": {"etag": "1", "description": "old", "schema": schema}}
        columns = [column("id") | {"description": "old"}]
        self.estate, self.name = estate, estate.add_table(TABLE, columns=columns, description="old")
        sync()
        command("source", "set", "acme", "--describes-bigquery")

    def edit(self, **values):
        with transaction.atomic():
            for each, value in values.items():
                describe(entry(TABLE), self.columns[each == "second"], value, actor=SYSTEM)
        follow_changes()
        # The aspect and its type go to Dataplex first.
        for _ in range(2):
            OutboxItem.objects.filter(kind=OUTBOX_KIND, state="sending").update(due_at=from_now(60))
            while deliver_one():
                pass

    def _places(self):
        table = self.estate.in_bigquery[TABLE]["table"]
        return [table, table["schema"]["fields"][0]]

    def change_in_dataplex(self, place, value):
        self._places()[place]["description"] = value

    def in_dataplex(self):
        return [each["description"] for each in self._places()]

    def in_portal(self):
        """Dataplex follows BigQuery, and the portal follows Dataplex."""
        first, second = self.in_dataplex()
        self.estate.find(self.name)["entrySource"]["description"] = first
        schema = {"fields": [column("id") | {"description": second}]}
        self.estate.set_aspect(self.name, f"{SYSTEM_PROJECT}.global.schema", schema)
        sync()
        return [shown_description(entry(TABLE), each) for each in self.columns]


@pytest.fixture(params=[Aspect, AspectType, EntryType, GlossaryTerm, Scan, BigQueryDescriptions])
def thing(request, estate, api):
    return request.param(estate, api("admin"))


def waiting():
    return list(OutboxItem.objects.filter(closed_at=None).values_list("state", flat=True))


def ends_as(thing):
    deliver(3)
    assert (waiting(), thing.in_portal()) == ([], thing.in_dataplex())
    return thing.in_dataplex()


def test_changes_to_different_fields_both_stay(thing):
    thing.edit(first="ours")
    thing.change_in_dataplex(1, "theirs")
    assert ends_as(thing) == ["ours", "theirs"]


def test_the_same_change_on_both_sides_needs_no_write(thing, google):
    thing.edit(first="same")
    thing.change_in_dataplex(0, "same")
    assert (ends_as(thing), google.calls[thing.update]) == (["same", "old"], 0)


@pytest.mark.parametrize("choice", ["ours", "theirs"])
def test_a_person_settles_the_disputed_field_and_the_other_still_arrives(thing, pages, choice):
    thing.edit(first="ours", second="only ours")
    thing.change_in_dataplex(0, "theirs")
    deliver(2)
    assert (waiting(), thing.in_dataplex()) == (["conflict"], ["theirs", "old"])

    admin = pages("admin")
    page = admin.get("/inbox")
    assert re.search("In (Dataplex|BigQuery) theirs", text_of(page))
    action = page.content.decode().partition('/settle"')[0].rpartition('"')[2]
    admin.post(f"{action}/settle", form_in(page, "/settle") | {"choice": choice})
    assert ends_as(thing) == [choice, "only ours"]


def test_keeping_ours_does_not_overwrite_a_value_that_nobody_saw(thing, pages):
    thing.edit(first="ours")
    thing.change_in_dataplex(0, "theirs")
    deliver()
    admin = pages("admin")
    page = admin.get("/inbox")
    thing.change_in_dataplex(0, "newer")
    action = page.content.decode().partition('/settle"')[0].rpartition('"')[2]
    admin.post(f"{action}/settle", form_in(page, "/settle") | {"choice": "ours"})
    deliver(2)
    assert (waiting(), thing.in_dataplex()) == (["conflict"], ["newer", "old"])
    assert re.search("In (Dataplex|BigQuery) newer", text_of(admin.get("/inbox")))


def test_a_write_whose_reply_is_lost_is_not_sent_again(thing, google):
    thing.edit(first="ours")
    google.inject(thing.update, drop="after", times=1)
    deliver()
    sent = google.calls[thing.update]
    assert (ends_as(thing), google.calls[thing.update]) == (["ours", "old"], sent)


def test_a_write_whose_reply_is_lost_is_in_no_conflict_with_the_next(thing, google):
    thing.edit(first="ours")
    google.inject(thing.update, drop="after", times=1)
    deliver()
    thing.edit(first="ours again")
    assert ends_as(thing) == ["ours again", "old"]
