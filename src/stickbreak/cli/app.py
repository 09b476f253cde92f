"""The commands, registered with Typer."""

import typer

from stickbreak.cli.cluster import cluster
from stickbreak.cli.compare import compare
from stickbreak.cli.fit import fit
from stickbreak.cli.options import flattened
from stickbreak.cli.query import query
from stickbreak.cli.study import study

app = typer.Typer(
    help="A column of numbers in, the posterior over its distribution out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help appears in half the time
    pretty_exceptions_enable=False,
)
for command in (fit, compare, cluster, study, query):
    gist = (command.__doc__ or "").partition("\n")[0]  # Typer would cut it short
    app.command(short_help=gist, no_args_is_help=True)(flattened(command))
