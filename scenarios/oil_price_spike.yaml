version: 1
scenario:
  name: oil_price_spike
  description: Oil jumps by 40% and stays there, feeding inflation and credit costs.
  shocks:
    - {target: commodity.oil, operation: multiply, value: 1.4, at: 50, shape: permanent}
  transmission:
    - {target: macro.inflation, operation: add, value: 0.015, at: 55, duration: 20, shape: ramp}
    - {target: macro.corporate_yield, operation: add, value: 0.005, at: 55, shape: permanent}
