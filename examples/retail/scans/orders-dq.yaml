kind: scan
name: orders-dq
description: Finance reads these orders at 06:00.
table: lake.curated.online_orders
executionSpec:
  field: ingested_at
dataQualitySpec:
  rowFilter: channel != 'TEST'
  rules:
    - name: order-id-unique
      column: order_id
      dimension: UNIQUENESS
      uniquenessExpectation: {}
    - name: has-customer
      column: customer_id
      dimension: COMPLETENESS
      nonNullExpectation: {}
    - name: amount-under-cap
      column: amount_minor
      dimension: VALIDITY
      ignoreNull: true
      threshold: 0.999
      rangeExpectation: {minValue: 0, maxValue: 5000000}
    - name: known-status
      description: The revenue report drops an order whose status it does not know.
      column: status
      dimension: VALIDITY
      threshold: 1.0
      setExpectation:
        values: [NEW, PAID, SHIPPED, CANCELLED, REFUNDED]
    - name: shipped-after-created
      dimension: CONSISTENCY
      sqlAssertion:
        sqlStatement: SELECT order_id FROM ${data()} WHERE shipped_at < created_at
