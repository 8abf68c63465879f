"""`lookalike forget`."""

from pathlib import Path

import click

import indexer
from indexer.cli._common import echo_json, index_option, json_option, printable


@click.command("forget")
@click.argument("folders", nargs=-1, metavar="[FOLDER]...")
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Drop its signatures.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Stop leaving these out.")
@index_option
@json_option
def command(
    folders: tuple[str, ...],
    methods: tuple[str, ...],
    exclude: tuple[str, ...],
    index: Path | None,
    as_json: bool,
) -> None:
    """Drop folders, methods or exclusions from the index.

    The photos themselves are never touched.
    """
    if not (folders or methods or exclude):
        raise click.UsageError("name a folder, a --method or an --exclude to forget")
    removed = indexer.forget(folders, index, methods=methods, exclude=exclude)
    if as_json:
        echo_json({"removed": removed})
    else:
        named = ", ".join([*folders, *methods, *exclude])
        click.echo(printable(f"Forgot {named}; {removed:,} images removed from the index."))
