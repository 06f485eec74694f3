"""What the Data Lineage API and INFORMATION_SCHEMA.JOBS hold."""

import uuid
from datetime import UTC, datetime, timedelta

import pyarrow as pa

_TABLE_KEYS = ("project_id", "dataset_id", "table_id")
_TABLE, _TIME = pa.struct(dict.fromkeys(_TABLE_KEYS, pa.string())), pa.timestamp("us", "UTC")
_TEXTS = ("job_id", "parent_job_id", "job_type", "statement_type", "state", "user_email", "query")
_JOBS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string())
    | {
        "creation_time": _TIME,
        "end_time": _TIME,
        "destination_table": _TABLE,
        "referenced_tables": pa.list_(_TABLE),
        "error_result": pa.struct({"reason": pa.string()}),
        "labels": pa.list_(pa.struct({"key": pa.string(), "value": pa.string()})),
    }
)


def _table(dotted):
    return dict(zip(_TABLE_KEYS, dotted.split("."), strict=True))


class Lineage:
    def __init__(self):
        self.lineage_links, self.processes, self.lineage_events, self.query_jobs = {}, {}, {}, {}

    def add_lineage(self, source, target, *, location="eu", job="job_1", columns=(), hours_ago=1):
        """A name without a colon is a table's."""
        place, at = f"projects/1234/locations/{location}", datetime.now(UTC) - timedelta(hours=hours_ago)
        process = f"{place}/processes/{job}"
        self.processes[process] = {
            "name": process,
            "displayName": "Query",
            "attributes": {"bigquery_job_id": job},
        }
        ends = [each if ":" in each else f"bigquery:{each}" for each in (source, target)]
        self.lineage_links[f"{place}/links/p:{uuid.uuid4().hex}"] = {
            "source": ends[0],
            "target": ends[1],
            "location": location,
            "process": process,
            "columns": columns,
            "times": {"startTime": f"{at - timedelta(days=1):%FT%TZ}", "endTime": f"{at:%FT%TZ}"},
        }

    def add_query_job(
        self, query, kind="SELECT", *, into=None, reads=(), hours_ago=1, location="eu", project="acme", **more
    ):
        ended = datetime.now(UTC) - timedelta(hours=hours_ago)
        result = _table(f"acme._{'a' * 40}.anon{uuid.uuid4().hex}") if kind == "SELECT" else None
        self.query_jobs.setdefault(f"{project}.region-{location}", []).append(
            {
                "job_id": uuid.uuid4().hex,
                "job_type": "QUERY",
                "statement_type": kind,
                "state": "DONE",
                "user_email": "etl@acme.iam.gserviceaccount.com",
                "query": query,
                "creation_time": ended - timedelta(minutes=1),
                "end_time": ended,
                "destination_table": _table(into) if into else result,
                "referenced_tables": [_table(each) for each in reads],
                "labels": [],
            }
            | more
        )

    def jobs_view(self, name):
        return pa.Table.from_pylist(
            self.query_jobs.get(name.removesuffix(".INFORMATION_SCHEMA.JOBS"), []), _JOBS
        )
