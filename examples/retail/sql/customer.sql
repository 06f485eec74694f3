CREATE OR REPLACE TABLE customer.customer_lifetime_value AS
SELECT customer_id, COUNT(*) AS orders, SUM(net_revenue) AS lifetime_value, MIN(created_at) AS first_order_at,
  IF(SUM(net_revenue) > 1000, 'REGULAR', 'NEW') AS segment
FROM sales.fct_orders GROUP BY customer_id;

CREATE OR REPLACE TABLE customer.dim_customers AS
WITH tiers AS (
  SELECT customer_id, IF(SUM(points) > 5000, 'GOLD', 'GREEN') AS loyalty_tier
  FROM staging.stg_shop__loyalty_points GROUP BY customer_id
)
SELECT c.* EXCEPT (created_at, updated_at) REPLACE (LOWER(email) AS email), loyalty_tier, segment, first_order_at
FROM staging.stg_shop__customers c
LEFT JOIN tiers USING (customer_id)
LEFT JOIN customer.customer_lifetime_value USING (customer_id);

CREATE OR REPLACE TABLE customer.fct_support_tickets AS
SELECT ticket_id, customer_id, order_id, agent_queue, reason, rating, t.created_at, closed_at
FROM staging.stg_support__tickets t LEFT JOIN `larkspur-raw.support.satisfaction_surveys` USING (ticket_id);
