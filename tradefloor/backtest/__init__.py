"""Real bars in place of the simulator: backtests on files, and paper trading on a feed."""
