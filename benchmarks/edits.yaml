# Model-written and model-labelled edits of dbt's jaffle_shop and of Mozilla's bigquery-etl.
# An edit is: its label, the table that it breaks, then pairs of a text and what replaces it.
# A text matches across any white space, at its first place or, after "every ", at all of them.
# Edits alternate between the half that was tuned on and the half that was kept back.
dbt:
  stg_payments:
    - [breaks, orders, "100 as amount", "100 as dollars"]
    - [breaks, orders, "payment_method,", ""]
    - [breaks, customers, "order_id,", "order_id as order_ref,"]
    - [breaks, customers, "amount / 100 as amount", "amount / 100"]
    - [alters, "", "/ 100", "/ 1000"]
    - [alters, "", "from source", "from source where amount > 0"]
    - [harmless, "", "id as payment_id,", "id as payment_id, amount as cents,"]
    - [harmless, "", "every renamed", "cleaned"]
    - [harmless, "", "amount / 100 as amount", "AMOUNT/100 /* cents */ amount"]
    - [harmless, "", "from source", "from source as s"]
  stg_orders:
    - [breaks, customers, "user_id as customer_id", "user_id"]
    - [breaks, orders, "order_date, status", "order_date"]
    - [breaks, orders, "order_date,", "order_date as ordered_on,"]
    - [breaks, customers, "id as order_id,", "id as order_id, 0 as amount,"]
    - [alters, "", "user_id as customer_id", "coalesce(user_id, 0) as customer_id"]
    - [alters, "", "select id", "select distinct id"]
    - [harmless, "", "order_date, status", "status, order_date"]
    - [harmless, "", "order_date,", "order_date, extract(year from order_date) as order_year,"]
    - [harmless, "", "select id", "-- One row for each order.\nSELECT id"]
    - [harmless, "", "order_date,", "source.order_date as order_date,"]
  stg_customers:
    - [breaks, customers, "first_name, last_name", "concat(first_name, last_name) as full_name"]
    - [breaks, customers, "select * from renamed", "select * except (last_name) from renamed"]
    - [harmless, "", "first_name,", "first_name, upper(last_name) as sort_name,"]
    - [harmless, "", "every source", "raw"]
  orders:
    - [breaks, daily_orders, "total_amount as amount", "total_amount as order_total"]
    - [breaks, daily_orders, "orders.status,", ""]
    - [breaks, orders, "sum(amount) as total_amount", "sum(amount) as paid"]
    - [alters, "", "left join", "inner join"]
    - [alters, "", "'coupon'", "'voucher'"]
    - [harmless, "", "every total_amount", "paid"]
    - [harmless, "", "orders.status,", "orders.status, orders.status = 'returned' as is_returned,"]
    - [harmless, "", "left join", "left outer join"]
    - [harmless, "", "sum(amount) as", "count(*) as payments, sum(amount) as", "orders.status,", "orders.status, order_payments.payments,"]
  customers:
    - [breaks, customers, "min(order_date) as first_order,", ""]
    - [alters, "", "count(order_id)", "count(distinct order_id)"]
    - [harmless, "", "every customer_payments", "paid"]
    - [harmless, "", "from customers left", "from customers c left", "every customers.", "c."]
  daily_orders:
    - [alters, "", "GROUP BY 1, 2", "GROUP BY 1, 2 HAVING COUNT(*) > 1"]
    - [harmless, "", "COUNT(*) AS total_orders,", "COUNT(*) AS total_orders, SUM(total_amount) AS revenue,"]
    - [harmless, "", "COUNT(*) AS total_orders,", "count(*) total_orders"]
bigquery-etl:
  firefox_desktop_derived/desktop_engagement_aggregates_v1/query.sql:
    - [breaks, firefox_desktop.desktop_engagement_aggregates, "every first_seen_date,", ""]
    - [breaks, firefox_desktop.desktop_engagement_aggregates, "attribution_medium,", "attribution_medium AS medium,"]
    - [breaks, firefox_desktop.desktop_engagement_aggregates, "AS dau,", "AS dau, 'all' AS lifecycle_stage,"]
    - [alters, "", "COUNTIF(is_wau)", "COUNTIF(is_mau)"]
    - [harmless, "", "AS dau,", "AS dau, COUNT(*) AS profiles,"]
  relay/active_subscription_ids/view.sql:
    - [breaks, relay.active_subscription_ids, "active_subscription_ids_live.*", "active_subscription_ids_live.*, 1 AS is_live"]
    - [alters, "", "> max_active_date", ">= max_active_date"]
    - [harmless, "", "CROSS JOIN", "-- The table lags behind.\ncross join"]
  default_browser_agent/default_browser/view.sql:
    - [breaks, default_browser_agent_derived.default_browser_agg_v1, "client_id )", "client_id, build_channel )"]
    - [breaks, default_browser_agent_derived.default_browser_agg_by_os_v1, "client_id )", "client_id, os_version )"]
    - [harmless, "", "REPLACE(", "replace ("]
  firefox_accounts_derived/fxa_delete_events_v1/query.sql:
    - [breaks, firefox_accounts.fxa_delete_events, "AS hmac_user_id", "AS user_id_hmac"]
    - [breaks, firefox_accounts.fxa_delete_events, "`timestamp` AS submission_timestamp", "`timestamp`"]
    - [alters, "", "SHA256(", "SHA512("]
    - [harmless, "", "every hmac_key", "secret_key"]
    - [harmless, "", "AS user_id,", "AS user_id, jsonPayload.fields.event AS event,"]
    - [harmless, "", "'activityEvent'", "\"activityEvent\""]
  telemetry_derived/fx_health_ind_antivirus_v1/query.sql:
    - [breaks, telemetry.fx_health_ind_antivirus, "every normalized_os,", ""]
    - [alters, "", "every normalized_os,", "normalized_os, normalized_channel,"]
    - [harmless, "", "AS unique_clients", "AS unique_clients, COUNT(*) AS pings"]
  accounts_db_external/fxa_oauth_clients_v1/query.sql:
    - [breaks, accounts_db.fxa_oauth_clients, "createdAt,", "createdAt AS created_at,"]
    - [breaks, accounts_db.fxa_oauth_clients, "AS id, name,", "AS id,"]
    - [alters, "", "TO_HEX(id)", "TO_BASE64(id)"]
    - [harmless, "", "AS id,", "AS id, LOWER(name) AS slug,"]
  org_mozilla_broken_site_report_derived/broken_site_root_domain_daily_aggregates_v1/query.sql:
    - [breaks, org_mozilla_broken_site_report_derived.broken_site_root_domain_weekly_trend_v1, "AS daily_domain_reports", "AS reports_a_day"]
    - [breaks, org_mozilla_broken_site_report_derived.broken_site_root_domain_weekly_trend_v1, "every root_domain", "site"]
    - [alters, "", "ORDER BY submission_timestamp", "ORDER BY submission_timestamp DESC"]
    - [harmless, "", "WITH reports", "WITH deduplicated", "FROM reports", "FROM deduplicated"]
    - [harmless, "", "ORDER BY submission_timestamp", "ORDER BY submission_timestamp ASC"]
  telemetry_derived/desktop_engagement_v1/query.sql:
    - [breaks, telemetry.desktop_engagement, "every attribution_medium,", ""]
    - [alters, "", "= @submission_date", "= @submission_date AND is_desktop"]
    - [harmless, "", "COUNTIF(is_dau) AS dau,", "", "COUNTIF(is_wau) AS wau,", "COUNTIF(is_wau) AS wau, COUNTIF(is_dau) AS dau,"]
  messaging_system/onboarding_users_last_seen/view.sql:
    - [breaks, messaging_system_derived.onboarding_exact_mau28_by_dimensions_v1, "AS days_since_seen", "AS days_away"]
    - [breaks, messaging_system_derived.onboarding_exact_mau28_by_dimensions_v1, "days_since_seen, *", "days_since_seen, * EXCEPT (locale)"]
    - [harmless, "", "days_since_seen,", "days_since_seen, BIT_COUNT(days_seen_bits) AS days_active,"]
  telemetry_derived/filled_login_clients_aggregates_v1/query.sql:
    - [breaks, telemetry.filled_credentials_aggregates, "AS fill_counts", "AS fills"]
    - [alters, "", "sample_id = 0", "sample_id = 1"]
    - [harmless, "", "AS m CROSS", "AS pings CROSS", "m.client_info", "pings.client_info"]
    - [harmless, "", ") AS p WHERE", ") AS result WHERE", "p.value", "result.value", "p.key", "result.key"]
  org_mozilla_firefox_beta/client_deduplication/view.sql:
    - [breaks, fenix.client_deduplication, "AS ping_info )", "AS ping_info ), 'beta' AS own_channel"]
    - [harmless, "", "SELECT", "/* The columns of the ping. */ select"]
  fenix/nimbus_recorded_targeting_context/view.sql:
    - [alters, "", "MAX(submission_date)", "MIN(submission_date)"]
    - [harmless, "", ") ld", ") AS latest", "every ld.", "latest."]
    - [harmless, "", "every latest_date", "last_day"]
  hubs_derived/active_subscription_ids_live/view.sql:
    - [breaks, hubs.active_subscription_ids, "active_date, subscription_id,", "active_date AS day, subscription_id,"]
    - [breaks, hubs_derived.active_subscription_ids_v1, "active_date, subscription_id,", "subscription_id,"]
    - [alters, "", "- 1)", "- 2)"]
  firefox_desktop_derived/baseline_active_users_aggregates_v2/query.sql:
    - [breaks, firefox_desktop.baseline_active_users_aggregates, "os_grouped,", ""]
    - [alters, "", "city,", ""]
    - [harmless, "", "AS mau,", "AS mau, COUNT(*) AS profiles,"]
  telemetry/mobile_event/view.sql:
    - [breaks, telemetry.telemetry_mobile_event_parquet_v2, "* REPLACE", "* EXCEPT (arch) REPLACE"]
    - [alters, "", "LOWER(client_id)", "UPPER(client_id)"]
  telemetry_derived/filled_address_clients_aggregates_v1/query.sql:
    - [breaks, telemetry.filled_credentials_aggregates, "AS clients,", "AS users,"]
    - [harmless, "", "AS fill_counts", "AS fill_counts, COUNT(DISTINCT sample_id) AS samples"]
  telemetry_derived/fx_health_ind_page_reloads_v1/query.sql:
    - [breaks, telemetry.fx_health_ind_page_reloads, "normalized_channel,", "normalized_channel AS channel,"]
    - [harmless, "", "('%reload%')", "( '%reload%' ) -- Any kind.\n"]
  telemetry_derived/fx_health_ind_vid_plybck_by_os_version_v1/query.sql:
    - [breaks, telemetry.fx_health_ind_vid_plybck_by_os_version, "normalized_os,", "LOWER(normalized_os) AS os,"]
    - [alters, "", "60000", "1000"]
  telemetry_derived/addons_v2/query.sql:
    - [breaks, telemetry.addons_v2, "AS submission_date,", "AS day,"]
    - [harmless, "", "value.version,", "value.version, value.description,"]
