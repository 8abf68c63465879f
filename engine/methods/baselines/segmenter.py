"""The segmenters that the watershed paper's is compared with (its section 5), and a blind grid."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import felzenszwalb

from engine.arrays import Labels, Pixels
from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.imaging.label_maps import resample
from engine.imaging.resizing import resize
from engine.methods.base import Description
from engine.methods.watershed import RegionFeatures

SEGMENTATION_SIZE = 192
_MOST_REGIONS = 256


class Segmenter(RegionFeatures, frozen=True):
    """A method that differs from `watershed` only in its regions, and in weighing them by area."""

    def segment(self, pixels: Pixels) -> Labels:
        """Number the regions of a picture no longer than `SEGMENTATION_SIZE`."""
        raise NotImplementedError

    def describe(self, pixels: Pixels) -> Description:
        height, width, _ = pixels.shape
        small = resize(pixels, min(SEGMENTATION_SIZE, max(height, width)))
        labels = resample(absorb_small(self.segment(small)), height, width)
        areas = np.bincount(labels.ravel()).astype(np.float64)
        energies = texture_energies(to_lab(pixels)[0])
        return Description(self.signature(pixels, labels, areas, energies), labels)


class Grid(Segmenter, frozen=True):
    """Six rows of six equal cells: what the features score with no help from a segmenter."""

    def segment(self, pixels: Pixels) -> Labels:
        return resample(np.arange(36, dtype=np.int32).reshape(6, 6), *pixels.shape[:2])


class GraphBased(Segmenter, frozen=True):
    """Felzenszwalb and Huttenlocher's segmentation: the paper's "EMD graph-based"."""

    def segment(self, pixels: Pixels) -> Labels:
        return felzenszwalb(pixels, scale=150, sigma=0.8, min_size=40)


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
