"""The collection as files that pandas and NumPy each read in one line."""

import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from engine.arrays import Ids
from engine.collection import Collection
from engine.errors import BadRequestError, UnknownImageError
from engine.filters import FilterArguments, Filters, select
from engine.images import Image, get_record, image_of
from engine.progress import Progress
from engine.search.request import MAX_RESULTS, Options
from engine.search.selection import choose_method
from engine.shortlist.space import picture_vectors
from engine.signature_reader import SignatureReader
from indexer.spreadsheets import field_columns, write_csv
from store.catalog import Catalog

_SUMMARY = "export.json"
_FILES = {_SUMMARY, "images.csv", "vectors.npy", "neighbours.csv"}
_FACTS = ("id", "path", "key", "width", "height", "format", "date")


class ExportSummary(msgspec.Struct):
    """What an export holds."""

    images: int
    left_out: int  # since the method has yet to describe them
    method: str
    dimensions: int
    neighbours: int  # for each image, at most


def export(
    folder: str | os.PathLike[str],
    index: str | os.PathLike[str] | None = None,
    *,
    method: str | None = None,
    neighbours: int = 10,
    progress: Progress | None = None,
    **filters: Unpack[FilterArguments],
) -> ExportSummary:
    """Write the pictures that pass the filters into a new folder, or over an earlier export.

    - `images.csv`: id, path, key, width, height, format, date, and `fields.NAME` for each field.
    - `vectors.npy`: float32 of shape (images, dimensions), in the same order.
    - `neighbours.csv`: id, rank, neighbour and distance, for each picture's nearest `neighbours`.

    Examples
    --------
    >>> export("out", where={"split": "train"})  # doctest: +SKIP
    >>> images, vectors = pandas.read_csv("out/images.csv"), numpy.load("out/vectors.npy")
    """
    if not 0 <= neighbours < MAX_RESULTS:
        raise BadRequestError(f"bad neighbours {neighbours}: expected 0 to {MAX_RESULTS - 1}")
    target = Path(folder)
    _refuse_others_files(target)
    with Catalog.open(index).read() as view:
        chosen = select(view, Filters.parse(filters))
        wanted = view.select() if chosen is None else chosen
        if not len(wanted):
            raise BadRequestError("there is no picture to export")
        reader = SignatureReader.open(
            view, choose_method(view, Options.parse({"method": method}))[0]
        )
        ids, vectors = picture_vectors(reader, wanted)
        images = [image_of(view, get_record(view, id)) for id in ids.tolist()]
    summary = ExportSummary(
        len(ids), len(wanted) - len(ids), reader.name, vectors.shape[1], neighbours
    )
    target.mkdir(parents=True, exist_ok=True)
    (target / _SUMMARY).write_bytes(msgspec.json.encode(summary))
    _write_images(target / "images.csv", images)
    np.save(target / "vectors.npy", vectors)
    edges = _edges(Collection(index), ids, summary, filters, progress)
    write_csv(target / "neighbours.csv", ["id", "rank", "neighbour", "distance"], edges)
    return summary


def _refuse_others_files(folder: Path) -> None:
    if not (folder.exists() and _FILES & set(os.listdir(folder))):
        return
    try:
        msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=ExportSummary)
    except (OSError, msgspec.DecodeError):
        names = ", ".join(sorted(_FILES & set(os.listdir(folder))))
        raise BadRequestError(f"{folder} has a {names} of its own: name a new folder") from None


def _write_images(path: Path, images: list[Image]) -> None:
    header, cells = field_columns([image.fields for image in images])
    facts = ([getattr(image, fact) for fact in _FACTS] for image in images)
    write_csv(path, [*_FACTS, *header], map(operator.add, facts, cells))


def _edges(
    collection: Collection,
    ids: Ids,
    summary: ExportSummary,
    filters: FilterArguments,
    progress: Progress | None,
) -> Iterator[list[Any]]:
    """Each picture's own search. Those that came or went since the export began are in no edge."""
    exported = set(ids.tolist())
    for done, id in enumerate(ids.tolist() if summary.neighbours else (), 1):
        try:
            found = collection.search(
                id, k=summary.neighbours + 1, method=summary.method, **filters
            )
        except UnknownImageError:
            continue
        near = [it for it in found.results if it.id != id and it.id in exported]
        for rank, result in enumerate(near[: summary.neighbours], 1):
            yield [id, rank, result.id, result.distance]
        if progress:
            progress("Finding neighbours", done, len(ids))
