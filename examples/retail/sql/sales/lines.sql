CREATE OR REPLACE TABLE sales.fct_order_lines AS
WITH costs AS (
  SELECT sku, AVG(unit_cost_minor) / 100 AS unit_cost FROM staging.stg_erp__purchase_orders GROUP BY sku
)
SELECT order_line_id, order_id, sku, DATE(o.created_at) AS date, quantity,
  l.amount_minor / 100 AS gross_revenue,
  (l.amount_minor - discount_minor) / 100 AS net_revenue,
  quantity * unit_cost AS cost_of_goods,
  (l.amount_minor - discount_minor) / 100 - quantity * unit_cost AS gross_margin
FROM staging.stg_shop__order_lines l
JOIN staging.stg_shop__orders o USING (order_id)
LEFT JOIN costs USING (sku);

CREATE OR REPLACE TABLE sales.fct_returns AS
SELECT return_id, order_line_id, sku, DATE(r.created_at) AS date, r.quantity, reason,
  r.quantity * net_revenue / l.quantity AS refunds
FROM staging.stg_shop__returns r JOIN sales.fct_order_lines l USING (order_line_id);
