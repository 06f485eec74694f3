"""scan_orders.py PARQUET SINCE UNTIL prints the rows checked, and each rule's verdict and failing rows."""

# mypy: disable-error-code="import-not-found, import-untyped"
import json
import sys
from pathlib import Path

import duckdb
from soda.scan import Scan

path, since, until = sys.argv[1:]
# Given the file's path, Soda would first copy all of it into a table.
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.read_parquet(path).create_view("orders")
scan = Scan()
scan.add_duckdb_connection(connection)
scan.set_data_source_name("duckdb")
scan.add_variables({"since": since, "until": until})
scan.add_sodacl_yaml_file(str(Path(__file__).with_name("checks.yml")))
scan.execute()
scan.assert_no_error_logs()
results = scan.get_scan_results()
metrics = {each["identity"]: each for each in results["metrics"]}
rules = {}
for check in results["checks"]:
    [identity] = check["metrics"]
    # The count behind a percentage is a metric of its own.
    failing = metrics[identity.replace("invalid_percent", "invalid_count")]["value"]
    rules[check["name"]] = [check["outcome"] == "pass", failing]
[rows] = [each["value"] for each in metrics.values() if each["metricName"] == "row_count"]
print(json.dumps({"rows": rows, "rules": rules}))
