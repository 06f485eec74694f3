CREATE OR REPLACE TABLE marketing.fct_sessions AS
WITH hits AS (
  SELECT session_id, customer_id, event_name, event_at, device, page_url FROM staging.stg_web__events
  UNION ALL
  SELECT session_id, customer_id, event_name, event_at, device, NULL FROM `larkspur-raw.web.app_hits_*`
)
SELECT session_id, ANY_VALUE(customer_id) AS customer_id, DATE(MIN(event_at)) AS date, ANY_VALUE(device) AS device,
  MAX(REGEXP_EXTRACT(page_url, r'campaign=(\w+)')) AS campaign_id, COUNTIF(event_name = 'purchase') AS orders
FROM hits GROUP BY session_id;

CREATE OR REPLACE TABLE marketing.campaign_performance AS
WITH brought AS (
  SELECT date, campaign_id, COUNT(*) AS orders, SUM(net_revenue) AS attributed_revenue
  FROM sales.fct_orders JOIN staging.stg_shop__promotions USING (promotion_code) GROUP BY ALL
)
SELECT date, platform, campaign_id, spend, clicks, orders, attributed_revenue
FROM staging.stg_web__ad_spend LEFT JOIN brought USING (date, campaign_id);

-- Personal data reaches this table, and nobody has marked it.
CREATE OR REPLACE TABLE marketing.newsletter_audience AS
SELECT email AS recipient, SPLIT(full_name, ' ')[OFFSET(0)] AS greeting, SPLIT(email, '@')[OFFSET(1)] AS mail_domain, segment
FROM customer.dim_customers WHERE consent_marketing;

EXPORT DATA OPTIONS (uri = 'gs://larkspur-mailer/audience/*.csv', format = 'CSV') AS
SELECT recipient, greeting FROM marketing.newsletter_audience;
