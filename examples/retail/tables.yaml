# A table is [description, columns], with options third: team, labels, contacts, view, overview,
# shards for a number of daily tables, and bare for columns without descriptions.
# A staging table names the raw table that it cleans.
teams:
  Checkout: checkout-oncall@larkspur.example
  Customer Insight: "#customer-insight-help"
  Data Platform: data-platform-oncall@larkspur.example
  Finance Analytics: finance-data-oncall@larkspur.example
  Growth: "#growth-data"
  Payments: payments-oncall@larkspur.example
  Supply Chain: supply-data-oncall@larkspur.example
  Trading: trading-data-oncall@larkspur.example

# Recent queries, where it is not a made-up number that suits the layer.
queries: {fct_orders: 5400, daily_revenue: 2100, dim_customers: 1700, churn_scores_v2: 310, email_sends: 95, orders_backup_old: 0}

personal_data: {email: CONTACT, phone: CONTACT, full_name: NAME, address.line_1: ADDRESS, address.postcode: ADDRESS}

datasets:
  larkspur-raw.shop:
    description: The web shop's database, copied every 15 minutes.
    layer: raw
    refresh: {frequency: Every 15 minutes}
    team: Checkout
    classification: confidential
    retention: 7 years
    tables:
      orders: [Every order as the shop stores it. Test orders are included., order_id customer_id channel status amount_minor currency promotion_code created_at shipped_at ingested_at]
      order_lines: [One row per product on an order., order_line_id order_id sku quantity amount_minor discount_minor tax_minor _loaded_at]
      customers: [Accounts and guest buyers., customer_id email full_name phone address consent_marketing created_at updated_at _loaded_at]
      carts: ["Carts, whether or not they became an order.", cart_id customer_id items status updated_at _loaded_at]
      products: [The range as the shop shows it., sku name brand category list_price_minor currency status updated_at _loaded_at, {team: Trading}]
      promotions: [Discount codes and their terms., promotion_code name discount_minor campaign_id created_at closed_at _loaded_at, {team: Growth}]
      returns: [Returns that customers have announced., return_id order_line_id quantity reason status created_at _loaded_at]
      reviews: [Product reviews before moderation., sku customer_id rating review_text created_at _loaded_at]
      loyalty_points: [Points earned and spent., customer_id order_id points reason created_at _loaded_at, {team: Customer Insight}]
  larkspur-raw.payments:
    description: Daily files from the payment provider.
    layer: raw
    refresh: {frequency: Daily, refreshTime: "03:00 UTC"}
    team: Payments
    classification: restricted
    retention: 10 years
    tables:
      charges: [Attempts to take a payment., payment_id order_id method status amount_minor fee_minor currency created_at _loaded_at]
      refunds: [Money paid back to customers., refund_id payment_id order_line_id amount_minor currency reason created_at _loaded_at]
      payouts: [Transfers from the provider to our bank., payout_id amount_minor fee_minor currency date status _loaded_at]
      disputes: [Chargebacks and their outcomes., payment_id reason status amount_minor currency created_at closed_at _loaded_at]
      fx_rates: [Closing exchange rates., date currency rate_to_eur _loaded_at, {team: Finance Analytics}]
  larkspur-raw.erp:
    description: Nightly extract of the stock and purchasing system.
    layer: raw
    team: Supply Chain
    classification: internal
    tables:
      suppliers: [Companies that we buy from., supplier_id name country lead_time_days status _loaded_at]
      purchase_orders: [What we have ordered from suppliers., purchase_order_id supplier_id sku quantity unit_cost_minor currency due_date status _loaded_at]
      stock_levels: [Stock per product and warehouse at midnight., date warehouse_id sku on_hand reserved _loaded_at]
      warehouses: [Our warehouses., warehouse_id name city country _loaded_at]
      shipments: [Parcels and their progress., shipment_id order_id warehouse_id carrier status shipped_at delivered_at _loaded_at]
  larkspur-raw.stores:
    description: Uploads from the tills, after closing time.
    layer: raw
    contacts: [[Data owner, Retail Operations, retail-ops@larkspur.example], [On-call, Store systems desk, store-systems@larkspur.example]]
    tables:
      stores: [Our stores., store_id name city country opened_on _loaded_at]
      till_receipts: [Sales at the till., order_id store_id till_id customer_id items amount_minor currency method created_at _loaded_at]
      footfall: [Door counts per day., date store_id customers _loaded_at]
  larkspur-raw.web:
    description: Tracking from the site and the app, and spend from advertising platforms.
    layer: raw
    tables:
      events: ["Every tracked action, streamed.", event_id event_name event_at session_id customer_id page_url device items, {labels: {team: growth}}]
      searches: [Searches on the site., session_id search_term clicks event_at, {labels: {team: growth}}]
      app_hits: ["Screens opened in the app, one table a day.", session_id customer_id event_name event_at device, {shards: 7, labels: {team: growth-team}}]
      ad_spend: [Spend per campaign and day., date platform campaign_id impressions clicks spend _loaded_at, {labels: {owner: growth}}]
      email_sends: [Marketing mail that went out., campaign_id customer_id email status event_at _loaded_at]
  larkspur-raw.support:
    description: Export from the help desk.
    layer: raw
    tables:
      tickets: [Customers' questions and complaints., ticket_id customer_id order_id agent_queue reason status created_at closed_at _loaded_at, {labels: {owner: customer-insight}}]
      satisfaction_surveys: ["", ticket_id rating review_text created_at _loaded_at]

  larkspur-analytics.staging:
    description: One cleaned view per raw table. Build on these, not on raw.
    layer: staging
    team: Data Platform
    classification: internal
    staged: [shop.orders, shop.order_lines, shop.customers, shop.products, shop.promotions, shop.returns, shop.loyalty_points,
      payments.charges, payments.refunds, payments.payouts, payments.fx_rates, erp.suppliers, erp.purchase_orders,
      erp.stock_levels, erp.shipments, stores.stores, stores.till_receipts, web.events, web.ad_spend, support.tickets]

  larkspur-analytics.sales:
    description: Orders, products and stores, ready for analysis.
    layer: mart
    team: Trading
    classification: internal
    retention: 7 years
    tables:
      fct_orders:
        - One row per paid order, online and in stores. Test orders are left out.
        - order_id customer_id store_id channel status date gross_revenue refunds net_revenue cost_of_goods gross_margin currency promotion_code created_at shipped_at
        - team: Trading
          labels: {tier: gold, refresh: hourly}
          contacts: [[Steward, Trading data stewards, trading-data@larkspur.example]]
          overview: <p>Start here for any question about sales. Amounts are in euros at the rate of the order's day.</p><ul><li>Refunds count against the day of the <strong>order</strong>. Finance books them on the day of the refund, in <code>finance.daily_revenue</code>.</li><li>Store sales arrive after closing, so today shows only online orders.</li></ul>
      fct_order_lines: [One row per product on a paid order., order_line_id order_id sku date quantity gross_revenue net_revenue cost_of_goods gross_margin]
      fct_returns: [Returned units and why they came back., return_id order_line_id sku date quantity reason refunds]
      dim_products: [Every product that was ever on sale., sku name brand category supplier_id list_price_minor status]
      dim_stores: [Stores with their place and opening day., store_id name city country opened_on]
      dim_dates: [The calendar with fiscal periods., date fiscal_period is_holiday, {team: Data Platform}]
      daily_store_sales: [Sales and footfall per store and day., date store_id orders customers net_revenue conversion_rate]
      category_margin: [Margin per range and fiscal period., fiscal_period category net_revenue cost_of_goods gross_margin, {view: true}]
  larkspur-analytics.finance:
    description: What the month-end close and the board report are made from.
    layer: mart
    refresh: {frequency: Daily, refreshTime: "05:00 UTC"}
    team: Finance Analytics
    classification: confidential
    retention: 10 years
    tables:
      daily_revenue:
        - Revenue per day, country and channel. Feeds the finance dashboard at 06:00 UTC.
        - date country channel orders gross_revenue refunds net_revenue
        - {team: Finance Analytics, labels: {tier: gold, refresh: daily}, overview: "<p>Refunds count on the day they are paid, so a day can be negative. Closed fiscal periods never change.</p>"}
      fct_payments: [Successful payments with the provider's fees., payment_id order_id payout_id date method amount_minor fee_minor currency]
      fct_refund_lines: [One row per refunded order line., refund_id order_line_id order_id sku date reason amount_minor currency refunds, {team: Finance Analytics, labels: {owner: payments, tier: gold}}]
      payout_reconciliation: [Each payout against the payments that make it up., payout_id date amount_minor fee_minor variance_minor currency, {team: Payments, bare: true}]
      vat_by_country: [Tax owed per country and fiscal period., fiscal_period country tax_minor currency]
      invoices: [Invoices to trade customers in the EU., invoice_id order_id customer_id date due_date amount_minor tax_minor currency status]
  larkspur-analytics.finance_uk:
    description: The books of the UK company.
    layer: mart
    location: europe-west2
    team: Finance Analytics
    classification: confidential
    tables:
      invoices: [Invoices to trade customers in the UK., invoice_id order_id customer_id date due_date amount_minor tax_minor currency status]
  larkspur-analytics.customer:
    description: Who our customers are and how they behave.
    layer: mart
    team: Customer Insight
    classification: restricted
    retention: 3 years after the last order
    tables:
      dim_customers: ["One row per customer, with contact details.", customer_id email full_name phone address consent_marketing loyalty_tier segment first_order_at, {labels: {tier: gold}}]
      customer_lifetime_value: [What each customer has spent so far., customer_id orders lifetime_value first_order_at segment]
      cohort_retention: [How each month's new customers keep ordering., cohort_month date customers retention_rate]
      fct_support_tickets: [Tickets with their order and rating., ticket_id customer_id order_id agent_queue reason rating created_at closed_at]
  larkspur-analytics.supply:
    description: Stock, suppliers and delivery.
    layer: mart
    team: Supply Chain
    classification: internal
    tables:
      stock_cover: [How long today's stock will last., date warehouse_id sku on_hand reserved days_of_cover]
      supplier_scorecard: [Punctuality and cost per supplier., fiscal_period supplier_id on_time_rate lead_time_days cost_of_goods]
      fct_shipments: [Parcels from dispatch to the door., shipment_id order_id warehouse_id carrier shipped_at delivered_at]
  larkspur-analytics.marketing:
    description: Traffic and what campaigns bring in.
    layer: mart
    team: Growth
    classification: internal
    tables:
      fct_sessions: [One row per visit., session_id customer_id date device campaign_id orders]
      campaign_performance: [Spend against revenue per campaign and day., date platform campaign_id spend clicks orders attributed_revenue]
      newsletter_audience: [Whom the next newsletter goes to., recipient greeting mail_domain segment]
      checkout_funnel: [Where visitors drop out., date event_name sessions conversion_rate, {view: true, team: Checkout}]
  larkspur-analytics.sandbox:
    description: Experiments. Nothing here is maintained.
    layer: sandbox
    tables:
      churn_scores_v2: [Output of a churn model. Somebody's dashboard still reads it., customer_id churn_score date]
      orders_backup_old: ["", order_id customer_id status amount_minor currency created_at]
      black_friday_forecast: ["", date category orders net_revenue]
