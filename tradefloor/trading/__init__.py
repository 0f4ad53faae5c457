"""Orders, accounts, observations, the loop and its scorecards."""
