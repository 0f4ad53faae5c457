version: 1
scenario:
  name: rate_shock
  description: >-
    The central bank raises its rate by two points, and companies' borrowing costs follow.
    Measured on tf-1, against the same market without it, shares stand at -8.4% on day 50, -8.4%
    at the furthest (day 50) and -8.4% on day 251.
  shocks:
    - {target: macro.policy_rate, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.02, at: 50, shape: permanent}
