version: 1
scenario:
  name: curve_shock
  description: Every yield, from the policy rate to corporate debt, rises by two points at once.
  shocks:
    - {target: macro.policy_rate, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.treasury_2y, operation: add, value: 0.02, at: 50, shape: permanent}
    - {target: macro.treasury_10y, operation: add, value: 0.02, at: 50, shape: permanent}
