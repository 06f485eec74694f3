-- Takes the shop's new orders from the lake.
INSERT INTO `larkspur-raw.shop.orders`
  (order_id, customer_id, channel, status, amount_minor, currency, created_at, shipped_at, ingested_at)
SELECT order_id, customer_id, channel, status, amount_minor, 'EUR', created_at, shipped_at, ingested_at
FROM lake.curated.online_orders
WHERE ingested_at > (SELECT MAX(ingested_at) FROM `larkspur-raw.shop.orders`);
