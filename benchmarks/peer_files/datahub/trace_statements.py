"""Times DataHub's parser on a file of statements and schemas, and prints the edges it finds."""

# mypy: disable-error-code="import-not-found, import-untyped"
import json
import os
import sys
import time
from pathlib import Path

# Read when DataHub is first imported.
os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"

from datahub.metadata.urns import DatasetUrn
from datahub.sql_parsing.schema_resolver import SchemaResolver
from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage

work = json.loads(Path(sys.argv[1]).read_text())
resolver = SchemaResolver(platform="bigquery", graph=None)
for table, columns in work["schemas"].items():
    resolver.add_raw_schema_info(DatasetUrn("bigquery", table).urn(), dict.fromkeys(columns, "STRING"))

for sql in work["warm_up"]:
    sqlglot_lineage(sql, resolver, default_db="acme")
started = time.process_time()
results = [sqlglot_lineage(sql, resolver, default_db="acme") for sql in work["statements"]]
seconds = time.process_time() - started

answer = {
    "seconds": seconds,
    "sources": [
        sorted(DatasetUrn.from_string(urn).name for urn in set(result.in_tables) - set(result.out_tables))
        for result in results
    ],
    "column_edges": sum(
        len(column.upstreams) for result in results for column in result.column_lineage or []
    ),
    "failures": sum(result.debug_info.error is not None for result in results),
}
print(json.dumps(answer))
