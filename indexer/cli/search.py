"""`lookalike search`."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import engine
from engine.errors import BadRequestError, LookalikeError, UnreadableImageError
from engine.search.request import Options
from indexer.cli._common import echo_json, example, for_each, index_option, json_option, printable
from indexer.cli._options import options_of
from indexer.cli._output import CsvFile, DrawingFile, refuse_one_file, save_drawing

if TYPE_CHECKING:
    from engine.search.answer import Answer, Result

_DRAWN = 20
_COLUMNS = ("query", "rank", "id", "key", "path", "distance", "score", "match_points")


@click.command("search")
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@click.option("--like", metavar="IMAGE", multiple=True, help="More like this one.")
@click.option("--unlike", metavar="IMAGE", multiple=True, help="Less like this one.")
@options_of(Options)
@click.option("--picture", type=DrawingFile(), help=f"Draw why each of the first {_DRAWN} matched.")
@click.option("--csv", type=CsvFile(), help="Also write a spreadsheet, a row for each result.")
@index_option
@json_option
def command(
    images: tuple[str, ...],
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    picture: Path | None,
    csv: Path | None,
    index: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the pictures that look like each IMAGE, or that show some --text.

    An IMAGE is a file, a folder of them, the id or key of an indexed picture, or - for standard
    input.
    """
    parsed = Options.parse(options)
    refuse_one_file(picture=picture, csv=csv)
    collection = engine.open_collection(index)
    queries = [name for text in images for name in _expanded(text, collection.folder)]
    if picture:
        if len(queries) > 1:
            raise BadRequestError("--picture takes one IMAGE at most")
        options["explain"] = True
    options |= {"like": [*map(example, like)], "unlike": [*map(example, unlike)]}
    answers: list[tuple[str, Answer]] = []

    def search(name: str | None) -> None:
        image = None if name is None else example(name)
        try:
            answer = collection.search(image, **options)
        except UnreadableImageError as error:
            if isinstance(image, str) and os.sep not in image and not os.path.splitext(image)[1]:
                raise UnreadableImageError(
                    f"{error}; to search by words, use --text {image!r}"
                ) from None
            raise
        if as_json:
            echo_json(answer)
        else:
            _show(answer, heading=name if len(queries) > 1 else None, explain=parsed.explain)
        if csv:
            answers.append((name or " ".join(parsed.text or parsed.colour or like), answer))
        if picture and answer.results:
            save_drawing(collection.draw(image, answer.results[:_DRAWN], box=parsed.box), picture)

    try:
        for_each(queries, search, as_json) if queries else search(None)
    finally:
        if csv and answers:
            _write_table(csv, answers, parsed.offset)


def _expanded(name: str, index: Path) -> Iterator[str]:
    """The name itself or, of a folder, the pictures that `build` would read."""
    if not os.path.isdir(name):
        yield name
        return
    from indexer.files.scan import Scan

    if not (found := sorted(relative for relative, _ in Scan.of_folder(name, index))):
        raise LookalikeError(f"the folder {name} has no pictures that can be read")
    yield from (os.path.join(name, os.fsdecode(relative)) for relative in found)


def _show(answer: Answer, heading: str | None, explain: bool) -> None:
    if heading:
        click.secho(f"\n{printable(answer.query or heading)}", bold=True)
    scored = any(result.score is not None for result in answer.results)
    if answer.results:
        click.secho(f"{'score  ' * scored}distance       id  path", dim=True, err=True)
    else:
        click.echo("No picture matches.", err=True)
    for result in answer.results:
        score = f"{result.score or 0:5.3f}  " if scored else ""
        click.echo(f"{score}{result.distance:8.4f} {result.id:8}  {_place(result)}")
        for copy in result.copies:
            click.echo(
                f"{'copy':>{len(score) + 8}} {copy.id:8}  {printable(copy.key or copy.path)}"
            )
        for pair in result.explanation.pairs if explain and result.explanation else ():
            click.echo(
                f"{pair.share:{len(score) + 8}.4f}{'':13}region {pair.query} -> {pair.result}: "
                f"flow {pair.flow:.3f} x cost {pair.cost:.3f}"
            )
    for note in answer.notes:
        click.echo(f"Note: {note}", err=True)
    if answer.part_of:
        click.echo(f"It is a part of {_place(answer.part_of)}.", err=True)


def _place(result: Result) -> str:
    found = result.boxes or filter(None, [result.box])
    boxes = " and ".join(",".join(map(str, box)) for box in found)
    proof = f"  (verified: {result.match.points} points)" if result.match else ""
    return printable(result.key or result.path) + (boxes and f"  at {boxes}") + proof


def _write_table(path: Path, answers: list[tuple[str, Answer]], offset: int) -> None:
    from indexer.spreadsheets import field_columns, write_csv

    header, cells = field_columns([it.fields for _, answer in answers for it in answer.results])
    facts = (
        [
            answer.query or name,
            rank,
            it.id,
            it.key,
            it.path,
            it.distance,
            it.score,
            it.match and it.match.points,
        ]
        for name, answer in answers
        for rank, it in enumerate(answer.results, offset + 1)
    )
    write_csv(path, [*_COLUMNS, *header], map(operator.add, facts, cells))
