"""Money is counted in whole units, so that every sum is exact."""

UNITS_PER_DOLLAR = 10_000
