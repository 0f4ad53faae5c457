version: 1
scenario:
  name: rate_shock
  description: The central bank raises its rate by two points, and companies' borrowing costs follow.
  shocks:
    - {target: macro.policy_rate, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.02, at: 50, shape: permanent}
