"""What the watershed paper's rivals share (its section 5): the 14 features, and area weights."""

import numpy as np
from scipy import ndimage

from engine.arrays import Bytes, Floats, Labels, Pixels
from engine.features.region_statistics import QUANTISER, implied_colours, region_features
from engine.imaging.label_maps import resample
from engine.imaging.resizing import resize
from engine.methods.base import Description, Method
from engine.signature import Quantiser

SEGMENTATION_SIZE = 192
_MOST_REGIONS = 256


class Segmenter(Method, frozen=True):
    """A method that differs from `watershed` only in its regions and their weights."""

    @property
    def quantiser(self) -> Quantiser:
        return QUANTISER

    def segment(self, pixels: Pixels) -> Labels:
        """Number the regions of a picture no longer than `SEGMENTATION_SIZE`."""
        raise NotImplementedError

    def describe(self, pixels: Pixels) -> Description:
        height, width, _ = pixels.shape
        small = resize(pixels, min(SEGMENTATION_SIZE, max(height, width)))
        labels = resample(absorb_small(self.segment(small)), height, width)
        areas = np.bincount(labels.ravel())
        return Description(QUANTISER.quantise(areas, region_features(pixels, labels)), labels)

    def colours(self, codes: Bytes) -> Floats:
        return implied_colours(codes)


def absorb_small(labels: Labels, least_area: float = 1) -> Labels:
    """Keep the largest regions, numbered with no gaps; other pixels join the nearest of them."""
    areas = np.bincount(labels.ravel())
    largest = np.argsort(-areas, kind="stable")[:_MOST_REGIONS]
    kept = largest[areas[largest] >= min(least_area, areas.max())]
    numbers = np.full(len(areas), -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    labels = numbers[labels]
    nearest = ndimage.distance_transform_edt(
        labels < 0, return_distances=False, return_indices=True
    )
    return labels[tuple(nearest)]
