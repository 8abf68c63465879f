"""Section 3.1.4, segmentation evaluation: the contrast-homogeneity criterion (equations 10-12)."""

import numpy as np

from engine.arrays import Doubles, Floats, Ids, Ints, Labels
from engine.runtime.jit import kernel
from engine.segment.graph import Contours, find_contours, sum_over_neighbours
from engine.segment.multiscale.levels import Hierarchy

FEWEST_REGIONS = 20
MOST_REGIONS = 200


def best_level(hierarchy: Hierarchy, basins: Labels, bands: Floats) -> int:
    """The number of regions in the admissible level of least contrast-homogeneity."""
    levels = admissible_levels(hierarchy)
    finest = hierarchy.partition(levels[-1])
    pieces = Pieces(finest.take(basins), bands)
    _, a_basin_of_each = np.unique(finest, return_index=True)
    return min(
        levels, key=lambda n: pieces.contrast_homogeneity(hierarchy.partition(n)[a_basin_of_each])
    )


def admissible_levels(hierarchy: Hierarchy) -> list[int]:
    """The levels of 20 to 200 regions, coarsest first.

    Failing any, the merging stops at 20 regions, or at the finest level if that has fewer.
    """
    levels = hierarchy.levels[::-1].tolist()
    admissible = [level for level in levels if FEWEST_REGIONS <= level <= MOST_REGIONS]
    return admissible or [min(FEWEST_REGIONS, levels[-1])]


class Pieces:
    """A picture cut into at most 256 pieces, arranged so that any grouping is quick to score."""

    def __init__(self, labels: Labels, bands: Floats) -> None:
        self.areas = np.bincount(labels.ravel())
        self.starts = np.append(0, self.areas.cumsum())
        by_piece = labels.astype(np.uint8).argsort(axis=None, kind="stable")
        self.pixels = bands.reshape(len(bands), -1).take(by_piece, axis=1)
        self.sums = np.add.reduceat(self.pixels, self.starts[:-1], axis=1, dtype=np.float64)
        self.contours = find_contours(labels, len(self.areas), bands[0])

    def contrast_homogeneity(self, regions: Ints) -> float:
        """Equation 10, given each piece's region: CH = sum_i n_i CH_i / n, with n_i for areas."""
        areas = np.bincount(regions, self.areas)
        means = np.column_stack([np.bincount(regions, band) / areas for band in self.sums])
        deviations = _deviations(self.pixels, self.starts, means[regions].astype(np.float32))
        homogeneity = np.bincount(regions, deviations) / areas
        contrast = border_contrast(means, self._contours_between(regions))
        return float(region_criterion(homogeneity, contrast) @ areas / areas.sum())

    def _contours_between(self, regions: Ints) -> Contours:
        """A border may come in several stretches, which equation 12 adds up anyway."""
        first, second = regions[self.contours.first], regions[self.contours.second]
        apart = first != second
        return Contours(*(column[apart] for column in (first, second, *self.contours[2:])))


def region_criterion(homogeneity: Doubles, contrast: Doubles) -> Doubles:
    """Equation 11: CH_i = H_i / B_i if H_i <= B_i, and otherwise 1."""
    return np.divide(homogeneity, contrast, np.ones_like(contrast), where=homogeneity < contrast)


def border_contrast(means: Doubles, contours: Contours) -> Doubles:
    """Equation 12: B_i = sum_j n_ij |m_i - m_j| / sum_j n_ij.

    The sums run over region i's neighbours; m is a region's mean, and n_ij a border's length.
    """
    distance = np.linalg.norm(means[contours.first] - means[contours.second], axis=1)
    alike = np.ones(len(means))
    perimeter = sum_over_neighbours(contours, contours.length, alike)
    return sum_over_neighbours(contours, contours.length * distance, alike) / perimeter.clip(min=1)


@kernel
def _deviations(pixels: Floats, starts: Ids, means: Floats) -> Doubles:
    """The sum in equation 12's H_i = sum_x |x - m_i| / n_i, over each piece's pixels x."""
    totals = np.empty(len(means))
    for piece in range(len(means)):
        squares = np.zeros(starts[piece + 1] - starts[piece], np.float32)
        for band in range(len(pixels)):
            values, mean = pixels[band, starts[piece] : starts[piece + 1]], means[piece, band]
            for pixel in range(len(squares)):
                squares[pixel] += (values[pixel] - mean) * (values[pixel] - mean)
        total = 0.0
        for pixel in range(len(squares)):
            total += np.sqrt(squares[pixel])
        totals[piece] = total
    return totals
