version: 1
scenario:
  name: oil_price_spike
  description: >-
    Oil jumps by 40% and stays there, feeding inflation and credit costs.
    Measured on tf-1, against the same market without it, shares stand at -0.4% on day 50, -7.8%
    at the furthest (day 210) and -7.8% on day 251.
  shocks:
    - {target: commodity.oil, operation: multiply, value: 1.4, at: 50, shape: permanent}
  transmission:
    - {target: macro.inflation, operation: add, value: 0.015, at: 55, duration: 20, shape: ramp}
    - {target: macro.corporate_yield, operation: add, value: 0.005, at: 55, shape: permanent}
