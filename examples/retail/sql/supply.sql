CREATE OR REPLACE TABLE supply.stock_cover AS
WITH pace AS (SELECT sku, SUM(quantity) / 28 AS a_day FROM sales.fct_order_lines WHERE date > CURRENT_DATE() - 28 GROUP BY sku)
SELECT stock.*, SAFE_DIVIDE(on_hand - reserved, a_day) AS days_of_cover
FROM staging.stg_erp__stock_levels stock LEFT JOIN pace USING (sku);

CREATE OR REPLACE TABLE supply.fct_shipments AS SELECT * EXCEPT (status) FROM staging.stg_erp__shipments;
