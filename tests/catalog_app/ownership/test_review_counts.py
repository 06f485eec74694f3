from datetime import timedelta

from django.utils import timezone

from catalog_app.ownership.models import Confirmation
from catalog_app.ownership.reviews import confirm
from tests.helpers import entry, exported, join, load, ownership


def test_the_page_counts_confirmed_expired_and_sharded_tables(db, pages, person):
    names = ("confirmed", "expired", "never", "hits_20260101")
    load(*(exported(f"acme.d.{each}", **ownership("sales")) for each in names), exported("acme.d.unowned"))
    client, confirmed = pages("steward"), [entry(f"acme.d.{each}").pk for each in names if each != "never"]
    confirm(join("sales", "steward"), confirmed, actor=person("steward"))
    Confirmation.objects.filter(entry__short_name="expired").update(at=timezone.now() - timedelta(days=400))
    load(exported("acme.d.hits_20260102", **ownership("sales")))

    assert client.get("/reviews").context["totals"] == {"entries": 4, "confirmed": 2, "due": 2}
