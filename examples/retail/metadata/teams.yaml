kind: teams
teams:
  Checkout:
    description: Builds the web shop's basket and checkout, and answers for what they record.
    on_call: checkout-oncall@larkspur.example
    contacts: ["#checkout"]
    members: [admin]
  Finance Analytics:
    description: Closes the month, and reports to the board.
    on_call: finance-data-oncall@larkspur.example
    contacts: ["#finance-data", "https://wiki.larkspur.example/finance-analytics"]
    members: [admin]
  Trading:
    description: Decides the range and its prices.
    on_call: trading-data-oncall@larkspur.example
    contacts: ["#trading-data"]
    members: [admin]
