kind: aspect-type
key: _portal.global.service-level
display_name: Service level
description: What the readers of this data can count on.
template:
  recordFields:
    - {name: tier, type: enum, enumValues: [GOLD, SILVER, BRONZE], constraints: {required: true}}
    - {name: ready_by, type: string, annotations: {description: A time of day in UTC.}}
    - {name: late_after_minutes, type: int}
    - {name: agreed_on, type: datetime}
    - name: readers
      type: array
      arrayItems:
        type: record
        recordFields:
          - {name: team, type: string, constraints: {required: true}}
          - {name: uses_it_for, type: string}
    - {name: runbooks, type: map, mapItems: {type: string}}
---
kind: entry-type
key: _portal.global.dashboard
display_name: Dashboard
description: A report that people read, with somebody who answers for it.
required_aspects: [larkspur-analytics.global.ownership]
