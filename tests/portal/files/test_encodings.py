"""Every reader takes a file in its stated encoding, and otherwise names the line that is not UTF-8."""

import io
import json

import pytest

from portal.errors import PortalError
from portal.files.text import decoded
from tests.catalog_app.lakes.helpers import write
from tests.helpers import command, entry, exported, load, text_of
from tests.quality_app.saved import add_lake, outcome_of

WORDS = {"windows-1251": "Выручка", "big5": "營收", "windows-1250": "Přijatá záloha", "utf-16-le": "Umsätze"}
EVENT = {"eventType": "COMPLETE", "eventTime": "2026-03-01T00:00:00Z", "producer": "p", "run": {"runId": "1"}}


@pytest.mark.parametrize("encoding", WORDS)
def test_text_is_never_guessed(encoding):
    content = f"name\n{WORDS[encoding]}\n".encode(encoding)
    assert decoded(content, encoding) == f"name\n{WORDS[encoding]}\n"
    with pytest.raises(PortalError, match=r"not UTF-8 text in line [12]\b.*--encoding"):
        decoded(content)


def test_one_stray_byte_is_named_and_a_mark_outweighs_what_is_stated():
    with pytest.raises(PortalError, match="in line 3"):
        decoded("name\r\nЗаказ\r\n".encode() + b"\xe9")
    assert [decoded("Заказ".encode(each), "big5") for each in ("utf-8-sig", "utf-16")] == ["Заказ"] * 2
    with pytest.raises(PortalError, match="'rot13' is not an encoding"):
        decoded(b"", "rot13")


@pytest.mark.parametrize(
    ("name", "text", "before", "after"),
    [
        ("t.csv", "name,definition\nВыручка,x\n", ["import_glossary"], ["--dry-run"]),
        ("t.csv", "table,team\nacme.d.t,Выручка\n", ["assign_owners"], ["--dry-run"]),
        ("t.csv", "id,Выручка\n1,2\n", ["profile", "--data"], []),
        ("t.yaml", "kind: teams\nteams:\n  Выручка: {}\n", ["apply"], ["--dry-run"]),
        ("t.sql", "INSERT d.`Выручка` SELECT a FROM d.b", ["trace"], ["--project", "p"]),
    ],
)
def test_each_command_takes_an_encoding(db, tmp_path, name, text, before, after):
    load(exported("acme.d.t"))
    (file := tmp_path / name).write_bytes(text.encode("cp1251"))
    code, said = outcome_of(*before, file, *after)
    assert (code != 0, "not UTF-8 text in line" in said, "--encoding" in said) == (True, True, True), said
    code, said = outcome_of(*before, file, *after, "--encoding", "windows-1251")
    assert (code, "Выручка" in said) == (0, True), said


def test_an_export_and_events_take_an_encoding(db, tmp_path):
    line = exported("acme.d.Выручка")
    (file := tmp_path / "e.jsonl").write_bytes(json.dumps(line, ensure_ascii=False).encode("cp1251"))
    assert "not UTF-8 text in line 1" in outcome_of("import_entries", file)[1]
    command("import_entries", file, "--encoding", "cp1251")
    assert entry("acme.d.Выручка")

    event = EVENT | {"job": {"namespace": "n", "name": "Выручка"}}
    file.write_bytes(json.dumps(event, ensure_ascii=False).encode("cp1251"))
    assert "not UTF-8 text in line 1" in outcome_of("lineage", "load", file)[1]
    assert outcome_of("lineage", "load", file, "--encoding", "cp1251")[0] == 0


def test_an_upload_offers_encodings_and_previews_the_result(db, pages):
    def upload(**more):
        file = io.BytesIO("name,definition\n營收,x\n".encode("big5"))
        file.name = "terms.csv"
        given = {"file": file, "glossary": "Business glossary", **more}
        return text_of(pages("steward").post("/glossary/imports", given, follow=True))

    assert "not UTF-8 text in line 2" in upload()
    assert "營收" in upload(encoding="cp950")


def test_a_late_byte_is_named_and_a_zones_action_links_to_its_settings(db, tmp_path, pages):
    many = b"1," + b"x" * 100 + b"\n"
    (late := tmp_path / "late.csv").write_bytes(b"a,b\n" + many * 12_000 + b"2,\xe9\n" + many * 1000)
    assert "late.csv is not UTF-8 text in line 12,002" in outcome_of("profile", "--data", late)[1]

    add_lake(
        write(tmp_path / "lake", {"shop/towns.csv": "id,town\n1,Köln\n".encode("cp1252")}), orders={"id": [1]}
    )
    page = pages("admin").get("/lakes")
    assert "towns.csv is not UTF-8 text in line 2" in text_of(page)
    assert "Set how this zone's files are read" in text_of(page)
