"""The 14 region features of Pratikakis et al., section 3.2 (equations 13-17 and 21)."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Labels, Pixels
from engine.features.colour import colours_to_lab, to_lab
from engine.features.gabor import texture_energies
from engine.segment.graph import Contours, find_contours, region_sums, sum_over_neighbours
from engine.signature import Quantiser

# Wide enough for any colour, and for any texture but that of a sliver along a harsh edge.
QUANTISER = Quantiser(dimension=14, step=1 / 47, origin=(-2.3,) * 3 + (-2.0,) * 8 + (0.0,) * 3)

BETA = 0.2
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


def region_features(pixels: Pixels, labels: Labels, energies: Floats | None = None) -> Doubles:
    """Vectors (regions, 14) for `GRID`, given a label map of the picture's size with no gaps.

    A caller that already has the `texture_energies` of the picture's L* may pass them.
    """
    if energies is None:
        energies = texture_energies(to_lab(pixels)[0])
    return ground_vectors(measure(pixels, labels, energies))


def measure(pixels: Pixels, labels: Labels, energies: Floats) -> Statistics:
    """Equations 13-17 for every region."""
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
    """Equation 13."""
    return _means(np.moveaxis(pixels, 2, 0), labels) / 255


def texture_moments(energies: Floats, labels: Labels) -> tuple[Doubles, Doubles]:
    """Equations 14 and 15: the mean and the variance of each filter's magnitude."""
    mean = _means(energies, labels)
    return mean, (_means(energies**2, labels) - mean**2).clip(min=0)


def adjacent_contrast(colour: Doubles, areas: Doubles, contours: Contours) -> Doubles:
    """Equation 16: the colour distance to the neighbours, weighted by their areas."""
    distance = np.linalg.norm(colour[contours.first] - colour[contours.second], axis=1)
    weighted = sum_over_neighbours(contours, distance, areas)
    return weighted / sum_over_neighbours(contours, np.ones_like(distance), areas).clip(min=1)


def centroid(labels: Labels) -> Doubles:
    """Equation 17, on pixel centres."""
    return (_means(np.indices(labels.shape, np.float32)[::-1], labels) + 0.5) / labels.shape[::-1]


def ground_vectors(statistics: Statistics) -> Doubles:
    """Equation 21: scale the features so that the ground distance is the Euclidean one.

    Roots give both texture moments one unit, and keep a few harsh edges from deciding a match.
    """
    texture = np.hstack([statistics.texture_mean**0.5, statistics.texture_variance**0.25])
    return np.column_stack(
        [
            _balanced(statistics.colour, *COLOUR_GAINS),
            _balanced(texture, *TEXTURE_GAINS),
            BETA**0.5 * statistics.contrast,
            BETA**0.5 * statistics.centroid,
        ]
    )


def implied_colours(codes: Bytes) -> Floats:
    """Each region's mean colour in Lab, read back from its codes on `GRID`."""
    scaled = codes[:, :3] * QUANTISER.step + np.array(QUANTISER.origin)[:3]
    return colours_to_lab(255 * _balanced(scaled, *np.reciprocal(COLOUR_GAINS)))


def _balanced(group: Doubles, common_gain: float, difference_gain: float) -> Doubles:
    """Scale features that rise and fall together with the light, so that it does not drown them."""
    common = group.mean(axis=1, keepdims=True)
    return common_gain * common + difference_gain * (group - common)


def _means(bands: np.ndarray, labels: Labels) -> Doubles:
    count = int(labels.max()) + 1
    areas, sums = region_sums(labels, count, np.ascontiguousarray(bands, np.float32))
    return sums / areas[:, None]
