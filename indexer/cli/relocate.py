"""`lookalike relocate`."""

from pathlib import Path

import click

import indexer
from indexer.cli._common import echo_json, index_option, json_option, printable


@click.command("relocate")
@click.argument("old")
@click.argument("new")
@index_option
@json_option
def command(old: str, new: str, index: Path | None, as_json: bool) -> None:
    """Follow a folder or drive that has moved.

    Every indexed folder at or under OLD is looked for under NEW. No picture is read.
    """
    moved = indexer.relocate(old, new, index)
    if as_json:
        echo_json({"moved": moved})
    else:
        click.echo(printable(f"{moved:,} images are now under {new}."))
