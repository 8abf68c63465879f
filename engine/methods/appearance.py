"""Method `appearance`: histograms of colour and texture in regions from a watershed hierarchy."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Pixels
from engine.features import appearance
from engine.imaging.borders import inside_frame, restore_frame
from engine.imaging.resizing import WORKING_SIZE
from engine.methods.base import Description, Method
from engine.segment.merging import merged_basins
from engine.signature import Batch, Quantiser

_QUANTISER = Quantiser(appearance.DIMENSION, step=1 / 14, bits=4)
_LIGHTNESS_IN_REGIONS = 0.7  # shading should split a surface less readily than hue does
# Texture depends on scale, so a part is also read at the size that a fifth of a picture would have.
_PART_SIZE = 168


class Appearance(Method, frozen=True):
    """Colour and texture, with no model to load.

    Parameters
    ----------
    regions
        The most regions that a picture gets.

    Examples
    --------
    >>> from skimage import data
    >>> Appearance(regions=8).describe(data.coffee()[::2, ::2]).signature.features.shape
    (8, 128)
    """

    most_chroma: ClassVar[float] = appearance.MOST_CHROMA

    regions: Annotated[int, msgspec.Meta(ge=1, le=64)] = 16

    @property
    def quantiser(self) -> Quantiser:
        return _QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        return _describe(pixels, WORKING_SIZE, self.regions)

    def describe_part(self, pixels: Pixels) -> list[Description]:
        return [self.describe(pixels), _describe(pixels, _PART_SIZE, -(-self.regions * 3 // 4))]

    def colours(self, codes: Bytes) -> Floats:
        return appearance.mean_colours(codes)

    def areas(self, batch: Batch) -> Doubles:
        return batch.weights**2


def _describe(pixels: Pixels, size: int, regions: int) -> Description:
    inside = inside_frame(pixels)
    planes = appearance.Planes.of(pixels[inside], size)
    emphasis = np.array([_LIGHTNESS_IN_REGIONS, 1, 1], np.float32)[:, None, None]
    labels = merged_basins(planes.coarse_lab * emphasis, regions)
    weights = np.sqrt(np.bincount(labels.ravel()))
    signature = _QUANTISER.quantise(weights, appearance.region_features(planes, labels))
    return Description(signature, restore_frame(labels, inside, pixels.shape))
