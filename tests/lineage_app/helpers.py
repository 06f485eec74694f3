import json
import tempfile
from pathlib import Path

import pytest

from lineage_app.graph.models import Edge
from lineage_app.graph.names import label_of
from lineage_app.openlineage.services import receive_event
from tests.helpers import ROOT, columns, command, exported, load, ownership

TRIPS = """
CREATE TABLE staging.trips AS
SELECT pu_location_id AS zone_id, fare_amount, tip_amount, DATE(pickup_at) AS day FROM raw.trips;
CREATE TABLE staging.zones AS SELECT location_id AS zone_id, borough FROM raw.taxi_zones;
CREATE TABLE marts.daily_borough_revenue AS
SELECT day, borough, SUM(fare_amount + tip_amount) AS revenue
FROM staging.trips JOIN staging.zones USING (zone_id) GROUP BY 1, 2;
CREATE TABLE marts.borough_summary AS
SELECT borough, SUM(revenue) AS revenue FROM marts.daily_borough_revenue GROUP BY borough;
"""


def corpus(name):
    if not (path := ROOT.parent / "shared/corpus" / name).exists():
        pytest.skip(f"../shared/corpus/{name} is not here")
    return path


def trace_and_save(sql=None, *, name="job.sql", **files):
    """The files are all of one folder."""
    with tempfile.TemporaryDirectory() as folder:
        for file, text in (
            {name: sql} if sql else {f"{key}.sql": each for key, each in files.items()}
        ).items():
            Path(folder, file).write_text(text)
        return command("trace", folder, "--project", "acme", "--save", "--name", name)


def add_trips():
    raw = columns("pu_location_id", "pickup_at", "fare_amount", "tip_amount", "tolls_amount")
    load(
        exported("acme.raw.trips", aspects=raw),
        exported("acme.staging.trips", **ownership("Platform", on_call="#platform")),
        exported("acme.marts.daily_borough_revenue", **ownership("Finance")),
        exported("acme.marts.borough_summary", **ownership("Finance")),
    )
    trace_and_save(TRIPS, name="trips.sql")


def short(fqn):
    return label_of(fqn).removeprefix("acme.")


def edges(**filters):
    found = Edge.objects.filter(**filters or {"retired_at": None}).values_list("source__fqn", "target__fqn")
    return sorted(f"{short(source)} > {short(target)}" for source, target in found)


def edge(source, target):
    return Edge.objects.get(source__fqn__endswith=source, target__fqn__endswith=target)


def dataset(name, **facets):
    return {"namespace": "bigquery", "name": f"acme.{name}", "facets": facets}


def event(kind, inputs=(), outputs=(), *, job="job", run="1", hour=1, **more):
    """With no kind it is a JobEvent."""
    sides = {"inputs": inputs, "outputs": outputs}
    return (
        {
            "eventTime": f"2026-03-01T{hour:02}:00:00Z",
            "job": {"namespace": "n", "name": job},
            "producer": "test",
        }
        | ({"eventType": kind, "run": {"runId": run}} if kind else {})
        | {side: [dataset(each) if isinstance(each, str) else each for each in sides[side]] for side in sides}
        | more
    )


def send(*events):
    for each in events:
        receive_event(json.dumps(each).encode())


def graph(client, node, **query):
    response = client.get("/api/v1/lineage/graph", {"node": node, **query})
    assert response.status_code == 200, response.content
    return response.json()


def labels(answer):
    return sorted(short(each["fqn"]) for each in answer["nodes"])
