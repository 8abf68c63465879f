"""A hierarchy over watershed basins: neighbours merge in the order that adds least variance."""

import numpy as np

from engine.arrays import Doubles, Floats, Ints, Labels
from engine.runtime.jit import kernel
from engine.segment.basins import watershed
from engine.segment.gradient import squared_differences
from engine.segment.graph import find_contours, region_sums
from engine.segment.union_find import find_root

# Each round may merge this share of the surplus regions: near to one at a time, at a fraction of
# the cost of a priority queue.
_PACE = 0.4


def merged_basins(bands: Floats, count: int) -> Labels:
    """Divide a picture into connected regions, by Ward's criterion.

    Parameters
    ----------
    bands : (n, height, width)
        Planes such as those of `to_lab`. The labels are (height, width).
    count
        How many regions. A picture with fewer that differ gets fewer.

    Examples
    --------
    >>> merged_basins(np.array([[[0, 0, 0, 1, 1, 1, 9, 9, 9]]], np.float32), 2).tolist()
    [[0, 0, 0, 0, 0, 0, 1, 1, 1]]
    """
    relief = squared_differences(bands)
    labels, minima = watershed(relief)
    contours = find_contours(labels, len(minima), relief)
    areas, sums = region_sums(labels, len(minima), bands)
    return _merge(contours.first, contours.second, areas, sums, count).take(labels)


@kernel
def _merge(first: Ints, second: Ints, areas: Doubles, sums: Doubles, count: int) -> Ints:
    """Each basin's region. Overwrites its arguments."""
    parent = np.empty(len(areas), np.int32)
    for basin in range(len(parent)):
        parent[basin] = basin
    remaining, arcs = len(areas), len(first)
    cost, partner = np.empty(len(areas)), np.empty(len(areas), np.int32)
    while remaining > 1:
        arcs = _find_partners(first[:arcs], second[:arcs], parent, areas, sums, cost, partner)
        surplus = remaining - count
        limit = _cost_limit(cost, partner, int(surplus * _PACE)) if surplus > 0 else 1e-3
        before = remaining
        for region in range(len(parent)):
            other = partner[region]
            if other > region and partner[other] == region and cost[region] <= limit:
                parent[other] = region
                areas[region] += areas[other]
                for band in range(sums.shape[1]):
                    sums[region, band] += sums[other, band]
                remaining -= 1
        if remaining == before:
            break
    return _number_roots(parent)


@kernel
def _find_partners(
    first: Ints,
    second: Ints,
    parent: Ints,
    areas: Doubles,
    sums: Doubles,
    cost: Doubles,
    partner: Ints,
) -> int:
    """Note each region's cheapest neighbour. Keeps only the live arcs, and says how many."""
    cost[:], partner[:] = np.inf, -1
    live = 0
    for arc in range(len(first)):
        a, b = find_root(parent, first[arc]), find_root(parent, second[arc])
        if a == b:
            continue
        first[live], second[live] = a, b
        live += 1
        added = _added_variance(areas, sums, a, b)
        if added < cost[a]:
            cost[a], partner[a] = added, b
        if added < cost[b]:
            cost[b], partner[b] = added, a
    return live


@kernel
def _added_variance(areas: Doubles, sums: Doubles, a: int, b: int) -> float:
    """Ward's criterion: the squared error that joining two regions would add."""
    square = 0.0
    for band in range(sums.shape[1]):
        square += (sums[a, band] * areas[b] - sums[b, band] * areas[a]) ** 2
    return square / (areas[a] * areas[b] * (areas[a] + areas[b]))


@kernel
def _cost_limit(cost: Doubles, partner: Ints, rank: int) -> float:
    """Among regions that are each other's cheapest neighbour, a cost a little below that rank."""
    mutual = np.empty(len(cost))
    count = 0
    for region in range(len(cost)):
        if partner[region] > region and partner[partner[region]] == region:
            mutual[count] = cost[region]
            count += 1
    return np.sort(mutual[:count])[min(rank, count - 1) * 2 // 3]


@kernel
def _number_roots(parent: Ints) -> Ints:
    """Number the sets from 0. A root must come before its members."""
    numbers = np.empty_like(parent)
    count = 0
    for node in range(len(parent)):
        if parent[node] == node:
            numbers[node] = count
            count += 1
        else:
            numbers[node] = numbers[parent[node]]
    return numbers
