version: 1
scenario:
  name: curve_shock
  description: >-
    Every yield, from the policy rate to corporate debt, rises by two points at once.
    Measured on tf-1, against the same market without it, shares stand at -8.4% on day 50, -8.4%
    at the furthest (day 50) and -8.4% on day 251.
  shocks:
    - {target: macro.policy_rate, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.treasury_2y, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.treasury_10y, operation: add, value: 0.02, at: 50, shape: permanent}
