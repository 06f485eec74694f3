DECLARE since DATE DEFAULT DATE_SUB(CURRENT_DATE(), INTERVAL 3 DAY);

MERGE finance.daily_revenue AS report
USING (
  WITH paid_back AS (SELECT order_id, SUM(refunds) AS refunds FROM finance.fct_refund_lines GROUP BY order_id)
  SELECT o.date, IFNULL(s.country, 'ONLINE') AS country, o.channel, COUNT(*) AS orders,
    SUM(o.gross_revenue) AS gross_revenue, SUM(r.refunds) AS refunds,
    SUM(o.gross_revenue) - SUM(r.refunds) AS net_revenue
  FROM sales.fct_orders o
  LEFT JOIN sales.dim_stores s USING (store_id)
  LEFT JOIN paid_back r USING (order_id)
  WHERE o.date >= since AND o.status IN ('PAID', 'SHIPPED', 'REFUNDED')
  GROUP BY 1, 2, 3
) AS fresh
ON FALSE
WHEN NOT MATCHED BY SOURCE AND report.date >= since THEN DELETE
WHEN NOT MATCHED THEN INSERT ROW;
