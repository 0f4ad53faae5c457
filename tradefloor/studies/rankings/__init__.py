"""Which agent is best over many markets, and whether that is more than luck."""
