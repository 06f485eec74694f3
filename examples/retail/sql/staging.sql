-- One cleaned view for each raw table: the row that was loaded last, for each key.

CREATE OR REPLACE VIEW staging.stg_shop__orders AS
SELECT * FROM `larkspur-raw.shop.orders`
WHERE channel != 'TEST'
QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY ingested_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__order_lines AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.order_lines`
QUALIFY ROW_NUMBER() OVER (PARTITION BY order_line_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__customers AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.customers`
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__products AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.products`
QUALIFY ROW_NUMBER() OVER (PARTITION BY sku ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__promotions AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.promotions`
QUALIFY ROW_NUMBER() OVER (PARTITION BY promotion_code ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__returns AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.returns`
QUALIFY ROW_NUMBER() OVER (PARTITION BY return_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_shop__loyalty_points AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.shop.loyalty_points`
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id, order_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_payments__charges AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.payments.charges`
QUALIFY ROW_NUMBER() OVER (PARTITION BY payment_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_payments__refunds AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.payments.refunds`
QUALIFY ROW_NUMBER() OVER (PARTITION BY refund_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_payments__payouts AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.payments.payouts`
QUALIFY ROW_NUMBER() OVER (PARTITION BY payout_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_payments__fx_rates AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.payments.fx_rates`
QUALIFY ROW_NUMBER() OVER (PARTITION BY date, currency ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_erp__suppliers AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.erp.suppliers`
QUALIFY ROW_NUMBER() OVER (PARTITION BY supplier_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_erp__purchase_orders AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.erp.purchase_orders`
QUALIFY ROW_NUMBER() OVER (PARTITION BY purchase_order_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_erp__stock_levels AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.erp.stock_levels`
QUALIFY ROW_NUMBER() OVER (PARTITION BY date, warehouse_id, sku ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_erp__shipments AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.erp.shipments`
QUALIFY ROW_NUMBER() OVER (PARTITION BY shipment_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_stores__stores AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.stores.stores`
QUALIFY ROW_NUMBER() OVER (PARTITION BY store_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_stores__till_receipts AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.stores.till_receipts`
QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_web__events AS
SELECT * FROM `larkspur-raw.web.events`;

CREATE OR REPLACE VIEW staging.stg_web__ad_spend AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.web.ad_spend`
QUALIFY ROW_NUMBER() OVER (PARTITION BY date, platform, campaign_id ORDER BY _loaded_at DESC) = 1;

CREATE OR REPLACE VIEW staging.stg_support__tickets AS
SELECT * EXCEPT (_loaded_at) FROM `larkspur-raw.support.tickets`
QUALIFY ROW_NUMBER() OVER (PARTITION BY ticket_id ORDER BY _loaded_at DESC) = 1;
