import io
import json

import pytest
from django.core.management import call_command
from django.db import transaction

from catalog_app.aspects.models import AspectEdit
from portal.audit.models import AuditRecord
from portal.errors import PortalError
from tests.catalog_app.edits.test_aspects import FULL, TEMPLATE, TERMS
from tests.helpers import (
    OWNERSHIP,
    ROOT,
    aspect_data,
    command,
    deliver,
    edit_owner,
    exported,
    load,
    sync,
    team_of,
)

EXAMPLE = ROOT / "examples/retail"


@pytest.fixture
def apply(tmp_path):
    def applied(text, *options):
        (tmp_path / "f.yaml").write_text(text)
        return command("apply", tmp_path / "f.yaml", *options)

    return applied


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.yaml")}


def problems_of(path):
    out = io.StringIO()
    with pytest.raises(PortalError, match="Nothing was applied"):
        call_command("apply", str(path), "--json", stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())["errors"]


def test_an_export_applied_again_changes_nothing_and_rebuilds_another_portal(api, tmp_path):
    admin = api("admin")
    command("import_entries", EXAMPLE / "export")
    with transaction.atomic():
        command("apply", EXAMPLE / "metadata")
        edit_owner(
            "larkspur-analytics.sandbox", team="no", on_call="007", retention="1.10", classification="null"
        )
        admin.patch("/api/v1/ownership-policy", {"team_labels": ["squad", "team"]})
        admin.patch(
            "/api/v1/aspect-types/larkspur-analytics.global.personal-data", {"marks_sensitive": "never"}
        )
        command("export", tmp_path / "one")
        records = AuditRecord.objects.count()
        assert command("apply", tmp_path / "one") == command("apply", EXAMPLE / "metadata") == "No changes.\n"
        assert AuditRecord.objects.count() == records
        transaction.set_rollback(True)
    command("apply", tmp_path / "one")
    command("export", tmp_path / "two")
    assert files_in(tmp_path / "two") == files_in(tmp_path / "one")
    assert team_of("larkspur-analytics.sandbox") == "no"


def test_a_dry_run_shows_the_diff_and_a_real_one_goes_through_the_outbox(estate, apply, tmp_path):
    estate.add_aspect_type(TERMS, TEMPLATE)
    name = estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}, TERMS: FULL})
    sync()
    command("export", tmp_path / "out")
    assert command("apply", tmp_path / "out") == "No changes.\n"
    text = "kind: entries\nentries:\n  sales.orders:\n    aspects:\n"
    text += "      ownership: {team: 007}\n      terms: null\n"
    shown = apply(text, "--dry-run")
    assert "-   team: billing\n  +   team: '007'" in shown
    assert ("Would apply 2 changes." in shown, AspectEdit.objects.count()) == (True, 0)
    apply(text)
    deliver()
    assert (estate.aspect_data(name, OWNERSHIP), estate.aspect_data(name, TERMS)) == ({"team": "007"}, None)


def test_every_mistake_has_its_line_and_nothing_is_applied(estate, tmp_path):
    estate.add_aspect_type(TERMS, TEMPLATE)
    estate.add_table("acme.sales.orders")
    sync()
    (tmp_path / "f.yaml").write_text(
        "kind: entries\nentries:\n  nowhere: {}\n  orders:\n    aspects:\n"
        "      ownership: {team: core}\n      terms:\n"
        "        tier: GOLD\n        days: soon\n      trms: {}\n"
        "    columns:\n      fax: {}\n---\nkind: team\n"
        "---\nkind: teams\nteams:\n  core:\n    membres: []\n"
    )
    assert problems_of(tmp_path) == [
        "f.yaml, line 14: Its kind is team. Did you mean teams?",
        "f.yaml, line 19: membres is not known here. Did you mean members?",
        "f.yaml, line 3: The catalog has nothing called nowhere.",
        "f.yaml, line 9: days: 'soon' is not a whole number.",
        "f.yaml, line 10: There is no aspect type trms that people can edit. Did you mean terms?",
        "f.yaml, line 12: column: acme.sales.orders has no column fax.",
    ]
    assert OWNERSHIP not in aspect_data("acme.sales.orders")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: teams\nteams:\n\tcore: {}\n", "line 3: This is not YAML: it is indented with a tab"),
        ("kind: teams\nkind: teams\n", "line 2: kind is given twice"),
        ("- a\n", "must be a mapping"),
        ("a: " + "[" * 50 + "]" * 50, "nested over 40 deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "over 2,000,000 values",
        ),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(db, tmp_path, text, cause):
    (tmp_path / "f.yaml").write_text(text)
    assert cause in problems_of(tmp_path)[0]


def test_teams_gain_and_lose_aliases(db, apply):
    load(exported("acme.a.t", labels={"owner": "fin"}))
    apply("kind: teams\nteams:\n  Finance: {aliases: [fin, not-seen-yet]}\n")
    assert team_of("acme.a.t") == "Finance"
    apply("kind: teams\nteams:\n  Finance: {aliases: []}\n")
    assert team_of("acme.a.t") == "fin"


def test_an_export_holds_no_sensitive_values_and_replaces_only_its_own_files(estate, tmp_path):
    estate.add_aspect_type(TERMS, TEMPLATE, dataClassification="METADATA_AND_DATA")
    name = estate.add_table(
        "acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}, TERMS: {"notes": "secret"}}
    )
    sync()
    command("export", tmp_path)
    assert "secret" not in str(files_in(tmp_path))
    (tmp_path / "entries/acme/mine.yaml").write_text("kind: entries\n")
    estate.delete_entry(name)
    sync()
    command("export", tmp_path)
    assert [path for path in files_in(tmp_path) if path.startswith("entries")] == ["entries/acme/mine.yaml"]


def test_a_document_may_name_an_entry_that_an_earlier_one_makes(estate, apply):
    name, kind = "projects/acme/locations/global/entryGroups/reports/entries/sales", "acme.global.report"
    estate.add_entry_type(kind)
    sync()
    apply(
        f"kind: entries\nentries:\n  {name}: {{custom: {{type: {kind}, display_name: Sales}}}}\n---\n"
        f"kind: entries\nentries:\n  {name}: {{aspects: {{overview: {{content: Weekly.}}}}}}\n"
    )
    assert AspectEdit.objects.get(entry__name=name).changes == {"content": "Weekly."}
