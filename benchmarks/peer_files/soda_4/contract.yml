dataset: lake/main/orders
variables:
  since:
  until:
filter: >-
  channel != 'TEST' AND ingested_at > TIMESTAMPTZ '${var.since}' AND ingested_at <= TIMESTAMPTZ '${var.until}'
columns:
  - name: order_id
    checks:
      - duplicate:
          name: order-id-unique
  - name: customer_id
    checks:
      - missing:
          name: has-customer
  - name: amount_minor
    checks:
      - invalid:
          name: amount-under-cap
          valid_min: 0
          valid_max: 5000000
          threshold:
            metric: percent
            must_be_less_than_or_equal: 0.1
  - name: status
    checks:
      - invalid:
          name: known-status
          valid_values: [NEW, PAID, SHIPPED, CANCELLED, REFUNDED]
checks:
  - failed_rows:
      name: shipped-after-created
      expression: shipped_at < created_at
