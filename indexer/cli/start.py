"""`lookalike start`."""

import os
from typing import Any

import click
import platformdirs

from indexer.cli import serve
from indexer.samples import copy_samples


@click.command("start", params=list(serve.command.params))
@click.pass_context
def command(context: click.Context, folders: tuple[str, ...], **options: Any) -> None:
    """Serve folders, or sample photos if none is given.

    The samples get an index of their own, unless one is named.
    """
    if not folders:
        home = platformdirs.user_cache_path("lookalike") / "samples"
        os.environ["LOOKALIKE_INDEX"] = os.environ.get("LOOKALIKE_INDEX") or str(home / "index")
        folders = (str(copy_samples(home / "photos")),)
        click.echo("No folder was given, so these are sample photos.", err=True)
    context.invoke(serve.command, folders=folders, **options)
