"""The sizes at which pictures are described."""

import numpy as np
from PIL import Image

from engine.arrays import Pixels

# Every picture is decoded to this long side, whichever methods want it, so that a signature does
# not depend on what else is being built.
WORKING_SIZE = 384


def fitted(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    """A (width, height) scaled to have the given long side."""
    scale = long_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def capped(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    """The same, but never enlarged."""
    return fitted(size, min(long_side, max(size)))


def resize(pixels: Pixels, long_side: int) -> Pixels:
    """Enlarge or reduce a picture to the given long side."""
    image = Image.fromarray(pixels)
    return np.array(image.resize(fitted(image.size, long_side), Image.Resampling.BILINEAR))
