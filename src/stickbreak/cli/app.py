"""The commands, registered with Typer."""

import typer

from stickbreak.cli.compare import compare
from stickbreak.cli.fit import fit
from stickbreak.cli.options import flattened
from stickbreak.cli.query import query

app = typer.Typer(
    help="A column of numbers in, the posterior over its distribution out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help appears in half the time
    pretty_exceptions_enable=False,
)
for command in (fit, compare, query):
    app.command(no_args_is_help=True)(flattened(command))
