"""`lookalike fields`."""

import sys
from pathlib import Path

import click

from indexer.cli._common import echo_json, index_option, json_option, printable

_SKIPPED_SHOWN = 20


@click.command("fields")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--column",
    metavar="HEADING",
    help="The column that names the pictures. Default: path, filename, key or the like.",
)
@click.option(
    "--split", multiple=True, metavar="NAME", help="This field's cells are lists, such as a|b."
)
@click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
@index_option
@json_option
def command(
    file: Path,
    column: str | None,
    split: tuple[str, ...],
    encoding: str | None,
    index: Path | None,
    as_json: bool,
) -> None:
    """Give pictures the fields in a CSV file, for `search --where`.

    One column names the pictures by path, file name or key, and each other column is a field. An
    empty cell removes its field. Fields that the file does not have stay as they are.
    """
    from indexer.items.fields import attach
    from indexer.items.labels import read_labels

    labels = read_labels(file, column=column, split=split, encoding=encoding)
    if not (encoding or labels.encoding.startswith("utf")):
        click.echo(f"Read as {labels.encoding}; if it is not, give --encoding.", err=True)
    report = attach(labels, index)
    if as_json:
        echo_json(report)
    else:
        for row in report.skipped[:_SKIPPED_SHOWN]:
            click.echo(printable(f"Skipped line {row.line}: {row.reason}"))
        if labels.rows:
            click.echo(printable(f"Fields: {', '.join(labels.rows[0].values)}"))
        click.echo(
            f"{report.changed:,} pictures changed, {report.unchanged:,} unchanged, "
            f"{len(report.skipped):,} rows skipped"
        )
    if report.skipped:
        sys.exit(1)
