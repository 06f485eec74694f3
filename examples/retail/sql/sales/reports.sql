CREATE OR REPLACE TABLE sales.dim_products AS
SELECT sku, name, brand, category,
  (SELECT ANY_VALUE(supplier_id) FROM staging.stg_erp__purchase_orders po WHERE po.sku = p.sku) AS supplier_id,
  list_price_minor, status
FROM staging.stg_shop__products p;

CREATE OR REPLACE TABLE sales.dim_stores AS SELECT * FROM staging.stg_stores__stores;

CREATE OR REPLACE TABLE sales.daily_store_sales AS
SELECT date, store_id, COUNT(*) AS orders, ANY_VALUE(customers) AS customers, SUM(net_revenue) AS net_revenue,
  SAFE_DIVIDE(COUNT(*), ANY_VALUE(customers)) AS conversion_rate
FROM sales.fct_orders JOIN `larkspur-raw.stores.footfall` USING (date, store_id)
GROUP BY ALL;

CREATE OR REPLACE VIEW sales.category_margin AS
FROM sales.fct_order_lines
|> JOIN sales.dim_products USING (sku)
|> JOIN sales.dim_dates USING (date)
|> AGGREGATE SUM(net_revenue) AS net_revenue, SUM(cost_of_goods) AS cost_of_goods, SUM(gross_margin) AS gross_margin
   GROUP BY fiscal_period, category;
