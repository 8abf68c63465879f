"""`lookalike verify`."""

import contextlib
import sys
from pathlib import Path

import click

import indexer
from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._terminal import Terminal


@click.command("verify")
@click.option("--deep", is_flag=True, help="Also read every photo, to find silent corruption.")
@index_option
@json_option
def command(deep: bool, index: Path | None, as_json: bool) -> None:
    """Check the index against itself and the photos.

    A damaged catalog is salvaged, and kept beside the new one. Faulty FAISS files are rebuilt.
    The exit status is 1 if the catalog was damaged, or anything is left to put right.
    """
    with contextlib.closing(Terminal(units={"Checking tables": "tables"})) as terminal:
        diagnosis = indexer.verify(index, deep=deep, listener=terminal)
    if as_json:
        echo_json(diagnosis)
    else:
        findings = {
            "Problem": diagnosis.problems,
            "Repaired": diagnosis.repaired,
            "To be read again": diagnosis.incomplete,
            "Offline, so not checked": diagnosis.offline,
            "Missing": diagnosis.missing,
            "Changed": diagnosis.changed,
            "Unreadable or corrupted": diagnosis.corrupted,
            "Original that no key has": diagnosis.unclaimed,
        }
        for label, lines in findings.items():
            for line in lines:
                click.echo(f"{label}: {printable(line)}")
        if diagnosis.incomplete or diagnosis.missing or diagnosis.changed:
            click.echo("Run `lookalike build` to bring the index up to date.")
        if diagnosis.sound:
            click.echo(f"The index of {diagnosis.images:,} images is sound.")
    sys.exit(0 if diagnosis.sound else 1)
