"""scan_orders.py PARQUET SINCE UNTIL prints the rows checked, and each rule's verdict and failing rows."""

# mypy: disable-error-code="import-not-found, import-untyped"
import json
import sys
from pathlib import Path

import duckdb
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource

path, since, until = sys.argv[1:]
# Given the file's path, Soda would first copy all of it into a table.
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.read_parquet(path).create_view("orders")
session = verify_contract_locally(
    data_sources=[DuckDBDataSource.from_existing_cursor(connection, name="lake")],
    contract_file_path=str(Path(__file__).with_name("contract.yml")),
    variables={"since": since, "until": until},
)
if session.has_errors:
    sys.exit(session.get_errors_str())
[contract] = session.contract_verification_results
rules = {}
for result in contract.check_results:
    metrics = result.diagnostic_metric_values
    rules[result.check.name] = [result.is_passed, metrics[f"{result.check.type}_count"]]
print(json.dumps({"rows": metrics["dataset_rows_tested"], "rules": rules}))
