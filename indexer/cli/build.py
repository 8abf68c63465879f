"""`lookalike build`."""

import contextlib
import sys
from typing import Any

import click

import indexer
from indexer.cli._building import build_options
from indexer.cli._terminal import Terminal


@click.command("build")
@build_options
@click.option("--retry", is_flag=True, help="Try failed files again, although unchanged.")
def command(as_json: bool, **options: Any) -> None:
    """Index folders, or bring the index up to date.

    Only what was added, changed or deleted is handled. With no FOLDER, all the folders that the
    index knows are updated. It is safe to interrupt, and to search meanwhile.
    """
    try:
        with contextlib.closing(Terminal(as_json)) as terminal:
            report = indexer.build(**options, listener=terminal)
    except KeyboardInterrupt:
        raise click.ClickException("interrupted: build again to carry on from here") from None
    if report.missing:
        sys.exit(1)
