"""The region adjacency graph: regions are its nodes, and the contours between them its arcs."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Doubles, Floats, Ints, Labels
from engine.runtime.jit import kernel


class Contours(NamedTuple):
    """One entry for each pair of 4-adjacent regions, with `first < second`."""

    first: Ints
    second: Ints
    length: Ints  # in pixel edges
    saddle: Floats  # the lowest level of the relief at which water crosses


@kernel
def find_contours(labels: Labels, count: int, relief: Floats) -> Contours:
    """The arcs between `count` regions, over a relief of the labels' shape."""
    height, width = labels.shape
    most = 2 * height * width
    first, second = np.empty(most, np.int32), np.empty(most, np.int32)
    length, saddle = np.empty(most, np.int32), np.empty(most, np.float32)
    # Arcs are chained from their later region, whose earlier neighbours are few.
    newest, older = np.full(count, -1, np.int32), np.empty(most, np.int32)
    arcs = 0
    for y in range(height):
        for x in range(width):
            for v, u in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                if labels[y, x] == labels[v, u]:
                    continue
                low, high = min(labels[y, x], labels[v, u]), max(labels[y, x], labels[v, u])
                arc = newest[high]
                while arc >= 0 and first[arc] != low:
                    arc = older[arc]
                if arc < 0:
                    arc, arcs = arcs, arcs + 1
                    first[arc], second[arc], length[arc], saddle[arc] = low, high, 0, np.inf
                    older[arc], newest[high] = newest[high], arc
                length[arc] += 1
                saddle[arc] = min(saddle[arc], max(relief[y, x], relief[v, u]))
    return Contours(first[:arcs], second[:arcs], length[:arcs], saddle[:arcs])


@kernel
def region_sums(labels: Labels, count: int, bands: Floats) -> tuple[Doubles, Doubles]:
    """Each region's area (count,), and its sums (count, n) of bands (n, height, width)."""
    areas = np.zeros(count)
    sums = np.zeros((count, len(bands)))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            areas[labels[y, x]] += 1
            for band in range(len(bands)):
                sums[labels[y, x], band] += bands[band, y, x]
    return areas, sums


def sum_over_neighbours(contours: Contours, values: Doubles | Ints, weights: Doubles) -> Doubles:
    """For each region, the sum over its contours of their value times the neighbour's weight."""
    first, second, count = contours.first, contours.second, len(weights)
    forward = np.bincount(first, values * weights[second], count)
    return np.add(forward, np.bincount(second, values * weights[first], count), dtype=np.float64)
