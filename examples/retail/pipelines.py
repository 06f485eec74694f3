"""Generates the OpenLineage events of a loader that runs each day, and of a dashboard."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from lineage_app.openlineage.services import receive_event

DAYS = 7
REPORT = {"namespace": "bigquery", "name": "larkspur-analytics.finance.daily_revenue"}


def send(at: datetime, namespace: str, job: str, **more: Any) -> None:
    event = {"eventTime": at.isoformat(), "job": {"namespace": namespace, "name": job}, **more}
    receive_event(json.dumps(event).encode(), forward=False)


def main() -> None:
    now = datetime.now(UTC)
    for ago in range(DAYS):
        ended = now - timedelta(days=ago, minutes=2)
        run = {
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{ago}.orders.larkspur.example"))},
            "inputs": [{"namespace": "postgres://shop-db:5432", "name": "shop.public.orders"}],
            "outputs": [{"namespace": "bigquery", "name": "lake.curated.online_orders"}],
        }
        send(ended - timedelta(minutes=6), "airflow", "shop.export_orders", eventType="START", **run)
        send(ended, "airflow", "shop.export_orders", eventType="COMPLETE", **run)
    shown = {
        name: {"inputFields": [REPORT | {"field": name, "transformations": [{"type": "DIRECT"}]}]}
        for name in ("date", "country", "channel", "orders", "net_revenue")
    }
    dashboard = {"namespace": "custom", "name": "dashboards.finance-morning"}
    facets = {"facets": {"columnLineage": {"fields": shown}}}
    send(now, "looker", "finance-morning", inputs=[REPORT], outputs=[dashboard | facets])
