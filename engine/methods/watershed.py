"""Pratikakis et al., "Unsupervised watershed-driven region-based image retrieval" (2006)."""

from typing import Literal

import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Pixels
from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.features.region_statistics import QUANTISER, implied_colours, region_features
from engine.imaging.label_maps import resample
from engine.imaging.resizing import capped
from engine.methods.base import Description, Method
from engine.segment.multiscale import segment
from engine.segment.multiscale.weighting import dcs_weights
from engine.signature import Quantiser

SEGMENTATION_SIZE = 256


class Watershed(Method, frozen=True):
    """Multiscale watershed regions, with 14 features of colour, texture and position."""

    weighting: Literal["dcs", "area"] = "dcs"

    @property
    def quantiser(self) -> Quantiser:
        return QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        lab = to_lab(pixels)
        energies = texture_energies(lab[0])
        segmentation = segment(reduced(lab), reduced(energies))
        labels = resample(segmentation.labels, *pixels.shape[:2])
        areas = np.bincount(labels.ravel()).astype(np.float64)
        weights = dcs_weights(segmentation, areas) if self.weighting == "dcs" else areas
        return Description(
            QUANTISER.quantise(weights, region_features(pixels, labels, energies)), labels
        )

    def colours(self, codes: Bytes) -> Floats:
        return implied_colours(codes)


def reduced(planes: Floats) -> Floats:
    """Planes (n, height, width) at no more than the size at which pictures are segmented."""
    _, height, width = planes.shape
    size = capped((width, height), SEGMENTATION_SIZE)
    return np.array([Image.fromarray(p).resize(size, Image.Resampling.BILINEAR) for p in planes])
