version: 1
scenario:
  name: liquidity_crisis
  description: >-
    Books empty and volatility soars for five weeks; earnings sag and then mend.
    Measured on tf-1, against the same market without it, shares stand at -10.8% on day 50,
    -20.0% at the furthest (day 73) and -2.0% on day 251.
  shocks:
    - {target: market.liquidity, operation: multiply, value: 0.4, at: 50, duration: 25, shape: hold}
    - {target: macro.vix, operation: multiply, value: 3.5, at: 50, duration: 25, shape: hold}
    - {target: market.earnings, operation: multiply, value: 0.85, at: 50, duration: 42, shape: ramp}
    - {target: market.earnings, operation: multiply, value: 1.176471, at: 92, duration: 84, shape: ramp}
  transmission:
    - {target: macro.corporate_yield, operation: add, value: 0.005, at: 50, duration: 25, shape: hold}
