"""What is known of a picture while its copies are sought. All of it comes from its thumbnail."""

import io
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import numpy as np
from PIL import Image

from engine.arrays import Bytes
from engine.duplicates.border import inner_frame, picture_share
from engine.duplicates.geometry import WHOLE, Frame

SKETCH_SIDE = 32
_LEAST_SIDE = 16  # pixels of the thumbnail
_LEAST_CONTRAST = 1.5  # standard deviation, in grey levels
_MOST_CAST = 6  # the spread of chroma that compression leaves in a grey picture


class Sketch(NamedTuple):
    """A part of a picture, squeezed into a small grey square."""

    frame: Frame
    grey: Bytes


class Specimen(NamedTuple):
    thumbnail: Callable[[], bytes | None]
    taken: datetime | None
    frame: Frame  # inside any plain margins
    picture_share: float  # of its area, that is no border
    sketches: list[Sketch]  # of the whole and of the frame; none if there is nothing to go by
    coloured: bool = False


def examine(thumbnail: Callable[[], bytes | None], taken: datetime | None) -> Specimen:
    if not (jpeg := thumbnail()):
        return Specimen(thumbnail, taken, WHOLE, 1, [])
    image: Image.Image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    if min(image.size) < _LEAST_SIDE:
        return Specimen(thumbnail, taken, WHOLE, 1, [])
    image.draft("YCbCr", (96, 96))
    image, *chroma = image.split()
    coloured = any(np.ptp(band.getextrema()) > _MOST_CAST for band in chroma)
    grey = np.array(image)
    frame = inner_frame(grey)
    sketches = [_sketch(image, part) for part in dict.fromkeys([frame, WHOLE])]
    telling = [sketch for sketch in sketches if sketch.grey.std() >= _LEAST_CONTRAST]
    return Specimen(thumbnail, taken, frame, picture_share(grey, frame), telling, coloured)


def _sketch(image: Image.Image, frame: Frame) -> Sketch:
    left, top, right, bottom = np.multiply(frame, image.size * 2)
    size = SKETCH_SIDE, SKETCH_SIDE
    square = image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
    return Sketch(frame, np.asarray(square))
