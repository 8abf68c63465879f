"""`lookalike status`."""

from pathlib import Path

import click

from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._terminal import kinds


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
    rows = [("Index", found.index), ("Images", f"{found.images:,}")]
    for name, covered in found.coverage.items():
        extent = "all" if covered == found.images else f"{covered:,} of {found.images:,}"
        rows.append(("Method", f"{name} ({extent} images)"))
    for root in found.roots:
        state = "" if root.online else " (offline or empty)"
        excluding = f", excluding {' '.join(root.exclude)}" if root.exclude else ""
        rows.append(("Folder", root.path + state + excluding))
    if build := found.building:
        extent = f"{build.done:,} of {build.total:,} files" if build.total else "under way"
        rows.append(("Building", f"{extent} (process {build.pid})"))
    if found.skipped:
        rows.append(("Not read", kinds(found.skipped)))
    rows += [("Failed", f"{failure.path}: {failure.reason}") for failure in found.failed]
    for label, text in rows:
        click.echo(f"{label:<9} {printable(text)}")
