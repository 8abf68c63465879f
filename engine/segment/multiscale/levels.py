"""Section 3.1.3, hierarchical level selection: merging by saliency, under a hypothesis test."""

from typing import NamedTuple

import numpy as np
from scipy import special

from engine.arrays import Doubles, Floats, Ints, Labels
from engine.runtime.jit import kernel
from engine.segment.graph import Contours, region_sums
from engine.segment.union_find import find_root

SIGNIFICANCE = 0.01
_ROUNDING_VARIANCE = 0.02  # what 8 bits leave uncertain in Lab, even in a flat picture


class Hierarchy(NamedTuple):
    """A merging sequence, in which each region is named after one of its basins."""

    absorbed: Ints  # at each merge, the basin whose region ends
    into: Ints  # and the basin whose region takes it in
    levels: Ints  # the numbers of regions at which a level was extracted, falling

    def partition(self, regions: int) -> Ints:
        """Each basin's region, numbered from 0, when the merging has left this many."""
        return _partition(self.absorbed, self.into, regions)


def merge_by_saliency(
    basins: Labels, contours: Contours, saliency: Doubles, colour: Floats, edge_level: bool
) -> Hierarchy:
    """Remove the contours, least salient first. `colour` holds planes of the basins' shape.

    With `edge_level`, the regions that contours of positive saliency enclose are a level too. The
    test alone finds none in a picture whose parts differ only in texture.
    """
    areas, sums = region_sums(basins, int(basins.max()) + 1, colour)
    scatter = np.square(colour, dtype=np.float64).sum() - (sums**2 / areas[:, None]).sum()
    critical = special.chdtri(len(colour), SIGNIFICANCE)
    order = saliency.astype(np.float32).argsort(kind="stable")
    arcs, absorbed, into, rejected = _merge(
        contours.first[order], contours.second[order], areas, sums, scatter, critical
    )
    if edge_level:
        rejected[np.flatnonzero(saliency[order[arcs]] > 0)[:1]] = True
    levels = np.append(len(areas) - np.flatnonzero(rejected), 1)
    return Hierarchy(absorbed, into, levels.astype(np.int32))


@kernel
def _merge(
    first: Ints, second: Ints, areas: Doubles, sums: Doubles, scatter: float, critical: float
) -> tuple[Ints, Ints, Ints, np.ndarray]:
    """Each merge's contour and regions, and whether it rejected H0: that the two are one.

    Under H0 the two mean colours differ by no more than a pixel does from its region's mean, so
    |m_1 - m_2|^2 / variance is chi-squared. A rejection starts a new level, whose variance is
    estimated afresh from the `scatter` within regions.
    """
    count, samples = len(areas), areas.sum() * sums.shape[1]
    region = np.arange(count, dtype=np.int32)
    absorbed, into = np.empty(count - 1, np.int32), np.empty(count - 1, np.int32)
    arcs, rejected = np.empty(count - 1, np.int32), np.empty(count - 1, np.bool_)
    variance, merges = scatter / samples, 0
    for arc in range(len(first)):
        kept, lost = find_root(region, first[arc]), find_root(region, second[arc])
        if kept == lost:
            continue
        squared_distance = 0.0
        for band in range(sums.shape[1]):
            squared_distance += (
                sums[kept, band] / areas[kept] - sums[lost, band] / areas[lost]
            ) ** 2
            sums[kept, band] += sums[lost, band]
        scatter += squared_distance * areas[kept] * areas[lost] / (areas[kept] + areas[lost])
        areas[kept] += areas[lost]
        region[lost], arcs[merges], absorbed[merges], into[merges] = kept, arc, lost, kept
        rejected[merges] = squared_distance > critical * (variance + _ROUNDING_VARIANCE)
        if rejected[merges]:
            variance = scatter / samples
        merges += 1
    return arcs, absorbed, into, rejected


@kernel
def _partition(absorbed: Ints, into: Ints, regions: int) -> Ints:
    """Undo the merges from the last: the first few split regions off, the rest only inherit."""
    region = np.zeros(len(absorbed) + 1, np.int32)
    for undone in range(1, len(region)):
        merge = len(absorbed) - undone
        region[absorbed[merge]] = undone if undone < regions else region[into[merge]]
    return region
