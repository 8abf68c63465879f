"""`lookalike export`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from engine.filters import Filters
from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._options import options_of
from indexer.cli._terminal import Terminal


@click.command("export")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--method", metavar="NAME", help="Default: as for a search.")
@click.option(
    "--neighbours", type=int, default=10, metavar="N", help="For each picture. Default: 10."
)
@options_of(Filters)
@index_option
@json_option
def command(folder: Path, index: Path | None, as_json: bool, **options: Any) -> None:
    """Write the collection out for pandas and NumPy.

    FOLDER gets images.csv (ids, paths, keys and fields), vectors.npy (one vector for each of its
    rows) and neighbours.csv (each picture's nearest, with their distances).
    """
    from indexer.items.export import export

    with contextlib.closing(Terminal()) as terminal:
        summary = export(folder, index, progress=terminal.advance, **options)
    if as_json:
        echo_json(summary)
        return
    if summary.left_out:
        click.echo(
            f"Left out, since {summary.method} has yet to describe them: {summary.left_out:,}"
        )
    click.echo(
        printable(
            f"Wrote {summary.images:,} pictures to {folder}, "
            f"each with a vector of {summary.dimensions} numbers from {summary.method}."
        )
    )
