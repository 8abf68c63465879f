"""Section 3.1.4, segmentation evaluation: the contrast-homogeneity criterion (equations 10-12)."""

import numpy as np

from engine.arrays import Doubles, Floats, Labels
from engine.jit import kernel
from engine.segment.graph import Contours, find_contours, region_sums, sum_over_neighbours
from engine.segment.multiscale.levels import Hierarchy

FEWEST_REGIONS = 20
MOST_REGIONS = 200


def best_level(hierarchy: Hierarchy, basins: Labels, bands: Floats) -> int:
    """The number of regions in the admissible level of least contrast-homogeneity."""
    levels = admissible_levels(hierarchy)
    return min(levels, key=lambda n: contrast_homogeneity(hierarchy.partition(n)[basins], bands))


def admissible_levels(hierarchy: Hierarchy) -> list[int]:
    """The levels of 20 to 200 regions, coarsest first.

    Failing any, the merging stops at 20 regions, or at the finest level if that has fewer.
    """
    levels = hierarchy.levels[::-1].tolist()
    admissible = [level for level in levels if FEWEST_REGIONS <= level <= MOST_REGIONS]
    return admissible or [min(FEWEST_REGIONS, levels[-1])]


def contrast_homogeneity(labels: Labels, bands: Floats) -> float:
    """Equation 10: the mean over all pixels of their region's criterion."""
    count = int(labels.max()) + 1
    areas, sums = region_sums(labels, count, bands)
    means = sums / areas[:, None]
    contours = find_contours(labels, count, bands[0])
    ratios = region_criterion(
        _deviations(labels, bands, means) / areas, border_contrast(means, contours)
    )
    return float(np.average(ratios, weights=areas))


def region_criterion(homogeneity: Doubles, contrast: Doubles) -> Doubles:
    """Equation 11: H / B, and at most 1."""
    return np.divide(homogeneity, contrast, np.ones_like(contrast), where=homogeneity < contrast)


def border_contrast(means: Doubles, contours: Contours) -> Doubles:
    """Equation 12, B: the distance to the neighbours' means, weighted by length of border."""
    distance = np.linalg.norm(means[contours.first] - means[contours.second], axis=1)
    alike = np.ones(len(means))
    perimeter = sum_over_neighbours(contours, contours.length, alike)
    return sum_over_neighbours(contours, contours.length * distance, alike) / perimeter.clip(min=1)


@kernel
def _deviations(labels: Labels, bands: Floats, means: Doubles) -> Doubles:
    """Equation 12, H times the area: the summed distances of each region's pixels from its mean."""
    totals = np.zeros(len(means))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            squared = 0.0
            for band in range(len(bands)):
                squared += (bands[band, y, x] - means[labels[y, x], band]) ** 2
            totals[labels[y, x]] += np.sqrt(squared)
    return totals
