"""Felzenszwalb and Huttenlocher's graph-based segmentation."""

from skimage.segmentation import felzenszwalb

from engine.arrays import Labels, Pixels
from engine.methods.baselines.segmenter import Segmenter


class GraphBased(Segmenter, frozen=True):
    """The watershed paper's "EMD graph-based"."""

    def segment(self, pixels: Pixels) -> Labels:
        return felzenszwalb(pixels, scale=150, sigma=0.8, min_size=40)
