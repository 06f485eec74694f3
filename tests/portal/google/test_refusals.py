"""Each cause of a 403 gets its own remedy, and only a missing role is answered with a role."""

import pytest

from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from tests.google_stand_in import templates
from tests.google_stand_in.errors import Refusal, api_disabled, forbidden, invalid
from tests.google_stand_in.estate import QUERY, USE_TERMS, USE_TYPES, type_resource
from tests.helpers import OWNERSHIP, command, deliver, edit_owner, entry, sync
from tests.portal.operations.test_operations import troubles
from tests.quality_app.helpers import not_null
from tests.quality_app.watched import TABLE, add_scan


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (forbidden("USER_PROJECT_DENIED", consumer="projects/payer"), "payer --member"),
        (forbidden("SECURITY_POLICY_VIOLATED"), "ingress rule"),
        (forbidden("ACCESS_TOKEN_SCOPE_INSUFFICIENT"), "scope cloud-platform"),
        (forbidden("BILLING_DISABLED", consumer="projects/77"), "billing projects link 77"),
        (forbidden("LOCATION_POLICY_VIOLATED"), "source set acme --location"),
        (forbidden("CONSUMER_INVALID"), "Check the project's id"),
        (api_disabled("764086051850"), "set-quota-project acme"),
        (api_disabled("1234"), "services enable dataplex.googleapis.com --project=1234"),
        (invalid("Too large.", "responseTooLarge", 403), "Narrow it"),
        (invalid("Custom quota exceeded.", "quotaExceeded", 403), "Wait for the next day"),
        (invalid("No billing.", "billingNotEnabled", 403), "billing projects link acme"),
    ],
    ids=range(11),
)
def test_a_403_that_no_role_mends_names_its_own_remedy_at_once(estate, google, refusal, remedy):
    fault = google.inject("ListEntryGroups", status=403, reply=refusal.body)
    problem = sync().problems.get()
    assert (remedy in problem.remedy, "catalogViewer" in str(vars(problem)), fault.hits) == (True, False, 1)


@pytest.mark.parametrize(
    "refusal",
    [Refusal(403, "Not allowed."), forbidden("LOCATION_POLICY_VIOLATED"), Refusal(503, "Down.")],
    ids=["plain", "by policy", "down"],
)
def test_a_location_that_the_project_may_not_use_brings_no_warning(estate, refusal):
    estate.add_table(TABLE)
    estate.regions += ["me-central2", "nam5"]
    estate.forbidden_locations = {"nam5": refusal, "me-central2": Refusal(403, "Not allowed.")}
    run = sync()
    assert (run.state, list(run.problems.all())) == ("succeeded", [])
    assert "me-central2" in Source.objects.get().forbidden_locations

    estate.forbidden_locations = {}
    sync()
    assert Source.objects.get().forbidden_locations == []


def test_an_outage_fails_a_sync_only_in_a_location_that_has_entries(estate):
    estate.add_table(TABLE)
    sync()
    estate.regions.append("us-central1")
    estate.forbidden_locations = {"us-central1": Refusal(503, "Down.")}
    run = sync()
    assert (run.state, run.problems.get().is_warning) == ("succeeded", True)
    estate.forbidden_locations = {"eu": Refusal(403, "Not allowed.")}
    assert sync().state == "failed"


@pytest.fixture
def governed(estate):
    """The types and the terms are in a project of their own, which is returned."""
    del estate.resources[type_resource(OWNERSHIP)]
    estate.add_aspect_type("governance.global.ownership", templates.OWNERSHIP)
    estate.add_term(estate.add_glossary("terms", project="governance"), "Order")
    estate.add_table(TABLE, aspects={"governance.global.ownership": {"team": "Sales"}})
    sync("governance", write_back=False)
    sync()
    return estate.project("governance")


@pytest.mark.parametrize("names_the_type", [True, False])
def test_a_refused_edit_names_the_project_of_its_type(governed, google, names_the_type):
    governed.permissions.remove(USE_TYPES)
    if not names_the_type:
        google.inject("UpdateEntry", status=403)
    edit_owner(TABLE, team="Billing")
    deliver()
    wanted = "binding governance --member=serviceAccount:ACCOUNT --role=roles/dataplex.aspectTypeUser"
    assert wanted in OutboxItem.objects.get().remedy


def test_doctor_checks_each_right_in_the_project_that_must_grant_it(governed, estate, broker, settings):
    identity = {"serviceAccount": {"email": "dq@robots.iam.gserviceaccount.com"}}
    add_scan(estate, not_null("id"), table="data.sales.orders", executionIdentity=identity)
    settings.PORTAL_JOBS_MAX_BYTES, settings.PORTAL_BILLING_PROJECT = 10**9, "payer"
    others = [estate.add_project(each) for each in ("robots", "data", "compute", "payer")]
    command("source", "set", "acme", "--job-project", "compute")
    sync()
    assert troubles("acme") == (0, [])

    governed.permissions -= {USE_TYPES, USE_TERMS}
    for project in others:
        project.permissions.clear()
    code, found = troubles("acme")

    assert code == 1
    assert sorted((each["subject"], each["remedy"].rpartition("roles/")[2]) for each in found) == [
        ("compute", "bigquery.resourceViewer"),
        ("data", "bigquery.dataViewer"),
        ("governance", "dataplex.aspectTypeUser"),
        ("governance", "dataplex.catalogEditor"),
        ("payer", "bigquery.jobUser"),
        ("robots", "iam.serviceAccountUser"),
    ]


def test_a_remedy_for_two_roles_is_a_command_for_each(estate, google, settings):
    settings.PORTAL_JOBS_MAX_BYTES = 10**9
    estate.add_table(TABLE)
    estate.project("acme").permissions.remove(QUERY)
    assert "resourceViewer && gcloud projects add-iam-policy-binding acme" in sync().problems.get().remedy


def test_each_location_is_asked_at_its_own_endpoint(estate, google, settings):
    google.only_regional = True
    settings.PORTAL_GOOGLE_REGIONAL_ENDPOINT = google.url + "/regional/{service}.{location}"
    settings.PORTAL_LINEAGE_CALLS, settings.PORTAL_JOBS_MAX_BYTES = 100, 10**9
    estate.add_table(TABLE, location="europe-west1")
    run = sync()
    edit_owner(TABLE, team="Billing")
    deliver()
    assert (list(run.problems.all()), OutboxItem.objects.get().state, entry(TABLE).team.name) == (
        [],
        "sent",
        "Billing",
    )
    assert {f"{each}.europe-west1" for each in ("dataplex", "datalineage", "bigquery")} <= google.endpoints
