"""`lookalike duplicates`."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from engine.errors import BadRequestError
from engine.filters import Filters
from indexer.cli._common import echo_json, index_option, json_option, printable
from indexer.cli._options import options_of
from indexer.cli._output import CsvFile, HtmlFile, refuse_one_file
from indexer.cli._terminal import Terminal

if TYPE_CHECKING:
    from engine.collection import Collection
    from engine.duplicates.results import Findings, Moves
    from engine.images import Image
    from indexer.maintenance.spares import Spares
    from indexer.reports.listing import Listing

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CLASHES = {
    "against": ("similar", "prefer", "keep", "elsewhere", "remove"),
    "restore": (
        "against",
        "similar",
        "prefer",
        "keep",
        "remove",
        "csv",
        "html",
        *Filters.__struct_fields__,
    ),
}
_NEEDS = {"also": "remove", "yes": "remove", "elsewhere": "under"}


@click.command("duplicates")
@click.option("--similar", is_flag=True, help="Group bursts and near-identical shots instead.")
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Tell which of this folder's pictures the index already has.",
)
@click.option("--prefer", metavar="FOLDER", help="Of equally good files, keep the one in here.")
@click.option("--keep", type=_FILE, multiple=True, help="Make this file the best of its group.")
@click.option("--remove", is_flag=True, help="Move the spare files into a hidden folder. It asks.")
@click.option(
    "--also", type=_FILE, multiple=True, help="Remove this copy too, though it is no spare."
)
@click.option("--yes", is_flag=True, help="Remove without asking.")
@click.option("--restore", is_flag=True, help="Bring the removed files back.")
@click.option("--csv", type=CsvFile(), help="Also write a spreadsheet.")
@click.option("--html", type=HtmlFile(), help="Also write a contact sheet.")
@options_of(Filters)
@click.option("--elsewhere", is_flag=True, help="With --under: also list copies in other folders.")
@index_option
@json_option
def command(index: Path | None, as_json: bool, **given: Any) -> None:
    """Find copies of one picture, and get the space back.

    Each group has its best file first. The others are `identical` (the same bytes), `resaved`
    (nothing that the best lacks) or `edited`. Only --remove moves a file, and none is ever deleted.
    """
    _check(given)
    from engine import open_collection
    from indexer.maintenance.spares import Spares
    from indexer.reports import listing, writing
    from indexer.spreadsheets import write_csv

    collection, spares = open_collection(index), Spares(index)
    if given["restore"]:
        _echo_moves(spares.restore(), "Restored", as_json)
        return
    filters: Any = {name: given[name] for name in Filters.__struct_fields__ if given[name]}
    with contextlib.closing(Terminal(units={"Comparing": "pairs"})) as terminal:
        try:
            if given["against"]:
                found = listing.against(collection, given["against"], filters, terminal)
            else:
                findings = collection.duplicate_groups(
                    terminal.advance,
                    keep=[collection.image(path).id for path in given["keep"]],
                    **{name: given[name] for name in ("similar", "prefer", "elsewhere")},
                    **filters,
                )
                found = listing.of_groups(findings, given["similar"])
        finally:
            spares.save()  # also after Ctrl-C, so that the next run goes on from there
        if gone := sorted(
            {it.path for group in found.groups for it in group if it.note == listing.MISSING}
        ):
            terminal.warn(
                f"{len(gone):,} of the indexed files, such as {gone[0]}, are no longer there or "
                "have changed: connect their drive, or run `lookalike build`"
            )
    if given["csv"]:
        write_csv(given["csv"], *writing.as_table(found))
    if given["html"]:
        writing.write_sheet(found, given["html"], collection)
    if given["remove"]:
        _remove(_chosen(findings, given["also"], collection), spares, given["yes"], as_json)
    elif as_json:
        for group in found.groups:
            echo_json(writing.as_json(group))
    else:
        _echo_text(found)


def _check(given: dict[str, Any]) -> None:
    refuse_one_file(csv=given["csv"], html=given["html"])
    for name in filter(given.get, _CLASHES):
        for other in filter(given.get, _CLASHES[name]):
            raise click.UsageError(f"--{name} does not go with --{other.replace('_', '-')}")
    for name in filter(given.get, _NEEDS):
        if not given[_NEEDS[name]]:
            raise click.UsageError(f"--{name} needs --{_NEEDS[name]}")


def _chosen(
    findings: Findings, also: list[Path], collection: Collection
) -> list[tuple[Image, Image]]:
    """The files to remove, each with the one that is kept in its stead."""
    pairs = {spare.id: (spare, best) for spare, best in findings.spares}
    copies = {it.id: (it, group.images[0]) for group in findings.groups for it in group.images[1:]}
    for path in also:
        if (id := collection.image(path).id) not in copies:
            raise BadRequestError(f"{path} is in no group, or is the best of its own: see --keep")
        pairs[id] = copies[id]
    return list(pairs.values())


def _remove(pairs: list[tuple[Image, Image]], spares: Spares, yes: bool, as_json: bool) -> None:
    from engine.duplicates.files import SET_ASIDE
    from indexer.reports.listing import file_size

    for spare, best in pairs:
        click.echo(printable(f"remove {spare.path} (keeping {best.path})"), err=as_json)
    if pairs and not yes:
        space = file_size(sum(spare.size for spare, _ in pairs))
        try:
            question = f"Move these {len(pairs):,} ({space}) into {SET_ASIDE}?"
            click.confirm(question, abort=True, err=True)
        except click.Abort:
            raise click.ClickException("nothing was moved: answer y, or give --yes") from None
    with contextlib.closing(Terminal()) as terminal:
        moves = spares.remove(pairs, terminal.advance)
    advice = "".join(f"\nTo free the space, delete {printable(it)}" for it in spares.held().folders)
    _echo_moves(
        moves, "Removed", as_json, advice and f"{advice}\nUntil then, --restore undoes this."
    )


def _echo_moves(moves: Moves, verb: str, as_json: bool, advice: str = "") -> None:
    from indexer.reports.listing import file_size

    for skipped in moves.skipped:
        click.echo(printable(f"Left {skipped.path}: {skipped.reason}"), err=True)
    if as_json:
        echo_json(moves)
    else:
        click.echo(f"{verb}: {len(moves.moved):,} ({file_size(moves.space)}).{advice}")
    if moves.skipped:
        sys.exit(1)


def _echo_text(found: Listing) -> None:
    from indexer.reports.listing import facts

    lines = []
    for group in found.groups:
        for entry in group:
            detail = f" ({facts(entry.image)}) {entry.note}".rstrip() if entry.image else ""
            lines.append(printable(f"{entry.role:<10} {entry.error or entry.path}{detail}"))
        if len(group) > 1:
            lines.append("")
    click.echo("\n".join([*lines, found.summary]))
