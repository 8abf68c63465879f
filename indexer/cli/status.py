"""`lookalike status`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._terminal import failure_line, kinds

if TYPE_CHECKING:
    from engine.status import Status

_OFFLINE = {
    "missing": "offline: mount its drive, or use `lookalike relocate` or `lookalike forget`",
    "unreadable": "offline: it cannot be read",
    "empty": "offline or emptied: mount its drive, or use `lookalike forget`",
    "no pictures": "they are all gone from it: use `lookalike relocate` or `lookalike forget`",
}


@click.command("status")
@index_option
@json_option
def command(index: Path | None, as_json: bool) -> None:
    """Show what the index holds, and which files failed."""
    from engine.status import status

    found = status(index)
    if as_json:
        echo_json(found)
        return
    for label, text in _rows(found):
        click.echo(f"{label:<9} {printable(text)}")


def _rows(found: Status) -> Iterator[tuple[str, str]]:
    yield "Index", found.index
    yield "Images", f"{found.images:,}"
    for name, covered in found.coverage.items():
        extent = "all" if covered == found.images else f"{covered:,} of {found.images:,}"
        yield "Method", f"{name} ({extent} images)"
    if found.keypoints < found.images:
        yield "Keypoints", f"{found.keypoints:,} of {found.images:,} images; a build adds the rest"
    for root in found.roots:
        state = f" ({_OFFLINE[root.reason]})" if root.reason and root.images else ""
        excluding = f", excluding {' '.join(root.exclude)}" if root.exclude else ""
        yield "Folder", f"{root.path}: {root.images:,} images{state}{excluding}"
        yield from (("Warning", warning) for warning in root.warnings)
    if build := found.building:
        unit = {"downloading": "bytes", "indexing": "files"}.get(build.stage)
        extent = f", {build.done:,} of {build.total:,} {unit}" if unit and build.total else ""
        yield "Building", f"{build.stage}{extent} (process {build.pid})"
    if found.unfinished:
        yield "Warning", "the last build did not finish: run `lookalike build` to carry on"
    if found.error:
        yield "Error", found.error
    if watcher := found.watcher:
        restarts = f" (restarts: {watcher.restarts})" if watcher.restarts else ""
        yield "Watcher", watcher.state + restarts
    if found.skipped:
        yield "Not read", kinds(found.skipped)
    yield from (("Note", f"{it.path}: {it.note}") for it in found.notes)
    yield from (("Failed", failure_line(failure)) for failure in found.failed)
