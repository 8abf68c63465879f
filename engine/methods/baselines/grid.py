"""A blind grid, which shows how much of a score is owed to the features and not to the regions."""

import numpy as np

from engine.arrays import Labels, Pixels
from engine.imaging.label_maps import resample
from engine.methods.baselines.segmenter import Segmenter

_SIDE = 6


class Grid(Segmenter, frozen=True):
    """Six rows of six equal cells, whatever the picture shows."""

    def segment(self, pixels: Pixels) -> Labels:
        return resample(
            np.arange(_SIDE**2, dtype=np.int32).reshape(_SIDE, _SIDE), *pixels.shape[:2]
        )
