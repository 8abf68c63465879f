"""The 14 region features of Pratikakis et al., section 3.2 (equations 13-17 and 21)."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Doubles, Floats, Labels, Pixels
from engine.imaging.resizing import WORKING_SIZE
from engine.segment.graph import Contours, find_contours, region_sums, sum_over_neighbours

# The gains on what a group of features has in common, and on how its members differ.
COLOUR_GAINS = (0.7, 4.0)
TEXTURE_GAINS = (0.3, 1.1)


class Statistics(NamedTuple):
    """One row for each region, before any scaling."""

    colour: Doubles  # (regions, 3), R, G and B from 0 to 1
    texture_mean: Doubles  # (regions, 4), in units of L*
    texture_variance: Doubles  # (regions, 4)
    contrast: Doubles  # (regions,)
    centroid: Doubles  # (regions, 2), x and y as shares of the width and height


def measure(pixels: Pixels, labels: Labels, energies: Floats) -> Statistics:
    """Equations 13-17 for every region.

    Parameters
    ----------
    pixels : (height, width, 3)
        The picture, in 8-bit sRGB.
    labels : (height, width)
        Each pixel's region, numbered from 0 with no gaps.
    energies : (4, height, width)
        From `texture_energies`.

    Examples
    --------
    >>> pixels, labels = np.zeros((2, 4, 3), np.uint8), np.array([[0, 0, 1, 1]] * 2)
    >>> measure(pixels, labels, np.zeros((4, 2, 4), np.float32)).centroid.tolist()
    [[0.25, 0.5], [0.75, 0.5]]
    """
    labels = np.require(labels, np.int32, ("C", "W"))
    areas = np.bincount(labels.ravel()).astype(np.float64)
    contours = find_contours(labels, len(areas), energies[0])
    colour = mean_colour(pixels, labels)
    return Statistics(
        colour,
        *texture_moments(energies, labels),
        adjacent_contrast(colour, areas, contours),
        centroid(labels),
    )


def mean_colour(pixels: Pixels, labels: Labels) -> Doubles:
    """Equation 13: muC_k = the sum of colour band k over a region, divided by its area A."""
    return _means(np.moveaxis(pixels, 2, 0), labels) / 255


def texture_moments(energies: Floats, labels: Labels) -> tuple[Doubles, Doubles]:
    """Equations 14 and 15: muT_k = mean |W_k|, and varT_k = mean (|W_k| - muT_k)^2."""
    mean = _means(energies, labels)
    return mean, (_means(energies**2, labels) - mean**2).clip(min=0)


def adjacent_contrast(colour: Doubles, areas: Doubles, contours: Contours) -> Doubles:
    """Equation 16: Con_i = sum_j A_j |muC_i - muC_j| / sum_j A_j, over i's neighbours j."""
    distance = np.linalg.norm(colour[contours.first] - colour[contours.second], axis=1)
    weighted = sum_over_neighbours(contours, distance, areas)
    return weighted / sum_over_neighbours(contours, np.ones_like(distance), areas).clip(min=1)


def centroid(labels: Labels) -> Doubles:
    """Equation 17: G = (mean x, mean y) over the centres of a region's pixels."""
    return (_means(np.indices(labels.shape, np.float32)[::-1], labels) + 0.5) / labels.shape[::-1]


def paper_vectors(statistics: Statistics, beta: float, height: int, width: int) -> Doubles:
    """Vectors (regions, 14) whose Euclidean distance is equation 21's d, where

        d^2 = sum_k (muC_k - muC_k')^2 + sum_k (muT_k - muT_k')^2 + sum_k (varT_k - varT_k')^2
              + beta (Con - Con')^2 + beta (x - x')^2 + beta (y - y')^2

    Colour and contrast are in 8-bit levels, texture in L*, and position in pixels of a picture
    as long as the paper's.
    """
    sides = np.array([width, height]) * WORKING_SIZE / max(height, width)
    return np.column_stack(
        [
            255 * statistics.colour,
            statistics.texture_mean,
            statistics.texture_variance,
            beta**0.5 * 255 * statistics.contrast,
            beta**0.5 * sides * statistics.centroid,
        ]
    )


def scaled_vectors(statistics: Statistics, beta: float) -> Doubles:
    """The same features, with colour and texture rescaled: a departure that retrieves better.

    Roots give both texture moments one unit, and keep a few harsh edges from deciding a match.
    """
    texture = np.hstack([statistics.texture_mean**0.5, statistics.texture_variance**0.25])
    return np.column_stack(
        [
            _balanced(statistics.colour, *COLOUR_GAINS),
            _balanced(texture, *TEXTURE_GAINS),
            beta**0.5 * statistics.contrast,
            beta**0.5 * statistics.centroid,
        ]
    )


def unscaled_colours(vectors: Doubles) -> Doubles:
    """R, G and B from 0 to 255 (regions, 3), read back from `scaled_vectors`."""
    return 255 * _balanced(vectors[:, :3], *np.reciprocal(COLOUR_GAINS))


def _balanced(group: Doubles, common_gain: float, difference_gain: float) -> Doubles:
    """Scale features that rise and fall together with the light, so that it does not drown them."""
    common = group.mean(axis=1, keepdims=True)
    return common_gain * common + difference_gain * (group - common)


def _means(bands: np.ndarray, labels: Labels) -> Doubles:
    count = int(labels.max()) + 1
    areas, sums = region_sums(labels, count, np.ascontiguousarray(bands, np.float32))
    return sums / areas[:, None]
