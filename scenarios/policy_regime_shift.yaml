version: 1
scenario:
  name: policy_regime_shift
  description: Tariffs rise by eight points for good, and prices and credit costs follow.
  shocks:
    - {target: policy.tariff_rate, operation: add, value: 0.08, at: 40, shape: permanent}
  transmission:
    - {target: macro.inflation, operation: add, value: 0.004, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.005, at: 50, shape: permanent}
