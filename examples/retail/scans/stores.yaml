kind: scan
name: till-sales-dq
description: What the tills upload after closing time.
table: lake.curated.till_sales
executionSpec:
  trigger:
    schedule: {cron: "30 4 * * *"}
dataQualitySpec:
  rules:
    - name: receipt-id-unique
      column: receipt_id
      dimension: UNIQUENESS
      uniquenessExpectation: {}
    - name: sku-well-formed
      column: sku
      dimension: VALIDITY
      regexExpectation: {regex: "^G-[0-9]+$"}
    - name: usual-basket
      column: amount
      dimension: ACCURACY
      statisticRangeExpectation: {statistic: MEAN, minValue: 30, maxValue: 60}
    - name: sku-in-assortment
      dimension: CONSISTENCY
      sqlAssertion:
        sqlStatement: SELECT sku FROM ${data()} WHERE sku NOT IN (SELECT sku FROM lake.curated.assortment)
    - name: every-store-reported
      dimension: VOLUME
      tableConditionExpectation: {sqlExpression: COUNT(DISTINCT store_id) = 4}
---
kind: scan
name: till-sales-profile
table: lake.curated.till_sales
dataProfileSpec: {}
