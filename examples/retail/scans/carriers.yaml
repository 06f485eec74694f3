kind: scan
name: deliveries-dq
table: lake.curated.deliveries
executionSpec: {field: loaded_at}
dataQualitySpec:
  rules:
    - name: has-postcode
      description: A parcel without one is left out of the report by region.
      column: postcode
      dimension: COMPLETENESS
      threshold: 0.95
      nonNullExpectation: {}
    - name: parcel-id-unique
      column: parcel_id
      dimension: UNIQUENESS
      uniquenessExpectation: {}
---
kind: scan
name: freight-bills-dq
table: lake.curated.freight_bills
executionSpec: {field: loaded_at}
dataQualitySpec:
  rules:
    - name: usual-price
      dimension: ACCURACY
      rowConditionExpectation: {sqlExpression: billed_minor / parcels BETWEEN 200 AND 700}
