"""`lookalike duplicates`."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._output import CsvFile, HtmlFile, refuse_one_file
from indexer.cli._terminal import Terminal

if TYPE_CHECKING:
    from indexer.reports.findings import Entry, Findings


@click.command("duplicates")
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Tell which of this folder's pictures the index already has.",
)
@click.option("--under", metavar="FOLDER", help="Look only at indexed pictures in this folder.")
@click.option("--csv", type=CsvFile(), help="Also write a spreadsheet.")
@click.option("--html", type=HtmlFile(), help="Also write a contact sheet.")
@index_option
@json_option
def command(
    against: Path | None,
    under: str | None,
    csv: Path | None,
    html: Path | None,
    index: Path | None,
    as_json: bool,
) -> None:
    """Group identical files and edited copies.

    A copy may be resized, recompressed, mirrored, turned, bordered, brightened, grey or trimmed.
    The one with the most pixels comes first in its group. Nothing is deleted.
    """
    if against and under is not None:
        raise click.UsageError("--against compares with the whole index: leave out --under")
    refuse_one_file(csv=csv, html=html)
    from engine import open_collection
    from indexer.reports import findings, sheet, spreadsheet

    collection = open_collection(index)
    with contextlib.closing(Terminal()) as terminal:
        if against:
            found = findings.against(collection, against, terminal)
        else:
            found = findings.among_indexed(collection, under, terminal)
        named = {entry.path for group in found.groups for entry in group if entry.image}
        if gone := sorted(path for path in named if not os.path.exists(path)):
            terminal.warn(
                f"{len(gone):,} of the indexed files, such as {gone[0]}, are no longer there: "
                "run `lookalike build` before you delete any copy"
            )
    if csv:
        spreadsheet.write_csv(found, csv)
    if html:
        sheet.write_sheet(found, html, collection)
    if as_json:
        for group in found.groups:
            echo_json(_as_json(group))
    else:
        _echo_text(found)


def _as_json(group: list[Entry]) -> dict[str, Any]:
    line: dict[str, Any] = {"paths": [entry.path for entry in group if entry.image]}
    if not (outsider := group[0]).image:
        line = {"path": outsider.path, "status": outsider.role} | line
    return line | ({"error": outsider.error} if outsider.error else {})


def _echo_text(found: Findings) -> None:
    from indexer.reports.findings import facts

    for group in found.groups:
        for entry in group:
            detail = f" ({facts(entry.image)})" if entry.image else ""
            click.echo(printable(f"{entry.role:<10} {entry.error or entry.path}{detail}"))
        if len(group) > 1:
            click.echo()
    click.echo(found.summary)
