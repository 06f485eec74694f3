"""Bodies recorded from the live service, sent as they are through the real client into PostgreSQL."""

from catalog_app.aspects.fields import fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry
from tests.helpers import entry, load, recorded, sync

PROJECT, NUMBER = "example-project", "123456789012"


def serve(google, body):
    google.estate.add_project(PROJECT, NUMBER)
    google.estate.add_resource(google.estate.with_id(body["name"]).partition("/entries/")[0])
    return [google.inject("ListEntries", reply={"entries": [body]}), google.inject("GetEntry", reply=body)]


def test_an_aspect_type(google, estate):
    body = recorded("aspect-type.json")
    estate.add_project(PROJECT, NUMBER)
    google.estate.regions.append("us-central1")
    google.inject("ListAspectTypes", name_has="us-central1", reply={"aspectTypes": [body]})

    assert sync(PROJECT).state == "succeeded"

    stored = AspectType.objects.get(key=f"{PROJECT}.us-central1.aspecttype-maximal-x1")
    assert (stored.title, stored.template) == (body["displayName"], body["metadataTemplate"])
    assert [(each.type, each.required) for each in fields_of(stored.template).values()] == [
        ("string", True),
        ("int", False),
    ]


def test_a_custom_entry_and_then_its_404(google, estate):
    body, gone = recorded("entry-custom-get.json"), recorded("error-entry-404.json")
    serve(google, body)
    estate.add_entry_type(f"{PROJECT}.us-central1.entrytype-max-x1")

    assert sync(PROJECT).summary == "1 created"

    stored, source = Entry.objects.get(), body["entrySource"]
    assert (stored.name, stored.fqn) == (body["name"], body["fullyQualifiedName"])
    assert (stored.display_name, stored.labels, stored.ancestors, stored.platform) == tuple(
        source[name] for name in ("displayName", "labels", "ancestors", "platform")
    )
    assert stored.entry_type.key == f"{PROJECT}.us-central1.entrytype-max-x1"
    assert stored.remote_updated_at.microsecond == 123456
    google.faults.clear()
    answer = google.inject("GetEntry", status=404, reply=gone)
    assert (sync(PROJECT).summary, answer.hits) == ("1 deleted", 1)


def test_a_bigquery_table_whose_name_has_the_number_and_whose_parent_has_the_id(google, estate):
    body = recorded("search-result-bigquery-table.json")["dataplexEntry"]
    serve(google, body)

    assert [sync(PROJECT).summary, sync(PROJECT).summary] == ["1 created", "1 unchanged"]

    table = entry(f"{PROJECT}.dataplex_test.employee")
    assert table.name == body["name"].replace(NUMBER, PROJECT)
    assert (table.kind, table.location, table.table_id) == (
        "table",
        "us",
        f"{PROJECT}.dataplex_test.employee",
    )
    assert (table.labels, table.description) == (
        body["entrySource"]["labels"],
        body["entrySource"]["description"],
    )
    assert table.entry_type.key == "dataplex-types.global.bigquery-table"


def test_a_saved_search_result_imports(db):
    load(recorded("search-result-bigquery-table.json"))
    assert Entry.objects.get().table_id == f"{PROJECT}.dataplex_test.employee"
