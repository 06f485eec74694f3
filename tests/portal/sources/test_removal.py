"""An admin removes a source with all that it holds."""

import pytest

from catalog_app.entries.models import Entry
from catalog_app.glossary.links import link_term
from catalog_app.glossary.targets import Target
from catalog_app.terms.models import Term
from portal.accounts.viewer import SYSTEM
from portal.audit.models import AuditRecord
from portal.sources.models import Source
from quality_app.alerts.routing import add_channel
from quality_app.scans.models import Scan
from tests.catalog_app.lakes.helpers import write
from tests.helpers import command, deliver, edit_owner, entry, form_in, text_of
from tests.portal.test_routes import address  # noqa: F401 - a fixture
from tests.quality_app.helpers import in_range
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import TABLE, add_lake, apply, outcome_of, run_now, scan_file
from tests.quality_app.watched import work


@pytest.fixture
def lake(db, tmp_path):
    add_lake(tmp_path, orders={"qty": [-1]})
    edit_owner(TABLE, team="Shop")
    apply(scan_file(in_range("qty", "0")))
    return tmp_path


def test_the_command_shows_first_and_erases_when_told(lake, api):
    command("scope", "restrict", "bigquery:lake.shop", "--group", "shop")
    assert outcome_of("source", "remove", "lake")[0] == 2
    preview = " ".join(command("source", "remove", "lake", "--with-entries").split())
    assert ("entries 2 edits made in the portal 1" in preview, Entry.objects.count()) == (True, 2)

    command("source", "remove", "lake", "--with-entries", "--yes")
    assert (Entry.objects.count(), Scan.objects.count(), Source.objects.count()) == (0, 0, 0)
    assert AuditRecord.objects.get(action="source.removed").before["entries"] == 2
    add_lake(lake)
    assert (entry(TABLE).team, api("viewer").get("/api/v1/search?q=orders").json()["count"]) == (None, 0)


def test_the_page_erases_only_what_it_showed_and_the_channel_hears_of_it(lake, pages):
    admin, url = pages("admin"), "/sources/lake/remove"
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        run_now()
        older_tab = form_in(admin.get(url), "Remove the source")
        write(lake, {"shop/more/part.csv": "a\n1\n"})
        command("sync", "lake")
        again = admin.post(url, older_tab)
        assert "has changed since this preview" in text_of(again)
        assert "lake is removed" in text_of(admin.post(url, form_in(again, "Remove the source"), follow=True))
        work(2)
    assert [body["title"] for _, body in hook.received] == [
        f"Bad data in {TABLE}",
        f"No longer checked: {TABLE}",
    ]
    assert [admin.get(path).status_code for path in ("/quality", "/quality/incidents?tab=resolved")] == [
        200,
        200,
    ]


@pytest.mark.usefixtures("address")
def test_a_project_goes_with_its_glossary_edits_and_scans_and_leaves_the_rest(api, pages, tmp_path):
    add_lake(tmp_path, orders={"qty": [1]})
    link_term(
        Term.objects.filter(glossary__source__kind="google").first(), Target(entry(TABLE), ""), actor=SYSTEM
    )
    admin, name = api("admin"), "classified"
    assert admin.get(f"/api/v1/sources/{name}/contents").json()["glossary terms"] >= 1
    assert admin.delete(f"/api/v1/sources/{name}").status_code == 409
    assert admin.delete(f"/api/v1/sources/{name}?with_entries=true").status_code == 204

    work()
    assert "lake" in set(Entry.objects.values_list("source__name", flat=True))
    assert not (Entry.objects.filter(project=name) or entry(TABLE).term_links.all())
    deliver()
    paths = ("/", "/inbox", "/edits", "/glossary", "/quality", "/coverage", entry(TABLE).get_absolute_url())
    assert {pages("admin").get(path).status_code for path in paths} == {200}
