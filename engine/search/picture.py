"""A query by a picture: an indexed one or one from outside, whole or in part."""

import dataclasses
import os
from typing import TypeAlias

import numpy as np

from engine.arrays import Doubles, Labels, Pixels
from engine.errors import BadRequestError
from engine.images import find_record, record_named
from engine.imaging import ImageSource, decode
from engine.imaging.label_maps import pack_label_map, unpack_label_map
from engine.methods.base import Description, box_coverage
from engine.metrics import load_metric
from engine.search.explanation import Variant
from engine.search.query import QueryPicture, RegionQuery
from engine.search.request import Options
from engine.signature_reader import SignatureReader
from store.view import View

Example: TypeAlias = int | ImageSource  # or a key

# A region is left out of a box if so little of it is inside, and that is so little of the box.
_SLIVER_OF_REGION, _SLIVER_OF_BOX = 0.05, 0.02


def open_picture(view: View, image: Example) -> QueryPicture:
    """Find a picture in the index, or else decode it. An indexed one needs no file."""
    record = find_record(view, image)
    if record and record_named(view, image):
        path = os.fsdecode(view.path(record))
    else:
        path = os.path.abspath(image) if isinstance(image, str | os.PathLike) else None  # type: ignore[assignment]
    if record:
        return QueryPicture(
            record.width, record.height, path, record.id, lambda: _stored(view, record.id)
        )
    picture = decode(image)  # type: ignore[arg-type]
    return QueryPicture(picture.width, picture.height, path, None, lambda: picture.pixels)


def picture_query(reader: SignatureReader, picture: QueryPicture, options: Options) -> RegionQuery:
    """The query for a picture, or for the part of it that the options choose."""
    name = options.metric or reader.method.default_metric

    def query(variants: list[Variant], cut: bool = False) -> RegionQuery:
        metric = load_metric(name, directed=options.part)
        return RegionQuery(reader, name, metric, variants, picture, cut)

    if options.box or options.regions:
        whole = query([_whole(reader, picture)])
        shares = (
            _box_shares(whole, picture, options) if options.box else _region_shares(whole, options)
        )
        if shares.min() < 1:
            boxed = options.box and reader.method.describe_box(
                picture.pixels, picture.fractions(options.box)
            )
            return query([_variant(boxed) if boxed else _weighted(whole.variants[0], shares)])
    if options.part:
        return query(_as_part(reader, picture), cut=True)
    return query([_whole(reader, picture)])


def _stored(view: View, id: int) -> Pixels:
    if thumbnail := view.thumbnail(id):
        return decode(thumbnail).pixels
    raise BadRequestError(f"image {id} has lost its thumbnail: run `lookalike build`")


def _variant(description: Description) -> Variant:
    return Variant(description.signature, pack_label_map(description.labels))


def _indexed(reader: SignatureReader, picture: QueryPicture) -> Variant | None:
    ids, batch = reader.read([picture.id] if picture.id else [])
    return (
        Variant(batch[0], reader.view.label_map(reader.name, ids[0]) or b"") if len(ids) else None
    )


def _whole(reader: SignatureReader, picture: QueryPicture) -> Variant:
    return _indexed(reader, picture) or _variant(reader.method.describe(picture.pixels))


def _as_part(reader: SignatureReader, picture: QueryPicture) -> list[Variant]:
    """Ways to describe a picture that may be cut from a larger one."""
    if picture.id and not reader.view.thumbnail(picture.id):
        return [_whole(reader, picture)]
    variants = [*map(_variant, reader.method.describe_part(picture.pixels))]
    if not reader.method.part_features and (indexed := _indexed(reader, picture)):
        variants[0] = indexed  # made from the file, and not from its thumbnail
    return variants


def _weighted(variant: Variant, shares: Doubles) -> Variant:
    """Keep so much of each region's weight."""
    kept, whole = np.flatnonzero(shares), variant.signature
    signature = whole.quantiser.quantise((whole.masses * shares)[kept], whole.features[kept])
    return dataclasses.replace(variant, signature=signature, numbers=tuple(kept.tolist()))


def _region_shares(query: RegionQuery, options: Options) -> Doubles:
    count = len(query.signatures[0].masses)
    if (highest := max(options.regions)) >= count:
        raise BadRequestError(f"there is no region {highest}: the picture has 0 to {count - 1}")
    return np.isin(np.arange(count), options.regions).astype(np.float64)


def _box_shares(query: RegionQuery, picture: QueryPicture, options: Options) -> Doubles:
    """How much of each region lies inside the box."""
    assert options.box
    labels: Labels = unpack_label_map(query.variants[0].label_map)
    covered = box_coverage(picture.fractions(options.box), labels.shape).round(9)
    if not covered.any():
        raise BadRequestError(
            f"box {options.box_text} lies outside the picture, which is "
            f"{picture.width}x{picture.height}"
        )
    count = len(query.signatures[0].masses)
    inside = np.bincount(labels.ravel(), covered.ravel(), count)
    areas = np.bincount(labels.ravel(), minlength=count)
    # A region too small for the outline is inside only if everything is.
    shares = np.where(areas, inside / areas.clip(min=1), covered.min())
    sliver = (shares < _SLIVER_OF_REGION) & (inside < _SLIVER_OF_BOX * inside.sum())
    return shares if sliver.all() else np.where(sliver, 0, shares)
