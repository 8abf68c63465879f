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

    Faulty FAISS files are rebuilt. The exit status is 1 if anything is left to put right.
    """
    with contextlib.closing(Terminal()) as terminal:
        verdict = indexer.verify(index, deep=deep, listener=terminal)
    if as_json:
        echo_json(verdict)
    else:
        findings = {
            "Problem": verdict.problems,
            "Repaired": verdict.repaired,
            "Offline, so not checked": verdict.offline,
            "Missing": verdict.missing,
            "Changed": verdict.changed,
            "Unreadable or corrupted": verdict.corrupted,
        }
        for label, lines in findings.items():
            for line in lines:
                click.echo(f"{label}: {printable(line)}")
        if verdict.missing or verdict.changed:
            click.echo("Run `lookalike build` to bring the index up to date.")
        if verdict.sound:
            click.echo(f"The index of {verdict.images:,} images is sound.")
    sys.exit(0 if verdict.sound else 1)
