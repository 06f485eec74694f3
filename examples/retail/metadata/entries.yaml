kind: entries
entries:
  larkspur-analytics.finance.daily_revenue:
    aspects:
      service-level:
        tier: GOLD
        ready_by: "05:30"
        late_after_minutes: 20
        agreed_on: 2026-09-01
        readers:
          - {team: Finance, uses_it_for: The morning dashboard}
          - {team: Trading, uses_it_for: The weekly trading meeting}
        runbooks:
          late: https://wiki.larkspur.example/runbooks/daily-revenue
  projects/_portal/locations/global/entryGroups/dashboards/entries/finance-morning:
    custom:
      type: _portal.global.dashboard
      display_name: Finance morning dashboard
      description: Yesterday's revenue by country and channel. Finance reads it at 06:00 UTC.
      system: Looker
      fqn: custom:dashboards.finance-morning
    aspects:
      ownership: {team: Finance Analytics}
