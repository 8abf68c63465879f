"""The classic baseline: one colour histogram of the whole picture."""

import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Pixels
from engine.features.colour import to_lab
from engine.methods.base import Description, Method
from engine.signature import Quantiser

_QUANTISER = Quantiser(dimension=8 * 8 * 8, step=1 / 255)


class HsvHistogram(Method, frozen=True):
    """8x8x8 bins of HSV. Square roots make the ground distance Hellinger's, times root 2."""

    @property
    def quantiser(self) -> Quantiser:
        return _QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        bins = np.asarray(Image.fromarray(pixels).convert("HSV")) // 32 @ np.array([64, 8, 1])
        shares = np.bincount(bins.ravel(), minlength=self.quantiser.dimension) / bins.size
        signature = self.quantiser.quantise([1], [np.sqrt(shares)])
        return Description(signature, np.zeros(bins.shape, np.int32))

    def colours(self, codes: Bytes) -> Floats:
        centres = np.indices((8, 8, 8), np.uint8).reshape(3, 1, -1).T * 32 + 16
        lab = to_lab(np.asarray(Image.fromarray(centres, "HSV").convert("RGB")))[..., 0]
        shares = np.square(codes, dtype=np.float32)
        return shares @ lab.T / shares.sum(axis=1, keepdims=True)
