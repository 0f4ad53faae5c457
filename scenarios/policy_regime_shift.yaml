version: 1
scenario:
  name: policy_regime_shift
  description: >-
    Tariffs rise by eight points for good, and prices and credit costs follow.
    Measured on tf-1, against the same market without it, shares stand at -4.1% on day 40, -7.8%
    at the furthest (day 190) and -7.8% on day 251.
  shocks:
    - {target: policy.tariff_rate, operation: add, value: 0.08, at: 40, shape: permanent}
  transmission:
    - {target: macro.inflation, operation: add, value: 0.004, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: 0.005, at: 50, shape: permanent}
