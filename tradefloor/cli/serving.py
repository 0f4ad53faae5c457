"""The `mcp` command."""

import sys

import typer

from tradefloor.cli.output import print_error
from tradefloor.core.errors import TradefloorError, require

commands = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@commands.command()
def mcp() -> None:
    """Serve the simulator to an MCP client, on standard input and output."""
    require("mcp", "mcp")
    from tradefloor.integrations.serving import serve
    from tradefloor.mcp.server import simulator_server

    serve(simulator_server())


def main() -> None:
    """`tradefloor-mcp`: the same command as one word, for clients that take no arguments."""
    try:
        commands(prog_name="tradefloor-mcp")
    except TradefloorError as error:
        print_error(error)
        sys.exit(error.exit_status)
