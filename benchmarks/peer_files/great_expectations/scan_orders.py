"""scan_orders.py PARQUET SINCE UNTIL prints the rows checked, and each rule's verdict and failing rows."""

# mypy: disable-error-code="import-not-found, import-untyped"
import json
import sys
from datetime import datetime

import great_expectations as gx
import pandas as pd
from great_expectations import expectations
from great_expectations.data_context.types.base import ProgressBarsConfig

path, since, until = sys.argv[1:]
# The reader filters and drops columns, and statuses stay categories: all are faster than the defaults.
orders = pd.read_parquet(
    path,
    columns=["order_id", "customer_id", "amount_minor", "status", "created_at", "shipped_at"],
    filters=[
        ("channel", "!=", "TEST"),
        ("ingested_at", ">", datetime.fromisoformat(since)),
        ("ingested_at", "<=", datetime.fromisoformat(until)),
    ],
    read_dictionary=["status"],
)
context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = ProgressBarsConfig(globally=False)
asset = context.data_sources.add_pandas("lake").add_dataframe_asset("orders")
batch = asset.add_batch_definition_whole_dataframe("morning").get_batch({"dataframe": orders})
suite = gx.ExpectationSuite(
    name="orders-dq",
    expectations=[
        expectations.ExpectColumnValuesToBeUnique(description="order-id-unique", column="order_id"),
        expectations.ExpectColumnValuesToNotBeNull(description="has-customer", column="customer_id"),
        expectations.ExpectColumnValuesToBeBetween(
            description="amount-under-cap",
            column="amount_minor",
            min_value=0,
            max_value=5_000_000,
            mostly=0.999,
        ),
        expectations.ExpectColumnValuesToBeInSet(
            description="known-status",
            column="status",
            value_set=["NEW", "PAID", "SHIPPED", "CANCELLED", "REFUNDED"],
        ),
        expectations.ExpectColumnPairValuesAToBeGreaterThanB(
            description="shipped-after-created",
            column_A="shipped_at",
            column_B="created_at",
            or_equal=True,
            ignore_row_if="either_value_is_missing",
        ),
    ],
)
# The least detail that still has counts.
results = batch.validate(suite, result_format="BASIC").results
rules = {
    each.expectation_config.description: [each.success, each.result["unexpected_count"]] for each in results
}
print(json.dumps({"rows": results[0].result["element_count"], "rules": rules}))
