"""`python -m tradefloor`."""

from tradefloor.cli import main

main()
