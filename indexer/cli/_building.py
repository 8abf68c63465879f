"""The options of the commands that build."""

from collections.abc import Callable

import click

from indexer.cli._common import index_option, json_option

folders_argument = click.argument("folders", nargs=-1, metavar="[FOLDER]...")
methods_option = click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME[:KEY=VALUE,...]",
    help="A method to add: appearance (the default), words, semantic, watershed or sieve.",
)
exclude_option = click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Leave these out, now and later."
)


def build_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        folders_argument,
        methods_option,
        click.option("--jobs", type=int, metavar="N", help="Worker processes. Default: all cores."),
        exclude_option,
        click.option("--scheduler", metavar="ADDRESS", help="Describe on this Dask cluster."),
        index_option,
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
