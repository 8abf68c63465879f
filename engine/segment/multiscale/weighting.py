"""Section 4.2, region weighting (equations 22 and 23)."""

import numpy as np

from engine.arrays import Doubles
from engine.segment.multiscale import Segmentation

# A lone region has no contour, and those of a flat picture have no depth: area then decides.
_LEAST_DCS = 1e-6


def dcs_weights(segmentation: Segmentation, areas: Doubles) -> Doubles:
    """Equation 22: each region's area times the strength of its outline, as a share of all."""
    weights = outline_dcs(segmentation).clip(min=_LEAST_DCS) * areas
    return weights / weights.sum()


def outline_dcs(segmentation: Segmentation) -> Doubles:
    """Equation 23: the mean over a region's neighbours of the greatest DCS on the common border."""
    regions, contours = segmentation.regions, segmentation.contours
    first, second = regions[contours.first], regions[contours.second]
    greatest = np.full((regions.max() + 1,) * 2, -np.inf)
    np.maximum.at(greatest, (first, second), segmentation.dcs)
    greatest = np.maximum(greatest, greatest.T)
    np.fill_diagonal(greatest, -np.inf)
    adjacent = np.isfinite(greatest)
    return greatest.sum(axis=1, where=adjacent) / adjacent.sum(axis=1).clip(min=1)
