"""`lookalike eval`."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from engine.errors import BadRequestError
from engine.methods import BASELINES, METHODS
from engine.metrics import METRICS
from indexer.cli._common import echo_json, json_option, printable
from indexer.cli._output import HtmlFile
from indexer.cli._terminal import Terminal
from indexer.evaluation.protocols import PROTOCOLS
from indexer.evaluation.tables import Table, class_table, conditions, curve_tables, summary_tables
from indexer.report import Report


@click.command("eval")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME[:KEY=VALUE,...]",
    help=f"Repeatable: {', '.join(METHODS | BASELINES)}. Default: appearance, or words.",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help=f"Repeatable: {', '.join(METRICS)}. Default: each method's own.",
)
@click.option(
    "--protocol",
    type=click.Choice(PROTOCOLS),
    default="all",
    help="The queries: all images (the default), ten or one of each class, names ending in 00, "
    "or the classes' names as words.",
)
@click.option(
    "--labels",
    "labels_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take the classes from a CSV file, such as `fields` reads. A picture may have several.",
)
@click.option("--field", metavar="NAME", help="The file's field of classes, if it has several.")
@click.option("--column", metavar="HEADING", help="The file's column that names the pictures.")
@click.option("--split", multiple=True, metavar="NAME", help="This field's cells are lists: a|b.")
@click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
@click.option("--seed", default=0, metavar="N", help="Draw other queries for `ten` and `one`.")
@click.option("--exact", is_flag=True, help="Search without a shortlist.")
@click.option("--expand", is_flag=True, help="Let the best results pull in their neighbours.")
@click.option("--map/--no-map", "with_map", default=True, help="mAP ranks every image: it is slow.")
@click.option("--html", type=HtmlFile(".html", ".htm"), help="Also write a report with plots.")
@click.option("--jobs", type=int, metavar="N", help="Processes for indexing. Default: all cores.")
@click.option(
    "--index",
    type=click.Path(path_type=Path),
    help="Keep the index here, to use again. Default: a temporary one.",
)
@json_option
def command(
    folder: Path,
    labels_file: Path | None,
    field: str | None,
    column: str | None,
    split: tuple[str, ...],
    encoding: str | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score methods on labelled pictures, and tell which differences are real.

    Each sub-folder of FOLDER is a class, unless --labels gives the classes. A result is right if
    it shares a class with the query.
    """
    from indexer.evaluation.experiment import UNITS, Experiment
    from indexer.items.labels import read_labels

    if labels_file:
        options["labels"] = read_labels(labels_file, column=column, split=split, encoding=encoding)
    elif field or column or split or encoding:
        raise BadRequestError("--field, --column, --split and --encoding describe a --labels file")
    runs = []
    with contextlib.closing(_Progress(units=UNITS)) as progress:
        for run in Experiment(folder, label_field=field, listener=progress, **options).runs():
            progress.close()
            runs.append(run)
            if as_json:
                echo_json(run)
    if not as_json:
        click.echo(conditions(runs[0]))
        # The summary comes last, to stay on the screen.
        for table in (class_table(runs), *curve_tables(runs), *summary_tables(runs)):
            _echo_table(table)
    if html:
        from indexer.evaluation.html import html_report

        html.write_bytes(html_report(folder.resolve().name, runs))
        click.echo(printable(f"Wrote {html}"), err=True)


class _Progress(Terminal):
    """Standard output is for the scores, so a build tells only of files that they leave out."""

    def __init__(self, units: Mapping[str, str]) -> None:
        super().__init__(units=units)
        self._named: set[str] = set()

    def finish(self, report: Report) -> None:
        self.close()
        messages = [f"left out {failure.path}: {failure.reason}" for failure in report.failed]
        if report.still_failed and not self._named:
            messages.append(f"unreadable files left out, as before: {report.still_failed:,}")
        for message in messages:
            if message not in self._named:
                self._named.add(message)
                self.warn(message)


def _echo_table(table: Table) -> None:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.secho(f"\n{table.title}", bold=True)
    for row in rows:
        cells = (
            cell.ljust(width) if column < table.names else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo("  ".join(cells).rstrip())
