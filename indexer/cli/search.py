"""`lookalike search`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import engine
from engine.errors import BadRequestError
from engine.search.request import Options
from indexer.cli._common import echo_json, example, for_each, index_option, json_option, printable
from indexer.cli._options import options_of
from indexer.cli._output import DrawingFile, save_drawing

if TYPE_CHECKING:
    from engine.search.answer import Answer, Result

_DRAWN = 20


@click.command("search")
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@click.option("--like", metavar="IMAGE", multiple=True, help="More like this one.")
@click.option("--unlike", metavar="IMAGE", multiple=True, help="Less like this one.")
@options_of(Options)
@click.option(
    "--picture",
    type=DrawingFile(),
    help=f"Draw the query beside each of the first {_DRAWN} results.",
)
@index_option
@json_option
def command(
    images: tuple[str, ...],
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    picture: Path | None,
    index: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the pictures that look like each IMAGE.

    An IMAGE is a file, the id of an indexed picture, or - for standard input.
    """
    parsed = Options.parse(options)
    if picture:
        if len(images) != 1:
            raise BadRequestError("--picture needs exactly one IMAGE")
        options["explain"] = True
    if not (as_json or parsed.colour or parsed.part or parsed.offset):
        options["suggest"] = True  # a person who brings a crop may not know of --part
    collection = engine.open_collection(index)
    marked = {"like": [*map(example, like)], "unlike": [*map(example, unlike)]}

    def search(text: str | None) -> None:
        image = None if text is None else example(text)
        answer = collection.search(image, **marked, **options)
        if as_json:
            echo_json(answer)
        else:
            _show(answer, heading=len(images) > 1, explain=parsed.explain)
        if picture and image is not None and answer.results:
            save_drawing(collection.draw(image, answer.results[:_DRAWN]), picture)

    if images:
        for_each(images, search, as_json)
    else:
        search(None)


def _show(answer: Answer, heading: bool, explain: bool) -> None:
    if heading:
        click.secho(f"\n{printable(answer.query or '-')}", bold=True)
    scored = any(result.score is not None for result in answer.results)
    if answer.results:
        click.secho(f"{'score  ' * scored}distance       id  path", dim=True, err=True)
    else:
        click.echo("No picture matches.", err=True)
    for result in answer.results:
        score = f"{result.score:5.3f}  " if scored else ""
        click.echo(f"{score}{result.distance:8.4f} {result.id:8}  {_place(result)}")
        for copy in result.copies:
            click.echo(f"{'copy':>{len(score) + 8}} {copy.id:8}  {printable(copy.path)}")
        for pair in result.explanation.pairs if explain and result.explanation else ():
            click.echo(
                f"{pair.share:{len(score) + 8}.4f}{'':13}region {pair.query} -> {pair.result}: "
                f"flow {pair.flow:.3f} x cost {pair.cost:.3f}"
            )
    for note in answer.notes:
        click.echo(f"Note: {note}", err=True)
    if answer.part_of:
        click.echo(f"It may be a part of {_place(answer.part_of)}: try --part.", err=True)


def _place(result: Result) -> str:
    return printable(result.path) + (f"  at {','.join(map(str, result.box))}" if result.box else "")
