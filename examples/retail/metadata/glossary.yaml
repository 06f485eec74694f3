kind: glossary
id: retail
name: Larkspur glossary
description: What the words in our reports mean, and which columns hold them.
categories:
  Customers: Who buys from us.
  Customers > Loyalty: Whether they come back.
  Finance: Words of the month-end close.
  Finance > Revenue: What we earn.
  Finance > Revenue > Deductions: What lies between gross and net.
  Marketing: Traffic and campaigns.
  Sales: Orders and products.
  Supply: Stock and delivery.
terms:
- name: Customer
  definition: A person or a company that has an account, or has ordered as a guest.
  category: Customers
  synonyms: [Shopper, Buyer]
  contacts: &insight ["Steward: Customer Insight <customer-insight@larkspur.example>"]
  links: [larkspur-analytics.customer.dim_customers]
- name: Active customer
  definition: A customer with at least one paid order in the last 90 days, online or in a store.
  category: Customers
  synonyms: [Current customer]
  related: [Customer, Churn risk, Retention rate]
  contacts: *insight
  overview: |
    The segments `NEW` and `REGULAR` are active. `LAPSING` and `LOST` are not.

    - An order that was refunded in full still counts.
    - Guests count once for each email address.
  links: [larkspur-analytics.customer.dim_customers.segment]
- name: Marketing consent
  definition: A customer's agreement to get marketing mail. It can be withdrawn at any time.
  category: Customers
  synonyms: [Opt-in]
  contacts: *insight
  links:
  - larkspur-analytics.customer.dim_customers.consent_marketing
  - larkspur-raw.shop.customers.consent_marketing
- name: Customer lifetime value
  definition: The net revenue from one customer so far. It is no forecast.
  category: Customers > Loyalty
  synonyms: [CLV, LTV]
  related: [Net revenue]
  contacts: *insight
  links: [larkspur-analytics.customer.customer_lifetime_value.lifetime_value]
- name: Retention rate
  definition: The share of a month's new customers who order again in a later month.
  category: Customers > Loyalty
  synonyms: [Repeat rate]
  links: [larkspur-analytics.customer.cohort_retention.retention_rate]
- name: Churn risk
  definition: The estimated chance that a customer places no order in the next 180 days.
  category: Customers > Loyalty
  synonyms: [Churn score]
- name: Loyalty tier
  definition: A customer's level in the loyalty scheme, by the points of the last twelve months.
  category: Customers > Loyalty
  links: [larkspur-analytics.customer.dim_customers.loyalty_tier]

- name: Gross revenue
  definition: The value of paid orders before refunds, without tax, in euros.
  category: Finance > Revenue
  synonyms: [Gross sales, GMV]
  contacts: &finance ["Steward: Finance Analytics <finance-data@larkspur.example>"]
  links:
  - larkspur-analytics.finance.daily_revenue.gross_revenue
  - larkspur-analytics.sales.fct_orders.gross_revenue
- name: Net revenue
  definition: Gross revenue less refunds, without tax, in euros. This is the figure that the board sees.
  category: Finance > Revenue
  synonyms: [Net sales, Top line]
  related: [Gross revenue, Refund, Gross margin]
  contacts: *finance
  overview: |
    **Net revenue = gross revenue - refunds**

    Two tables date refunds differently, so their daily figures differ:

    | Table | A refund counts on |
    |---|---|
    | `sales.fct_orders` | the day of the order |
    | `finance.daily_revenue` | the day it is paid |
  links:
  - larkspur-analytics.finance.daily_revenue.net_revenue
  - larkspur-analytics.sales.daily_store_sales.net_revenue
  - larkspur-analytics.sales.fct_orders.net_revenue
- name: Turnover
  definition: Sales with tax, before refunds, as the old board report showed them.
  category: Finance > Revenue
  status: deprecated
  replacement: Net revenue
- name: Refund
  definition: Money paid back to a customer for an order line, without tax.
  category: Finance > Revenue > Deductions
  related: [Return]
  contacts: *finance
  links:
  - larkspur-analytics.finance.fct_refund_lines
  - larkspur-analytics.finance.daily_revenue.refunds
  - larkspur-analytics.sales.fct_orders.refunds
- name: Chargeback
  definition: A payment that the customer's bank takes back after a dispute.
  category: Finance > Revenue > Deductions
  related: [Refund]
  links: [larkspur-raw.payments.disputes]
- name: Cost of goods sold
  definition: What we paid suppliers for the units that were sold, in euros.
  category: Finance
  synonyms: [COGS, Cost of goods]
  contacts: *finance
  links: [larkspur-analytics.sales.fct_orders.cost_of_goods]
- name: Gross margin
  definition: Net revenue less the cost of goods sold. It is an amount, and no percentage.
  category: Finance
  related: [Cost of goods sold]
  contacts: *finance
  links:
  - larkspur-analytics.sales.category_margin.gross_margin
  - larkspur-analytics.sales.fct_orders.gross_margin
- name: Fiscal period
  definition: One of the twelve parts of our financial year, which starts in February.
  category: Finance
  links: [larkspur-analytics.sales.dim_dates.fiscal_period]
- name: Payout
  definition: One transfer from the payment provider to our bank, after its fees.
  category: Finance
  synonyms: [Settlement]
  links: [larkspur-analytics.finance.payout_reconciliation]

- name: Paid order
  definition: An order whose payment has succeeded. Test orders never count.
  category: Sales
  contacts: &trading ["Steward: Trading data stewards <trading-data@larkspur.example>"]
  links: [larkspur-analytics.sales.fct_orders]
- name: Sales channel
  definition: "Where an order was placed: on the site, in the app or in a store."
  category: Sales
  contacts: *trading
  links: [larkspur-analytics.sales.fct_orders.channel]
- name: Stock keeping unit
  definition: One product in one size and colour.
  category: Sales
  synonyms: [SKU]
  links: [larkspur-analytics.sales.dim_products.sku]
- name: Return
  definition: Units that a customer sends back. A return usually leads to a refund.
  category: Sales
  links: [larkspur-analytics.sales.fct_returns]

- name: Session
  definition: What one visitor does on the site or in the app, until 30 minutes pass without an event.
  category: Marketing
  synonyms: [Visit]
  links: [larkspur-analytics.marketing.fct_sessions]
- name: Visit
  definition: Marketing's word for a session.
  category: Marketing
- name: Conversion rate
  definition: Paid orders divided by sessions. In stores, they are divided by the door count.
  category: Marketing
  synonyms: [CVR]
  related: [Session, Paid order]
  links: [larkspur-analytics.marketing.checkout_funnel.conversion_rate]

- name: Days of cover
  definition: How long the stock will last at the pace of the last four weeks.
  category: Supply
  synonyms: [Stock cover]
  links: [larkspur-analytics.supply.stock_cover.days_of_cover]
- name: Lead time
  definition: The days from a purchase order to its arrival in a warehouse.
  category: Supply
  links:
  - larkspur-analytics.supply.supplier_scorecard.lead_time_days
  - larkspur-raw.erp.suppliers.lead_time_days
