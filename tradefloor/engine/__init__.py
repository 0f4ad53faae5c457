"""The market: a pure function of seed, universe, preset, shocks and orders."""
