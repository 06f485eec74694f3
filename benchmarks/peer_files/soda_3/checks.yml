filter orders [real]:
  where: channel != 'TEST' AND ingested_at > TIMESTAMPTZ '${since}' AND ingested_at <= TIMESTAMPTZ '${until}'

checks for orders [real]:
  - duplicate_count(order_id) = 0:
      name: order-id-unique
      samples limit: 0
  - missing_count(customer_id) = 0:
      name: has-customer
      samples limit: 0
  - invalid_percent(amount_minor) <= 0.1:
      name: amount-under-cap
      samples limit: 0
      valid min: 0
      valid max: 5000000
  - invalid_count(status) = 0:
      name: known-status
      samples limit: 0
      valid values: [NEW, PAID, SHIPPED, CANCELLED, REFUNDED]
  # A metric joins the shared query, where a `failed rows` check would take one of its own.
  - shipped_early = 0:
      name: shipped-after-created
      shipped_early expression: count(CASE WHEN shipped_at < created_at THEN 1 END)
