"""Running agents over markets, and comparing what they did."""
