"""What a search looks for: an indexed image or a picture, whole or in part."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from engine.arrays import Doubles, Labels, Pixels
from engine.errors import BadRequestError, UnknownImageError
from engine.imaging import ImageSource, decode
from engine.imaging.label_maps import pack_label_map, unpack_label_map
from engine.methods.base import Description, Method
from engine.search.answer import Outline, Regions
from engine.search.request import Options
from engine.signature import Signature
from engine.signature_reader import SignatureReader
from store.records import Record, digest_of
from store.view import View

Example: TypeAlias = int | ImageSource

# A region is left out of a box if so little of it is inside, and that is so little of the box.
_SLIVER_OF_REGION, _SLIVER_OF_BOX = 0.05, 0.02


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to see the query."""

    signature: Signature
    outline: bytes  # packed
    numbers: tuple[int, ...] | None = None  # the regions' labels, if some are left out

    @staticmethod
    def of(description: Description) -> Variant:
        return Variant(description.signature, pack_label_map(description.labels))

    def weighted(self, shares: Doubles) -> Variant:
        """Keep so much of each region's weight."""
        kept, whole = np.flatnonzero(shares), self.signature
        signature = whole.quantiser.quantise((whole.masses * shares)[kept], whole.features[kept])
        return Variant(signature, self.outline, tuple(kept.tolist()))


@dataclass(frozen=True, eq=False)
class Query:
    """An image's distance from a query is the least from any of its readings."""

    variants: list[Variant]
    width: int
    height: int
    path: str | None = None
    id: int | None = None  # its own record, if it is indexed
    pixels: Pixels | None = None  # if it is not
    cut: bool = False  # whether it was read as a part of something larger

    @property
    def signatures(self) -> list[Signature]:
        return [variant.signature for variant in self.variants]

    def regions(self, method: str) -> Regions:
        signature, packed = self.variants[0].signature, self.variants[0].outline
        weights, features = signature.weights.tolist(), signature.features.tolist()
        outline = Outline.of(unpack_label_map(packed))
        return Regions(method, self.width, self.height, weights, features, outline)


def make_query(reader: SignatureReader, image: Example, options: Options) -> Query:
    """The query for an image, or for the part of it that the options choose."""
    if not (options.box or options.regions):
        return read_image(reader, image, options.part)
    query = read_image(reader, image)
    shares = _box_shares(query, options) if options.box else _region_shares(query, options)
    if shares.min() == 1:
        return read_as_part(reader, query)
    return dataclasses.replace(query, variants=[query.variants[0].weighted(shares)])


def read_image(reader: SignatureReader, image: Example, as_part: bool = False) -> Query:
    """Describe an image, unless the index has done so already."""
    view, method = reader.view, reader.method
    record = find_record(view, image)
    ids, batch = reader.read([record.id] if record else [])
    if record is None or not len(ids):
        if record and is_id(image):
            raise BadRequestError(
                f"method {reader.name} has not described image {record.id} yet: choose another "
                "method, or run `lookalike build`"
            )
        return describe_picture(method, image, as_part)  # type: ignore[arg-type]
    variants = [Variant(batch[0], view.label_map(reader.name, record.id) or b"")]
    if as_part and (thumbnail := view.thumbnail(record.id)):
        further = describe_picture(method, thumbnail, as_part=True).variants
        variants = further if method.part_features else variants + further[1:]
    path = os.fsdecode(view.path(record)) if is_id(image) else _path(image)
    return Query(variants, record.width, record.height, path, record.id, cut=as_part)


def read_as_part(reader: SignatureReader, whole: Query) -> Query:
    """Read a query again, without going back to its file."""
    image = whole.id or whole.pixels
    assert image is not None
    variants = read_image(reader, image, as_part=True).variants
    return dataclasses.replace(whole, variants=variants, cut=True)


def describe_picture(method: Method, image: ImageSource, as_part: bool = False) -> Query:
    picture = decode(image)
    found = method.describe_part(picture.pixels) if as_part else [method.describe(picture.pixels)]
    variants = [*map(Variant.of, found)]
    return Query(
        variants, picture.width, picture.height, _path(image), None, picture.pixels, as_part
    )


def is_id(image: object) -> bool:
    return isinstance(image, int | np.integer) and not isinstance(image, bool)


def get_record(view: View, id: int) -> Record:
    if record := view.record(int(id)):
        return record
    raise UnknownImageError(f"the index has no image with id {id}")


def find_record(view: View, image: Example) -> Record | None:
    """The indexed image that has this id, this content, or this path and still the same content."""
    if is_id(image):
        return get_record(view, image)  # type: ignore[arg-type]
    if isinstance(image, bytes):
        return next(view.records_with(digest_of(io.BytesIO(image))), None)
    if isinstance(image, str | os.PathLike):
        with contextlib.suppress(OSError, ValueError):  # decoding will tell what is wrong
            record = view.record(view.id_at(image) or 0)
            if record and os.path.getsize(image) == record.size:
                with open(image, "rb") as file:
                    return record if digest_of(file) == record.digest else None
    return None


def _path(image: Example) -> str | None:
    return os.path.abspath(image) if isinstance(image, str | os.PathLike) else None


def _region_shares(query: Query, options: Options) -> Doubles:
    count = len(query.signatures[0].masses)
    if (highest := max(options.regions)) >= count:
        raise BadRequestError(f"there is no region {highest}: the picture has 0 to {count - 1}")
    return np.isin(np.arange(count), options.regions).astype(np.float64)


def _box_shares(query: Query, options: Options) -> Doubles:
    """How much of each region lies inside the box."""
    x, y, width, height = options.box or (0, 0, 0, 0)
    labels: Labels = unpack_label_map(query.variants[0].outline)
    rows, columns = labels.shape
    covered = np.outer(
        _overlaps(y, height, query.height, rows), _overlaps(x, width, query.width, columns)
    )
    if not covered.any():
        raise BadRequestError(
            f"box {options.box_text} lies outside the picture, which is "
            f"{query.width}x{query.height}"
        )
    count = len(query.signatures[0].masses)
    inside = np.bincount(labels.ravel(), covered.ravel(), count)
    areas = np.bincount(labels.ravel(), minlength=count)
    # A region too small for the outline is inside only if everything is.
    shares = np.where(areas, inside / areas.clip(min=1), covered.min())
    sliver = (shares < _SLIVER_OF_REGION) & (inside < _SLIVER_OF_BOX * inside.sum())
    return shares if sliver.all() else np.where(sliver, 0, shares)


def _overlaps(start: int, length: int, extent: int, cells: int) -> Doubles:
    """The share of each of a side's cells that an interval of pixels covers."""
    edges = np.arange(cells + 1).clip(start * cells / extent, (start + length) * cells / extent)
    return np.diff(edges)
