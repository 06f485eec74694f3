CREATE OR REPLACE TABLE finance.fct_payments AS
SELECT payment_id, order_id, payout_id, DATE(c.created_at) AS date, method, c.amount_minor, c.fee_minor, c.currency
FROM staging.stg_payments__charges c
LEFT JOIN staging.stg_payments__payouts p ON p.date = DATE(c.created_at) + 2 AND p.currency = c.currency
WHERE c.status = 'SUCCEEDED';

CREATE OR REPLACE TABLE finance.fct_refund_lines AS
SELECT refund_id, order_line_id, order_id, sku, DATE(created_at) AS date, reason, r.amount_minor, r.currency,
  r.amount_minor / 100 AS refunds
FROM staging.stg_payments__refunds r JOIN staging.stg_shop__order_lines USING (order_line_id);

CREATE OR REPLACE TABLE finance.payout_reconciliation AS
SELECT payout_id, p.date, p.amount_minor, p.fee_minor, p.amount_minor - SUM(f.amount_minor) AS variance_minor, p.currency
FROM staging.stg_payments__payouts p JOIN finance.fct_payments f USING (payout_id)
GROUP BY ALL;
