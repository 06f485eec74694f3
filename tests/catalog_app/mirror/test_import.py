import gzip
import json

import pytest

from catalog_app.aspects.fields import fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry
from catalog_app.mirror import export_file
from portal.errors import PortalError
from portal.work.runs import SyncRun
from tests.helpers import OWNERSHIP, aspect_data, command, entry, exported, load, row_versions, team_of

pytestmark = pytest.mark.django_db

LINES = [
    exported("acme.sales.orders", description="Café orders, in €."),
    exported("acme.sales", aspects={OWNERSHIP: {"team": "Équipe"}}),
]
CLEAN = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in LINES)
SAVED_AS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined files": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(keepends=True)),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no final newline": CLEAN.strip().encode(),
    "blank lines and spaces": ("\n" + CLEAN.replace("\n", "  \n\n\t")).encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "array": json.dumps(LINES).encode(),
    "array with an entry on each line": ("[\n" + CLEAN.strip().replace("\n", ",\n") + "\n]\n").encode(),
    "indented array": json.dumps(LINES, indent=2).encode(),
    "indented by jq": "\n".join(json.dumps(line, indent=2) for line in LINES).encode(),
    "bare entries": "\n".join(json.dumps(line["entry"]) for line in LINES).encode(),
    "snake case": CLEAN.replace("entrySource", "entry_source")
    .replace("QualifiedName", "_qualified_name")
    .encode(),
}


def problems():
    return [f"{each.message} {each.detail}" for each in SyncRun.objects.first().problems.all()]


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "export.jsonl").write_bytes(content)

    assert "2 created" in command("import_entries", tmp_path / "export.jsonl")

    assert (entry("acme.sales.orders").description, team_of("acme.sales.orders")) == (
        "Café orders, in €.",
        "Équipe",
    )


def changed(**fields):
    return json.dumps({"entry": exported("acme.sales.bad")["entry"] | fields})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"entry": {"name": ', "not JSON"),
        ("42", "must be a JSON object"),
        ('{"entry": {}}', "has no name"),
        ('{"entryLink": {}}', "entry link"),
        (changed(name="orders"), "name 'orders' is not like projects/"),
        (changed(name="projects/p/locations/l/entryGroups/g/entries/" + "x" * 4001), "over 4,000"),
        (changed(updateTime="yesterday"), "updateTime 'yesterday' is not a time"),
        (changed(entrySource={"description": 7}), "description must be text"),
        (changed(entrySource={"labels": ["a"]}), "labels must be an object"),
        (changed(aspects={"ownership": {}}), "'ownership' does not name a type"),
        (changed(aspects={OWNERSHIP: {"data": "x"}}), "whose data is an object"),
        (
            changed(aspects={OWNERSHIP: {"data": json.loads('{"a":' * 70 + "1" + "}" * 70)}}),
            "nested more than 64",
        ),
        ("[" * 5000 + "]" * 5000, "not JSON"),
        ('"' + "x" * 20_000 + '"', "over 15,000 characters"),
    ],
    ids=range(14),
)
def test_a_bad_line_is_reported_by_number_and_the_rest_load(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(export_file, "LONGEST_LINE", 15_000)
    first, second = CLEAN.splitlines()
    (tmp_path / "e.jsonl").write_text(f"{first}\n\n{line}\n{second}\n")

    with pytest.raises(PortalError, match="Not all of the export was loaded"):
        command("import_entries", tmp_path / "e.jsonl")

    [problem] = problems()
    assert problem.startswith("e.jsonl, line 3 was skipped.")
    assert cause in problem
    assert Entry.objects.count() == 2


@pytest.mark.parametrize("first_line", ["{", "[1, 2", "Export of 1 March"])
def test_a_bad_first_line_costs_only_itself(tmp_path, first_line):
    (tmp_path / "e.jsonl").write_text(f"{first_line}\n{CLEAN}")
    with pytest.raises(PortalError):
        command("import_entries", tmp_path / "e.jsonl")
    assert (Entry.objects.count(), problems()[0][:15]) == (2, "e.jsonl, line 1")


def test_a_folder_is_read_to_any_depth_and_one_bad_file_stops_nothing(tmp_path):
    job = tmp_path / "year=2026/job=1/entry_group=@bigquery"
    job.mkdir(parents=True)
    (job / "0.jsonl.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    (job / "1.jsonl").write_text(CLEAN)
    (job / "._1.jsonl").write_bytes(b"\0\5\26\7")
    (job / "_SUCCESS").touch()

    with pytest.raises(PortalError):
        command("import_entries", tmp_path)

    [problem] = problems()
    assert "0.jsonl.gz could not be read to its end" in problem
    assert Entry.objects.count() == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "holds no entries"), (b"PK\x03\x04zip", "is not text"), (b"a,b\n" * 5000, "first 100 lines")],
    ids=["empty", "zip", "csv"],
)
def test_a_file_of_another_kind_is_refused(tmp_path, content, cause):
    (tmp_path / "e.jsonl").write_bytes(content)
    with pytest.raises(PortalError):
        command("import_entries", tmp_path / "e.jsonl")
    assert any(cause in problem for problem in problems())


def test_a_wrong_path_makes_no_source(tmp_path):
    for path, cause in [(tmp_path / "nothing", "does not exist"), (tmp_path, "holds no .jsonl")]:
        with pytest.raises(PortalError, match=cause):
            command("import_entries", path)
    assert "No sources yet" in command("source", "list")


def test_importing_again_rewrites_nothing():
    load(*LINES)
    versions = row_versions()
    assert "2 unchanged" in load(*LINES)
    assert row_versions() == versions


def test_the_newest_of_repeated_entries_wins_in_any_order():
    times = {
        "new": "2026-03-03T00:00:00Z",
        "old": "2026-03-01T00:00:00Z",
        "middle": "2026-03-02T00:00:00+01:00",
    }
    load(*(exported("acme.sales.orders", description=word, updated=time) for word, time in times.items()))
    assert entry("acme.sales.orders").description == "new"


def test_types_are_inferred_and_numbers_become_ids():
    load(exported("other.sales.a", aspects={"1234.global.sla": {"hours": 3.0}}))
    load(
        exported(
            "acme.sales.b", number="1234", aspects={"1234.global.sla": {"strict": True, "by": {"team": "x"}}}
        )
    )

    inferred = AspectType.objects.get(type_id="sla")
    assert (inferred.key, inferred.origin) == ("acme.global.sla", "inferred")
    assert {name: each.type for name, each in fields_of(inferred.template).items()} == {
        "hours": "double",
        "strict": "bool",
        "by.team": "string",
    }
    assert json.dumps(aspect_data("other.sales.a")) == '{"acme.global.sla": {"hours": 3}}'


def test_custom_entries_under_a_number_are_renamed_once_its_id_is_known():
    def custom(project, name, **more):
        return {"name": f"projects/{project}/locations/eu/entryGroups/g/entries/{name}", **more}

    parent = custom("1234", "parent", aspects={OWNERSHIP: {"data": {"team": "billing"}}})
    load(parent, custom("1234", "child", parentEntry=parent["name"]))
    load(exported("acme.sales", number="1234"), custom("acme", "child", parentEntry=parent["name"]))

    child = Entry.objects.get(short_name="child")
    assert (child.name, child.team.name) == (custom("acme", "child")["name"], "billing")


def test_odd_but_legal_text_is_stored():
    long_id = "".join(chr(0x4E00 + number * 7 % 20_000) for number in range(4000))
    load(
        exported("acme.sales.orders", description="tab\tback\\slash\nNUL\0 \\N", labels={"items": "x"}),
        {
            "name": f"projects/acme/locations/eu/entryGroups/g/entries/{long_id}",
            "fullyQualifiedName": f"custom:{long_id}",
        },
    )
    assert entry("acme.sales.orders").description == "tab\tback\\slash\nNUL\ufffd \\N"
    assert Entry.objects.get(kind="entry").name.endswith(long_id)


def test_parents_that_form_a_ring_end():
    def ring(name, parent, team=None):
        prefix = "projects/acme/locations/eu/entryGroups/g/entries/"
        aspects = {OWNERSHIP: {"data": {"team": team}}} if team else {}
        return {"name": prefix + name, "parentEntry": prefix + parent, "aspects": aspects}

    load(ring("a", "b", "billing"), ring("b", "a"), ring("c", "c"))
    assert dict(Entry.objects.values_list("short_name", "team__name")) == {
        "a": "billing",
        "b": "billing",
        "c": None,
    }
    load(ring("a", "b"))
    assert not Entry.objects.exclude(team=None).exists()
