from collections import Counter

from catalog_app.index.jobs import JOB
from catalog_app.index.models import DocumentCount, SearchDocument
from portal.accounts.models import AccessScope
from portal.work import jobs
from tests.helpers import command, edit_owner, exported, load, ownership, run_jobs

FIELDS = ("project", "dataset", "kind", "team_id", "described")


def assert_counts_are_right():
    counted = {tuple(place): number for *place, number in DocumentCount.objects.summed_by(*FIELDS)}
    assert counted == Counter(SearchDocument.objects.values_list(*FIELDS))


def test_the_counts_follow_imports_edits_merging_and_removal(db):
    load(
        *(exported(f"acme.d{number}.t{each}", **ownership("Sales")) for number in range(150) for each in "ab")
    )
    assert_counts_are_right()
    for team in ("One", "Two", "Three"):
        edit_owner("acme.d0.ta", team=team)
    load(
        *(
            exported(f"acme.d{number}.tb", description="Now described", updated="2026-04-01T00:00:00Z")
            for number in range(150)
        )
    )
    assert_counts_are_right()

    jobs.enqueue(JOB, {})
    run_jobs()
    assert_counts_are_right()
    assert DocumentCount.objects.count() == 300

    command("source", "remove", "export", "--with-entries", "--yes")
    run_jobs()
    assert list(DocumentCount.objects.summed_by("project")) == []


def test_the_home_page_and_browsing_follow_each_change_and_each_reader(api):
    def seen_by(role):
        home, browsed = (api(role).get(f"/api/v1/{path}").json() for path in ("overview", "search"))
        return home["tables"], [each["name"] for each in home["teams"]], browsed["count"]

    load(exported("acme.open.a"), exported("acme.secret.b"))
    assert seen_by("admin") == seen_by("viewer") == (2, [], 2)
    edit_owner("acme.secret.b", team="Spies")
    assert seen_by("admin") == seen_by("viewer") == (2, ["Spies"], 2)
    AccessScope.objects.filter(key="bigquery:acme.secret").update(restricted=True)
    assert (seen_by("admin"), seen_by("viewer")) == ((2, ["Spies"], 2), (1, [], 1))
