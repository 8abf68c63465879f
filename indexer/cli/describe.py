"""`lookalike describe`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.errors import BadRequestError
from indexer.cli._common import echo_json, example, for_each, index_option, json_option, printable
from indexer.cli._output import DrawingFile, refuse_one_file, save_drawing

if TYPE_CHECKING:
    from engine.methods.base import Method

_OVERLAY_SIZE = 1024


@click.command("describe")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--method", metavar="NAME", help="Default: the one that a search would use.")
@click.option("--part", is_flag=True, help="Add the readings that a search by part tries.")
@click.option("--overlay", type=DrawingFile(), help="Draw the regions on the picture.")
@click.option(
    "--labels", type=DrawingFile(".png"), help="Write the region numbers as a 16-bit PNG."
)
@index_option
@json_option
def command(
    images: tuple[str, ...],
    method: str | None,
    part: bool,
    overlay: Path | None,
    labels: Path | None,
    index: Path | None,
    as_json: bool,
) -> None:
    """Show the regions of each IMAGE file, as the metrics see them.

    It needs no index, but uses the parameters of one if there is.
    """
    if (overlay or labels) and len(images) > 1:
        raise BadRequestError("--overlay and --labels need exactly one IMAGE")
    refuse_one_file(overlay=overlay, labels=labels)

    from engine.imaging import decode
    from engine.imaging.label_maps import resample
    from engine.search import drawing

    name, describer = _method(index, method)

    def describe(image: str) -> None:
        source = found if isinstance(found := example(image), bytes) else image
        picture = decode(source)
        pixels = picture.pixels
        whole, others = describer.describe(pixels), describer.describe_part(pixels) if part else []
        if overlay:
            save_drawing(
                drawing.overlay(decode(source, _OVERLAY_SIZE).pixels, whole.labels), overlay
            )
        if labels:
            save_drawing(
                resample(whole.labels.astype("uint16"), picture.height, picture.width), labels
            )
        first, *readings = [
            {"weights": signature.weights.tolist(), "features": signature.features.tolist()}
            for signature, _ in [whole, *others]
        ]
        if as_json:
            echo_json({"method": name} | first | ({"readings": readings} if part else {}))
        else:
            click.echo(f"{printable(image)}: {picture.width}x{picture.height}, method {name}")
            for signature, _ in [whole, *others]:
                click.secho("region  weight  L*a*b*", dim=True)
                colours = describer.colours(signature.codes).round().astype(int).tolist()
                for number, weight in enumerate(signature.weights):
                    click.echo(f"{number:6}  {weight:6.3f}  {' '.join(map(str, colours[number]))}")

    for_each(images, describe, as_json)


def _method(index: Path | None, wanted: str | None) -> tuple[str, Method]:
    from engine.methods import DEFAULT_METHOD, load_method, recorded_method
    from engine.search.request import Options
    from engine.search.selection import choose_method
    from indexer.building.methods import parse_method
    from store.catalog import Catalog, has_index

    name, settings = parse_method(wanted or DEFAULT_METHOD)
    if has_index(index):
        with Catalog.open(index).read() as view:
            if view.methods() and not wanted:
                name, _ = choose_method(view, Options())
            if record := view.methods().get(name):
                settings = recorded_method(name, record).overridden(settings)
    elif index:
        click.echo(printable(f"Note: {index} holds no index, so these are the defaults."), err=True)
    return name, load_method(name, settings)
