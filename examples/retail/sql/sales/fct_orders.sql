CREATE TEMP TABLE sold AS
SELECT order_id, customer_id, CAST(NULL AS INT64) AS store_id, channel, status, amount_minor, currency,
  promotion_code, created_at, shipped_at
FROM staging.stg_shop__orders
WHERE status IN ('PAID', 'SHIPPED', 'REFUNDED')
UNION ALL
SELECT order_id, customer_id, store_id, 'STORE', 'PAID', amount_minor, currency, NULL, created_at, created_at
FROM staging.stg_stores__till_receipts;

CREATE OR REPLACE TABLE sales.fct_orders PARTITION BY date AS
WITH lines AS (
  SELECT order_id, SUM(gross_revenue - net_revenue) AS refunds, SUM(cost_of_goods) AS cost_of_goods
  FROM sales.fct_order_lines GROUP BY order_id
), in_euros AS (
  SELECT sold.*, DATE(sold.created_at) AS date, sold.amount_minor / 100 * fx.rate_to_eur AS gross_revenue
  FROM sold
  JOIN staging.stg_payments__fx_rates fx ON fx.currency = sold.currency AND fx.date = DATE(sold.created_at)
)
SELECT order_id, customer_id, store_id, channel, status, date, gross_revenue, refunds,
  gross_revenue - refunds AS net_revenue, cost_of_goods, gross_revenue - refunds - cost_of_goods AS gross_margin,
  currency, promotion_code, created_at, shipped_at
FROM in_euros LEFT JOIN lines USING (order_id);
