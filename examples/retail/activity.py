"""Generates a month of queries, certifies and deprecates tables, and adds a data product."""

import random
from datetime import timedelta
from types import SimpleNamespace

from django.db import transaction
from django.utils import timezone

from catalog_app.conversations.follows import set_following
from catalog_app.descriptions.services import describe
from catalog_app.edits.owners import set_owner
from catalog_app.entries.models import CERTIFIED, DEPRECATED, Entry
from catalog_app.products.services import save_product
from catalog_app.statuses.services import set_status
from lineage_app.google import common_queries, usage
from lineage_app.google.models import JobsMark
from portal.accounts.models import User
from portal.db.locks import Lock, hold_until_commit

PROJECT = "larkspur-analytics"
QUERIES = {
    "SELECT date, SUM(net_revenue) FROM sales.fct_orders WHERE channel = 'web' GROUP BY date": "dashboards",
    "SELECT s.city, COUNT(*) FROM sales.fct_orders o JOIN sales.dim_stores s "
    "ON s.store_id = o.store_id GROUP BY 1": "trading",
    "SELECT country, SUM(net_revenue) FROM finance.daily_revenue GROUP BY country": "finance",
}


def table(name: str) -> Entry:
    return Entry.objects.get(table_id=f"{PROJECT}.{name}")


@transaction.atomic
def add_queries() -> None:
    hold_until_commit(Lock.LINEAGE)
    dice, today = random.Random(1), timezone.now().date()
    for sql, reader in QUERIES.items():
        days = [(today - timedelta(days=ago), dice.randint(20, 90)) for ago in range(30)]
        [query] = common_queries.read_all(
            [SimpleNamespace(query=sql, jobs=sum(each for _, each in days), day=today)], PROJECT
        )
        common_queries.add_all([query])
        job = {
            "account": f"{reader}@larkspur.example",
            "report": "generated" if reader == "dashboards" else "",
            "is_sure": True,
        }
        usage.add_use(
            [
                SimpleNamespace(name=name, day=day, jobs=jobs, **job)
                for day, jobs in days
                for name in query.columns
            ],
            [],
        )


def main() -> None:
    add_queries()
    revenue, admin = table("finance.daily_revenue"), User.objects.get(username="admin")
    # The made-up history counts as whole, and as up to date for a year.
    since, until = (timezone.now() + timedelta(days=days) for days in (-90, 365))
    JobsMark.objects.create(source=revenue.source, project=PROJECT, location="eu", since=since, until=until)
    for each in (table("sales.fct_orders"), revenue):
        set_status(each, CERTIFIED, "It is reconciled with the ledger each month.", actor=admin)
    goes = str(timezone.now().date() + timedelta(days=90))
    set_status(
        table("sales.category_margin"),
        DEPRECATED,
        "It leaves refunds out.",
        goes,
        "sales.fct_order_lines",
        actor=admin,
    )
    describe(revenue, "net_revenue", "Gross revenue less refunds, in euros and **without VAT**.", actor=admin)
    tables = [revenue.label, table("finance.fct_payments").label]
    product = save_product(
        None, "Month-end close", "What the books are closed with.", "daily", tables, actor=admin
    )
    set_owner(product, {"team": "Finance Analytics"}, actor=admin)
    set_following(revenue, admin, follows=True)
