version: 1
scenario:
  name: geopolitical_conflict
  description: >-
    A conflict brings six weeks of fear, thin books and dear credit, and lasting dear oil.
    Measured on tf-1, against the same market without it, shares stand at -12.0% on day 50,
    -13.5% at the furthest (day 63) and -1.2% on day 251.
  shocks:
    - {target: macro.vix, operation: multiply, value: 1.8, at: 50, duration: 30, shape: hold}
    - {target: market.liquidity, operation: multiply, value: 0.65, at: 50, duration: 20, shape: hold}
  transmission:
    - {target: macro.corporate_yield, operation: add, value: 0.02, at: 50, duration: 30, shape: hold}
    - {target: commodity.oil, operation: multiply, value: 1.25, at: 52, shape: permanent}
