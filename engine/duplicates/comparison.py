"""Whether a candidate is a copy: three looks, each closer and dearer than the last."""

import enum
import io

import numpy as np
from PIL import Image

from engine.arrays import Doubles, Floats
from engine.duplicates.alignment import align, relief, to_pixels
from engine.duplicates.candidates import Candidate
from engine.duplicates.difference import look_alike
from engine.duplicates.geometry import framing, inverse, share_inside
from engine.duplicates.layout import Layout, layout_of
from engine.duplicates.specimen import Specimen

_LEAST_CORRELATION = 0.72
_ALIGNING_SIDE = 144  # pixels
_MARGIN = 3  # pixels along an edge, into which whatever lies beyond it has bled

_NEARLY_ALL = 0.87  # a turn of 10 degrees keeps this much
_LEAST_SHARE = 0.45


class Link(enum.IntEnum):
    """How closely two pictures are related."""

    NONE = 0
    PART = 1  # one is a good part of the other
    WHOLE = 2  # each holds nearly all of the other
    SAME = 3  # corner on corner


def compare(candidate: Candidate) -> Link:
    inner, outer = candidate.inner, candidate.outer
    if inner.taken and outer.taken and inner.taken != outer.taken:
        return Link.NONE

    first, second = candidate.sketches
    rough, correlation = align(relief(first.grey), relief(second.grey), candidate.mapping, 1)
    if correlation < _LEAST_CORRELATION:
        return Link.NONE
    rough = framing(second.frame) @ rough @ inverse(framing(first.frame))
    between_frames = inverse(framing(outer.frame)) @ rough @ framing(inner.frame)
    share = min(share_inside(between_frames), share_inside(inverse(between_frames)))
    if share < _LEAST_SHARE:
        return Link.NONE

    thumbnails = _open(inner), _open(outer)
    fixed, moving = _reduced(*thumbnails, rough), _reduced(*thumbnails[::-1], inverse(rough))
    shrink = max(1, max(fixed.size) / _ALIGNING_SIDE)
    mapping, correlation = align(_relief(fixed, shrink), _relief(moving, shrink), rough, _MARGIN)
    layout = layout_of(mapping, thumbnails[0].size, thumbnails[1].size)
    if correlation < _LEAST_CORRELATION or not layout:
        return Link.NONE
    # Warping blurs, so it is best done to the sharper one.
    if not (_agree(fixed, moving, mapping) or _agree(moving, fixed, inverse(mapping))):
        return Link.NONE
    if layout is Layout.SAME:
        return Link.SAME
    return Link.WHOLE if share >= _NEARLY_ALL else Link.PART


def _open(specimen: Specimen) -> Image.Image:
    return Image.open(io.BytesIO(specimen.thumbnail() or b""), formats=["JPEG"])


def _reduced(image: Image.Image, other: Image.Image, onto_other: Doubles) -> Image.Image:
    """A picture with no finer pixels than the other has."""
    spans = np.linalg.norm(onto_other[:2, :2].T * other.size, axis=1)
    if (spans > np.multiply(image.size, 0.9)).all():
        return image
    width, height = np.rint(spans).clip(1, image.size).astype(int)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _relief(image: Image.Image, shrink: float) -> Floats:
    size = max(1, round(image.width / shrink)), max(1, round(image.height / shrink))
    return relief(np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR)))


def _agree(fixed: Image.Image, moving: Image.Image, mapping: Doubles) -> bool:
    """Whether two pictures show the same thing wherever they overlap."""
    warp = to_pixels(moving.size[::-1]) @ mapping @ inverse(to_pixels(fixed.size[::-1]))
    warp[:2, 2] += 0.5 - warp[:2, :2].sum(axis=1) / 2  # Pillow counts from a pixel's corner
    onto_fixed = fixed.size, Image.Transform.AFFINE, warp[:2].ravel().tolist()
    shared = np.asarray(_core(moving).transform(*onto_fixed)) & np.asarray(_core(fixed))
    moved = moving.transform(*onto_fixed, Image.Resampling.BILINEAR)
    return shared.any() and look_alike(np.asarray(fixed), np.asarray(moved), shared)


def _core(image: Image.Image) -> Image.Image:
    mask = Image.new("1", image.size)
    mask.paste(1, (_MARGIN, _MARGIN, image.width - _MARGIN, image.height - _MARGIN))
    return mask
