version: 1
scenario:
  name: recession
  description: >-
    Fifteen months of contraction take a third off earnings, which need years to return.
    Measured on tf-1, against the same market without it, shares stand at -14.8% on day 50,
    -43.1% at the furthest (day 298) and +3.6% on day 932.
  shocks:
    - {target: macro.cycle, operation: set, value: contraction, at: 50, duration: 315, shape: hold}
    - {target: macro.growth, operation: set, value: -0.02, at: 50, duration: 315, shape: hold}
    - {target: macro.cycle, operation: set, value: trough, at: 365, duration: 63, shape: hold}
    - {target: macro.cycle, operation: set, value: recovery, at: 428, shape: impulse}
    - {target: market.earnings, operation: multiply, value: 0.65, at: 50, duration: 252, shape: ramp}
    - {target: market.earnings, operation: multiply, value: 1.538462, at: 302, duration: 630, shape: ramp}
  transmission:
    - {target: macro.vix, operation: multiply, value: 3.0, at: 50, duration: 60, shape: hold}
    - {target: macro.corporate_yield, operation: add, value: 0.015, at: 50, shape: permanent}
    - {target: macro.corporate_yield, operation: add, value: -0.015, at: 428, duration: 252, shape: ramp}
