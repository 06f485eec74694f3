import json

import pyarrow as pa
import pytest

from catalog_app.entries.models import Entry
from lineage_app.personal_data.models import Suspect
from lineage_app.personal_data.names import guess_from_name
from lineage_app.personal_data.propagation import guarded_columns
from lineage_app.personal_data.values import guess_from_sample
from portal.work import jobs
from quality_app.samples.services import JOB
from tests.helpers import USAGE, columns, entry, exported, follow_changes, load, run_jobs, sync, text_of
from tests.quality_app.saved import add_lake, apply, outcome_of, run_now

PEOPLE = "acme.crm.people"
ROWS = {"contact": [f"p{each}@example.com" for each in range(9)], "email_count": list(range(9))}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("billingEmail", "email"), ("customer.name", "name"), ("phone_2", "phone"), ("DOB", "birth_date")],
        *[("CUST_FRST_NM", "name"), ("MailingStreet", "address"), ("bank_acct_no", "iban")],
        *[(each, None) for each in ("font_family_name", "username", "sent_emails", "levels.full.name")],
        *[
            (each, None)
            for each in ("product_name", "email_count", "is_email", "server_ip", "mac_address", "name")
        ],
    ],
)
def test_names(name, kind):
    assert (guess_from_name(name, "STRING") or [None])[0] == kind


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["4111 1111 1111 1111", "5555555555554444", "378282246310005"], "card"),
        (["4111 1111 1111 1112", "5555555555554445", "378282246310006"], None),
        (["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "NL91ABNA0417164300"], "iban"),
        (["GB83 WEST 1234 5698 7654 32", "DE88370400440532013000", "NL92ABNA0417164300"], None),
        (["203.0.113.77", "198.51.100.4", "2001:db8::1"], "ip_address"),
        (["1.2.0.14", "10.0.3.1", "4.12.0.0"], None),
    ],
)
def test_values(values, kind):
    assert (guess_from_sample("x", "STRING", "", values) or [None])[0] == kind


def test_a_sure_one_is_masked_until_it_is_dismissed_and_that_is_remembered(pages):
    load(exported(PEOPLE, aspects=columns("email", "zip", "last_name")))
    follow_changes()
    assert guarded_columns(entry(PEOPLE)) == {"email", "last_name"}
    steward, ids = pages("steward"), dict(Suspect.objects.values_list("column", "pk"))
    for column, choice in (("email", "dismiss"), ("zip", "accept"), ("zip", "accept")):
        given = {"suspect": ids[column], "choice": choice, "reason": "A shared box"}
        page = text_of(steward.post("/lineage/personal-data/suspects/decide", given, follow=True))
    assert ("have been decided" in page, "last_name" in page, "people.email" in page) == (True, True, False)
    load(exported(PEOPLE, updated="2026-04-01T00:00:00Z", aspects=columns("email", "zip")))
    follow_changes()
    assert (guarded_columns(entry(PEOPLE)), Suspect.objects.get().dismissed_by) == ({"zip"}, "steward")


@pytest.mark.parametrize("dismissed_by", ["", "steward"])
def test_the_list_follows_the_use_of_the_tables(api, dismissed_by):
    def listed_after(day, **queries):
        for name, count in queries.items():
            usage = {USAGE: {"metrics": [{"name": "total_queries", "timeSeries": [{"value": count}]}]}}
            updated = f"2026-04-0{day}T00:00:00Z"
            load(exported(f"acme.crm.{name}", updated=updated, aspects=columns("email") | usage))
        follow_changes()
        Suspect.objects.update(dismissed_by=dismissed_by)
        found = api("viewer").get("/api/v1/lineage/suspects", {"dismissed": 1} if dismissed_by else {}).json()
        return [each["table"].rpartition(".")[2] for each in found["results"]]

    assert listed_after(1, leads=1, people=5) == ["people", "leads"]
    assert listed_after(2, leads=9) == ["leads", "people"]


def test_googles_profile_confirms_a_suggestion(db):
    profile = {
        "dataplex-types.global.sensitive-data-protection-profile": {"data": {"infoTypes": ["PERSON_NAME"]}}
    }
    load(exported(PEOPLE, aspects=columns("full_name", "zip") | profile))
    follow_changes()
    assert guarded_columns(entry(PEOPLE)) == {"full_name"}


def test_files_are_sampled_by_themselves_and_no_value_is_kept_or_shown(tmp_path, api):
    add_lake(tmp_path, orders=ROWS)
    Entry.objects.update(first_seen_at="2026-01-01T00:00:00Z")
    jobs.enqueue(JOB, {})
    run_jobs()
    follow_changes()
    assert Suspect.objects.values_list("column", "kind", "is_sure").get() == ("contact", "email", True)
    apply({"name": "profile", "table": "lake.shop.orders", "dataProfileSpec": {}})
    shown = api("oncall").get(f"/api/v1/scan-runs/{run_now('profile').pk}").json()
    assert ("contact" in str(shown), "example.com" in str([shown, *Suspect.objects.values()])) == (
        True,
        False,
    )
    [column] = json.loads(outcome_of("classify", "--data", tmp_path / "shop/orders", "--json")[1])["columns"]
    assert column == {"name": "contact", "kind": "email", "reason": Suspect.objects.get().reason}


def test_arrays_are_sampled_too(tmp_path):
    rows = [{"cc": [each], "people": [{"handle": each, "tags": ["a"]}]} for each in ROWS["contact"]]
    (tmp_path / "mails.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"cc": [], "people": None}])))
    said = outcome_of("classify", "--data", tmp_path / "mails.jsonl", "--json")[1]
    assert [each["name"] for each in json.loads(said)["columns"]] == ["cc", "people.handle"]


def test_bigquery_is_sampled_only_when_asked_and_under_the_cap(estate, api, settings):
    estate.add_table(PEOPLE, columns=list(ROWS))
    estate.rows[PEOPLE] = pa.table(ROWS)
    sync()
    url, cap = f"/api/v1/entries/{entry(PEOPLE).pk}/sample", settings.PORTAL_ROWS_MAX_BYTES
    for settings.PORTAL_ROWS_MAX_BYTES, found in ((10, set()), (cap, {"contact"})):
        jobs.enqueue(JOB, {})
        run_jobs()
        assert guarded_columns(entry(PEOPLE)) == set()
        assert (api("steward").post(url).status_code == 204, guarded_columns(entry(PEOPLE))) == (
            bool(found),
            found,
        )
